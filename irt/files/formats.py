"""The one reader of users' tables, whatever they hold and however they were saved."""

import zipfile
import zlib
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from irt.errors import InputError
from irt.files.delimited import read_text
from irt.files.layout import Layout
from irt.files.limits import require_within
from irt.files.table import Source, Table
from irt.files.text import keyword
from irt.files.typed import STATISTICAL, read_frame, read_parquet, read_statistical
from irt.files.workbook import WORKBOOKS, read_workbook

_DAMAGED = (OSError, EOFError, zlib.error, zipfile.BadZipFile, ParseError, CalamineError, pa.ArrowException)


def read_table(
    source: Source,
    expect: Collection[str] = (),
    encoding: str | None = None,
    layout: Layout | None = None,
    name: str | None = None,
) -> Table:
    """Reads a frame or a file of any supported format as text, without its titles and empty rows.

    Args:
        source: A frame, or the path of a text, Excel, Parquet, SPSS or Stata file.
        expect: Names that the header is likely to hold, which tell it from a title.
        encoding: The encoding of a text file that is not UTF-8.
        layout: How the file is arranged. It has an encoding of its own.
        name: What messages call a frame.
    """
    settable = bool(encoding or layout)
    layout = layout or Layout(encoding=encoding or "utf-8")
    if isinstance(source, pd.DataFrame):
        return read_frame(source, name or "the frame", layout)
    path, keywords = Path(source), _keywords(frozenset(expect))
    if layout.query:
        from irt.files.database import read_query  # SQLAlchemy is slow to import.

        return read_frame(read_query(path.name, layout, path), path.name, layout)
    try:
        require_within(path.name, path.stat().st_size, "bytes")
        if path.suffix.lower() in WORKBOOKS:
            return read_workbook(path, keywords, layout)
        if path.suffix.lower() in (".parquet", ".pq"):
            return read_parquet(path, layout)
        if path.suffix.lower() in STATISTICAL:
            return read_statistical(path, layout)
        return read_text(path, keywords, layout, settable)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except _DAMAGED as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or not what its name says"
        raise InputError(f"{path} cannot be read: {cause}.") from None


@lru_cache(maxsize=8)
def _keywords(names: frozenset[str]) -> frozenset[str]:
    return frozenset(map(keyword, names))
