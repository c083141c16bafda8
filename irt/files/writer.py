"""The one writer of CSV files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from irt.files.text import FORMULA_START

_ROWS_AT_ONCE = 100_000


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Writes UTF-8 without the index. Text that a spreadsheet would run gets an apostrophe in front."""
    with Path(path).open("wb") as file:
        file.write(csv_lines(pd.DataFrame([[str(name) for name in frame.columns]])))
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            file.write(csv_lines(frame.iloc[start : start + _ROWS_AT_ONCE]))


def csv_lines(frame: pd.DataFrame, delimiter: str = ",") -> bytes:
    """Arrow's own writer quotes all text, and pandas' takes five times as long."""
    cells = [_cells(column, delimiter) for _, column in frame.items()]
    if not cells:
        return b""
    lines = pc.binary_join_element_wise(*cells, delimiter, null_handling="replace")
    return "".join(f"{line}\n" for line in lines.to_pylist()).encode()


def _cells(column: pd.Series, delimiter: str) -> pa.Array:
    column = column.infer_objects()
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column, from_pandas=True).cast(pa.string())
    text = pa.array(column.astype("str"), from_pandas=True).cast(pa.string())
    guarded = _where(text, f"^'*{FORMULA_START}", pc.binary_join_element_wise("'", text, ""))
    if column.dtype == object:  # A negative number among text is still a number.
        is_number = np.array([isinstance(value, int | float | np.number) for value in column], bool)
        guarded = pc.if_else(is_number, text, guarded)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(guarded, '"', '""'), '"', "")
    # Semicolons and tabs too, since a spreadsheet in another locale would start a cell there.
    return _where(guarded, f'[",;\t\r\n{delimiter}]', quoted)


def _where(text: pa.Array, pattern: str, replacement: pa.Array) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(text, pattern), replacement, text)
