"""Sources whose cells have types (workbooks, Parquet files and frames), read as text like any other."""

from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from irt.errors import InputError
from irt.files.header import ROWS_SEARCHED, find_header, require_only_titles_above
from irt.files.limits import require_within
from irt.files.table import Table, encoded, text_table
from irt.files.text import fold, listing

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_CELLS_AT_ONCE = 1 << 20


def read_workbook(path: Path, expect: Collection[str], sheet: str | None) -> Table:
    require_within(path.name, path.stat().st_size, "bytes of workbook")
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in _sheet_names(path.name, book, sheet)
        }
    tops = {}
    for name, cells in sheets.items():
        last_row, last_column = cells.end or (0, 0)
        require_within(path.name, last_row * last_column, "cells")
        first_rows = islice(_rows(cells), ROWS_SEARCHED)
        tops[name] = [[cell_text(cell) for cell in row] for row in first_rows]
    headers = {name: find_header(top, expect) for name, top in tops.items()}
    tables = [name for name in headers if headers[name].known] or [
        name for name in headers if headers[name].filled
    ]
    if not tables:
        raise InputError(f"{path.name} is empty.")
    if len(tables) > 1:
        raise InputError(
            f"{path.name} has a table on several sheets ({listing(tables)}). Save each as a file of its own, "
            "or name the one to read with `sheet:` in programme.yaml."
        )
    top, header = tops[tables[0]], headers[tables[0]]
    require_only_titles_above(path.name, top, header)
    rows, count = islice(_rows(sheets[tables[0]]), header.index + 1, None), 0
    columns: list[list[pa.Array]] = [[] for _ in top[header.index]]
    while block := list(islice(rows, _CELLS_AT_ONCE // len(columns))):
        count += len(block)
        for column, own in zip(columns, zip(*block, strict=True), strict=True):
            hashable = [str(cell) if type(cell) is CellError else cell for cell in own]
            column.append(_encoded_series(pd.Series(hashable, dtype=object)))
    return text_table(path.name, top[header.index], columns, np.arange(count) + header.index + 2)


def _rows(sheet: CalamineSheet) -> Iterator[list[Any]]:
    """An error such as #REF! would otherwise pass for an empty cell."""
    return sheet.iter_rows(preserve_errors=True) if sheet.end else iter(())


def _sheet_names(name: str, book: CalamineWorkbook, wanted: str | None) -> list[str]:
    if wanted is None:
        return [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if names := [sheet for sheet in book.sheet_names if fold(sheet) == fold(wanted)]:
        return names
    raise InputError(f"{name} has no sheet {wanted}. Its sheets are {listing(book.sheet_names)}.")


def read_parquet(path: Path) -> Table:
    with pyarrow.parquet.ParquetFile(path) as file:
        # pandas stores a filtered frame's row numbers under this name.
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        require_within(path.name, len(names), "columns")
        require_within(path.name, len(names) * file.metadata.num_rows, "cells")
        for field in file.schema_arrow:
            if pa.types.is_nested(field.type):
                raise InputError(
                    f"{path.name}: column {field.name} holds lists or records, not single values."
                )
        columns: list[list[pa.Array]] = [[] for _ in names]
        for batch in file.iter_batches(columns=names):
            for column, cells in zip(columns, batch.columns, strict=True):
                column.append(encoded(cells))
        return text_table(path.name, names, columns, np.arange(file.metadata.num_rows) + 1)


def read_frame(frame: pd.DataFrame) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    header = [cell_text(name) for name in frame.columns]
    columns = [[_encoded_series(cells)] for _, cells in frame.items()]
    return text_table("the frame", header, columns, np.arange(len(frame)) + 1)


def _encoded_series(cells: pd.Series) -> pa.Array:
    indices, distinct = pd.factorize(cells)
    if isinstance(distinct.dtype, pd.StringDtype) or pd.api.types.is_integer_dtype(distinct):
        values = pa.array(distinct.to_numpy()).cast(pa.string())
    else:
        values = pa.array([cell_text(value) for value in distinct.tolist()], pa.string())
    return encoded(pa.DictionaryArray.from_arrays(indices, values, mask=indices < 0))


def cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return "" if cell != cell else str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else str(cell)
    return "" if cell is None else str(cell)
