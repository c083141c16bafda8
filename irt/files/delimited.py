"""CSV and TSV. Nothing is typed or repaired: every cell is text, and a row of the wrong width is an error."""

import csv
import gzip
import io
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from irt.errors import InputError
from irt.files.header import ROWS_SEARCHED, Header, find_header, require_only_titles_above
from irt.files.limits import require_within
from irt.files.reading import codec_name
from irt.files.table import Table, encoded, text_table

_DELIMITERS = ",;\t|"
_BLOCK = 1 << 22


class _Start(NamedTuple):
    """The top of a file, split at one delimiter."""

    delimiter: str
    rows: list[list[str]]
    lines: list[int]
    """The line on which each row ends."""
    header: Header


def read_delimited(path: Path, expect: Collection[str], encoding: str | None) -> Table:
    """`encoding` is None for a file that no setting applies to, which must be UTF-8."""
    codec = codec_name(encoding or "utf-8")
    try:
        start = _read_start(path, expect, codec)
        require_only_titles_above(path.name, start.rows, start.header)
        return _read_body(path, start, codec)
    except UnicodeError:
        remedy = (
            "Name its encoding with `encoding:` in programme.yaml or --encoding: cp932 for Shift-JIS, "
            "cp1252 for Western Windows, utf-16 for Excel's Unicode text."
            if encoding
            else "Save it as CSV UTF-8."
        )
        raise InputError(f"{path.name} is not text in the encoding {encoding or codec}. {remedy}") from None


def _read_start(path: Path, expect: Collection[str], codec: str) -> _Start:
    with (gzip.open if _is_gzip(path) else open)(path, "rt", encoding=codec, newline="") as file:
        text = file.read(_BLOCK // 4).removeprefix("\ufeff")
    if "\0" in text or (codec != "utf-8" and _is_garbled_utf8(text, codec)):
        raise UnicodeError
    delimiters = [delimiter for delimiter in _DELIMITERS if delimiter in text] or [","]
    starts = (_split(text, delimiter, expect) for delimiter in delimiters)
    start = max(starts, key=lambda start: (start.header.known, start.header.filled))
    if not start.header.filled:
        raise InputError(f"{path.name} is empty, or does not start with a table.")
    return start


def _is_garbled_utf8(text: str, codec: str) -> bool:
    """Older encodings accept almost any bytes, so the wrong one would silently garble ids and grades."""
    raw = text[:100_000].encode(codec, "replace")
    return not raw.isascii() and "\ufffd" not in raw.decode("utf-8", "replace")[:-1]


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _split(text: str, delimiter: str, expect: Collection[str]) -> _Start:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, lines = [], []
    try:
        for row in islice(reader, ROWS_SEARCHED):
            rows.append(row)
            lines.append(reader.line_num)
    except csv.Error:  # With the wrong delimiter, a long row is one oversized cell.
        pass
    return _Start(delimiter, rows, lines, find_header(rows, expect))


def _width(header: list[str], below: list[list[str]]) -> int:
    """Some programs end the header, or else every other row, with one more delimiter."""
    named = max(place for place, cell in enumerate(header, 1) if cell.strip())
    widths = {len(row) for row in below if "".join(row).strip()}
    return widths.pop() if len(widths) == 1 and named <= min(widths) <= len(header) + 1 else len(header)


def _read_body(path: Path, start: _Start, codec: str) -> Table:
    at = start.header.index
    width = _width(start.rows[at], start.rows[at + 1 :])
    require_within(path.name, width, "columns")
    header = [*start.rows[at], ""][:width]
    columns: list[list[pa.Array]] = [[] for _ in header]
    skipped: list[int] = []
    count = 0
    if at + 1 < len(start.rows) or len(start.rows) == ROWS_SEARCHED:
        for batch in _batches(path, start, width, codec, skipped):
            count += len(batch)
            require_within(path.name, count * width, "cells")
            for column, cells in zip(columns, batch.columns, strict=True):
                column.append(encoded(cells))
    if width > len(start.rows[at]) and any(
        "".join(run.dictionary.to_pylist()).strip() for run in columns[-1]
    ):
        raise InputError(
            f"{path.name}: the rows have {width} cells but the header has {width - 1}, so it is unclear "
            "which column has no name. Add the missing header or, in R, write the file without row names."
        )
    rows = np.delete(np.arange(at + 2, at + 2 + count + len(skipped), dtype=np.int32), skipped)
    return text_table(path.name, header, columns, rows, start.delimiter)


def _batches(
    path: Path, start: _Start, width: int, codec: str, skipped: list[int]
) -> Iterator[pa.RecordBatch]:
    """Notes in `skipped` the place of each empty row that Arrow drops, to keep the row numbers true."""
    above = start.lines[start.header.index]
    ragged = []

    def on_other_width(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f' \t\r\n"\u3000\xa0\x1a{start.delimiter}'):
            ragged.append((row.number - above + start.header.index + 1, row.actual_columns))
            return "error"
        skipped.append(row.number - above - 1)
        return "skip"

    names = [str(place) for place in range(width)]
    try:
        with pa.input_stream(path, compression="gzip" if _is_gzip(path) else None) as stream:
            yield from pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=_BLOCK, skip_rows=above, column_names=names, encoding=codec
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=start.delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_other_width,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))
                ),
            )
    except pa.ArrowInvalid as error:  # Its message quotes the row, which must stay out of logs.
        if ragged:
            row, cells = ragged[0]
            raise InputError(
                f"{path.name}, row {row}: the row has {cells} cells but the header has {width}. Look for a "
                "missing or extra delimiter, an unclosed quotation mark, a note or a file that was cut off."
            ) from None
        if "UTF8" in str(error):
            raise UnicodeError from None
        raise InputError(
            f"{path.name} cannot be split into rows. Look for a quotation mark that is never closed."
        ) from None
