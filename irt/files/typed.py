"""Sources whose cells have types, such as Parquet files and frames. They are read as text like any other."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from irt.errors import InputError
from irt.files.exports import shaped_table
from irt.files.layout import Layout
from irt.files.limits import require_size, require_within
from irt.files.table import Column, Table

STATISTICAL = {".sav": "read_sav", ".zsav": "read_sav", ".dta": "read_dta"}
_CELLS_AT_ONCE = 1 << 20


def read_rows(
    name: str, titles: Sequence[str], rows: Iterable[Sequence[Any]], first: int, layout: Layout
) -> Table:
    """Reads rows of Python values, of which the first has the number `first`."""
    require_within(name, len(titles), "columns")
    columns: list[list[Column]] = [[] for _ in titles]
    rows, count = iter(rows), 0
    while run := list(islice(rows, _CELLS_AT_ONCE // len(titles))):
        count += len(run)
        require_size(name, count, titles, layout)
        for column, cells in zip(columns, zip(*run, strict=True), strict=True):
            column.append(_of_series(pd.Series(cells, dtype=object)))
    return shaped_table(name, titles, columns, np.arange(count) + first, layout)


def read_parquet(path: Path, layout: Layout) -> Table:
    with pyarrow.parquet.ParquetFile(path) as file:
        # pandas stores a filtered frame's row numbers under this name.
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        require_size(path.name, file.metadata.num_rows, names, layout)
        for field in file.schema_arrow:
            if pa.types.is_nested(field.type):
                raise InputError(
                    f"{path.name}: column {field.name} holds lists or records, not single values."
                )
        columns: list[list[Column]] = [[] for _ in names]
        for batch in file.iter_batches(columns=names):
            for column, cells in zip(columns, batch.columns, strict=True):
                # Arrow would write the id 202400010001.0 as 2.02400010001e+11.
                column.append(
                    _of_series(cells.to_pandas()) if cells.type == pa.float64() else Column.of(cells)
                )
        return shaped_table(path.name, names, columns, np.arange(file.metadata.num_rows) + 1, layout)


def read_statistical(path: Path, layout: Layout) -> Table:
    """Reads an SPSS or Stata file. Its codes for missing values are kept, since their meanings differ."""
    import pyreadstat

    read = getattr(pyreadstat, STATISTICAL[path.suffix.lower()])
    try:
        _, about = read(path, metadataonly=True)
        require_size(path.name, about.number_rows or 0, about.column_names, layout)
        frame, _ = read(path, user_missing=True)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError):
        raise OSError from None
    return read_frame(frame, path.name, layout)


def read_frame(frame: pd.DataFrame, name: str, layout: Layout) -> Table:
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index()
    columns = [[_of_series(cells)] for _, cells in frame.items()]
    return shaped_table(name, list(map(cell_text, frame.columns)), columns, np.arange(len(frame)) + 1, layout)


def _of_series(cells: pd.Series) -> Column:
    indices, distinct = pd.factorize(cells)
    if isinstance(distinct.dtype, pd.StringDtype) or pd.api.types.is_integer_dtype(distinct):
        values = pa.array(distinct.to_numpy()).cast(pa.string())
    else:
        values = pa.array([cell_text(value) for value in distinct.tolist()], pa.string())
    return Column.of(pa.DictionaryArray.from_arrays(indices, values, mask=indices < 0))


def cell_text(cell: object) -> str:
    if isinstance(cell, float) and abs(cell) >= 1e15:
        return f"{cell:.15e}"  # Its last digits are lost, and this spelling shows it.
    if isinstance(cell, float):
        return "" if cell != cell else str(int(cell)) if cell.is_integer() else str(cell)
    return "" if cell is None else str(cell)
