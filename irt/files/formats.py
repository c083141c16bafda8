"""The one reader of users' tables, whatever they hold and however they were saved."""

import zlib
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from irt.errors import InputError
from irt.files.delimited import read_delimited
from irt.files.limits import require_within
from irt.files.table import Source, Table
from irt.files.typed import WORKBOOKS, read_frame, read_parquet, read_workbook


def read_table(
    source: Source, expect: Collection[str] = (), encoding: str | None = None, sheet: str | None = None
) -> Table:
    """Reads a frame, or a CSV, TSV, gzip, Excel or Parquet file, without its titles and empty rows.

    `expect` lists names that the header is likely to hold, which tells it from a title.
    """
    if isinstance(source, pd.DataFrame):
        return read_frame(source)
    path = Path(source)
    try:
        require_within(path.name, path.stat().st_size, "bytes")
        if path.suffix.lower() in WORKBOOKS:
            return read_workbook(path, expect, sheet)
        if path.suffix.lower() in (".parquet", ".pq"):
            return read_parquet(path)
        return read_delimited(path, expect, encoding)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except (OSError, EOFError, zlib.error, CalamineError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or not what its name says"
        raise InputError(f"{path} cannot be read: {cause}.") from None
