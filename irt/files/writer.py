"""The one writer of CSV files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from irt.files.table import joined_text
from irt.files.text import FORMULA_START
from irt.threads import side_by_side

_ROWS_AT_ONCE = 50_000


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Writes UTF-8 without the index. Text that a spreadsheet would run gets an apostrophe in front."""
    parts = [frame.iloc[start : start + _ROWS_AT_ONCE] for start in range(0, len(frame), _ROWS_AT_ONCE)]
    with Path(path).open("wb") as file:
        file.write(_joined([_text(pa.array([str(name)]), ",") for name in frame.columns], ","))
        file.writelines(side_by_side(csv_lines, parts))


def csv_lines(frame: pd.DataFrame, delimiter: str = ",") -> bytes:
    """Arrow's own writer quotes all text, and pandas' takes five times as long."""
    return _joined([_cells(column, delimiter) for _, column in frame.items()], delimiter)


def _joined(cells: list[pa.Array], delimiter: str) -> bytes:
    if not cells or not len(cells[0]):
        return b""
    lines = pc.binary_join_element_wise(*cells, delimiter, null_handling="replace")
    return joined_text(lines, "\n") + b"\n"


def _cells(column: pd.Series, delimiter: str) -> pa.Array:
    column = column.infer_objects()
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column, from_pandas=True).cast(pa.string())
    text = pa.array(column.astype("str"), from_pandas=True).cast(pa.string())
    if column.dtype != object:
        return _text(text, delimiter)
    # A negative number among text is still a number.
    is_number = np.array([isinstance(value, int | float | np.number) for value in column], bool)
    return pc.if_else(is_number, text, _text(text, delimiter))


def _text(text: pa.Array, delimiter: str) -> pa.Array:
    # Semicolons and tabs too, since a spreadsheet in another locale would start a cell there.
    formula, special = f"^'*{FORMULA_START}", f'[",;\t\r\n{delimiter}]'
    if not pc.any(pc.match_substring_regex(text, f"{formula}|{special}")).as_py():
        return text
    guarded = _where(text, formula, pc.binary_join_element_wise("'", text, ""))
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(guarded, '"', '""'), '"', "")
    return _where(guarded, special, quoted)


def _where(text: pa.Array, pattern: str, replacement: pa.Array) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(text, pattern), replacement, text)
