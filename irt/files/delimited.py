"""CSV and TSV. Nothing is typed or repaired: every cell is text, and a row of the wrong width is an error."""

import csv
import io
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from irt.errors import InputError
from irt.files.exports import shaped_table
from irt.files.header import ROWS_SEARCHED, Header, find_header, notes_on_rows_above
from irt.files.layout import Layout
from irt.files.limits import require_size
from irt.files.spaced import read_fixed_width, read_spaced, require_no_spaced_table
from irt.files.streams import BLOCK, find_encoding, opened, require_few_lines, undecodable
from irt.files.table import Column, Table

_DELIMITERS = ",;\t|"


class _Start(NamedTuple):
    """The top of a file, split at one delimiter."""

    delimiter: str
    rows: list[list[str]]
    lines: list[int]
    """The line on which each row ends."""
    header: Header


def read_text(path: Path, expect: Collection[str], layout: Layout, settable: bool) -> Table:
    """`settable` says whether a setting could name another encoding for this file."""
    codec, sample = find_encoding(path, layout.encoding)
    try:
        with opened(path, "rt", encoding="utf-8-sig" if codec == "utf-8" else codec, newline="") as file:
            text = file.read(BLOCK // 4).removeprefix("\ufeff")
            if "\0" in text:
                raise UnicodeError
            if layout.positions or layout.format == "spaces":
                require_few_lines(path, [*layout.positions] or text.partition("\n")[0].split(), layout)
                file.seek(0)
                if layout.positions:
                    return read_fixed_width(path.name, file, codec, layout)
                return read_spaced(path.name, file, expect, layout)
        delimiters = [delimiter for delimiter in _DELIMITERS if delimiter in text]
        if not delimiters:
            require_no_spaced_table(path.name, text[: text.rfind("\n") + 1].splitlines()[:2000])
        starts = (_split(text, delimiter, expect, layout) for delimiter in delimiters or ",")
        start = max(starts, key=lambda start: (start.header.known, start.header.filled))
        if not start.header.filled:
            raise InputError(f"{path.name} is empty, or does not start with a table.")
        require_few_lines(path, start.header.titles, layout)
        notes = notes_on_rows_above(path.name, start.rows, start.header, layout)
        table = _read_body(path, start, codec, layout)
        _require_closed_quotes(table, start)
        return replace(table, encoding=codec, delimiter=start.delimiter, notes=(*notes, *table.notes))
    except UnicodeError:
        raise undecodable(path, codec, sample, settable) from None


def _split(text: str, delimiter: str, expect: Collection[str], layout: Layout) -> _Start:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, lines = [], []
    try:
        for row in islice(reader, ROWS_SEARCHED + max(layout.header, default=0)):
            rows.append(row)
            lines.append(reader.line_num)
    except csv.Error:  # With the wrong delimiter, a long row is one oversized cell.
        pass
    return _Start(delimiter, rows, lines, find_header(rows, expect, layout.header))


def _width(header: list[str], below: list[list[str]]) -> int:
    """Some programs end the header, or else every other row, with one more delimiter."""
    named = max(place for place, cell in enumerate(header, 1) if cell.strip())
    widths = {len(row) for row in below if "".join(row).strip()}
    return widths.pop() if len(widths) == 1 and named <= min(widths) <= len(header) + 1 else len(header)


def _read_body(path: Path, start: _Start, codec: str, layout: Layout) -> Table:
    last, titles = start.header.rows[-1], start.header.titles
    width = _width(titles, start.rows[last:])
    header = [*titles, ""][:width]
    columns: list[list[Column]] = [[] for _ in header]
    skipped: list[int] = []
    count = 0
    if last < len(start.rows):
        for batch in _batches(path, start, width, codec, skipped):
            count += len(batch)
            require_size(path.name, count, header, layout)
            for column, cells in zip(columns, batch.columns, strict=True):
                column.append(Column.of(cells))
    if width > len(titles) and any("".join(run.values.to_pylist()).strip() for run in columns[-1]):
        raise InputError(
            f"{path.name}: the rows have {width} cells but the header has {width - 1}, so it is unclear "
            "which column has no name. Add the missing header or, in R, write the file without row names."
        )
    rows = np.delete(np.arange(last + 1, last + 1 + count + len(skipped), dtype=np.int32), skipped)
    return shaped_table(path.name, header, columns, rows, layout)


def _require_closed_quotes(table: Table, start: _Start) -> None:
    """A stray quotation mark can swallow the rows below it and leave no ragged row."""
    for codes, values in table.columns.values():
        characters = bytes(values.buffers()[2] or b"")
        if b"\n" not in characters and b"\r" not in characters:
            continue
        for code in np.flatnonzero(pc.match_substring_regex(values, "[\r\n]")).tolist():
            lines = values[code].as_py().splitlines()[1:]
            if any(line.count(start.delimiter) >= len(start.header.titles) - 1 for line in lines):
                row = table.rows[np.argmax(codes == code)]
                raise table.error(row, "a quotation mark is not closed, so rows run together.")


def _batches(
    path: Path, start: _Start, width: int, codec: str, skipped: list[int]
) -> Iterator[pa.RecordBatch]:
    """Notes in `skipped` the place of each empty row that Arrow drops, to keep the row numbers true."""
    above = start.lines[start.header.rows[-1] - 1]
    ragged = []

    def on_other_width(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f' \t\r\n"\u3000\xa0\x1a{start.delimiter}'):
            ragged.append((row.number - above + start.header.rows[-1], row.actual_columns))
            return "error"
        skipped.append(row.number - above - 1)
        return "skip"

    names = [str(place) for place in range(width)]
    packed = path.suffix.lower() == ".gz"
    block = BLOCK if packed else min(BLOCK, 4 * path.stat().st_size)
    try:
        with pa.input_stream(path, compression="gzip" if packed else None) as stream:
            yield from pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=block, skip_rows=above, column_names=names, encoding=codec
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=start.delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_other_width,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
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
