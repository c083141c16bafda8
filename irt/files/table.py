"""The one reader of users' tables, whatever they hold and however they were saved."""

import re
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError

from irt.errors import InputError
from irt.files.delimited import read_delimited
from irt.files.grid import Grid, Piece
from irt.files.limits import require_within
from irt.files.text import FORMULA_START, fold, keyword, listing, tidy
from irt.files.typed import WORKBOOKS, read_frame, read_parquet, read_workbook

Source: TypeAlias = str | Path | pd.DataFrame
_FEW = 32


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    cells: pd.DataFrame
    """Categorical tidy text, with "" for an empty cell. The index is the row that a spreadsheet shows."""
    delimiter: str = ""
    header: tuple[str, ...] = ()
    """Every column of the file in order, the empty ones too."""

    def find(self, *names: str) -> str | None:
        """The column that goes by the first of `names` that it has."""
        for name in names:
            matches = [column for column in self.cells.columns if keyword(column) == keyword(name)]
            if len(matches) > 1:
                raise InputError(f"{self.name}: the columns {listing(matches)} all mean {name}. Keep one.")
            if matches:
                return matches[0]
        return None

    def require(self, *names: str) -> str:
        column = self.find(*names)
        if column is None:
            raise InputError(f"{self.name} has no column {names[0]}. It has {listing(self.cells.columns)}.")
        return column

    def records(self, columns: Mapping[str, str | None]) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's number and its cells under the keys of `columns`, with "" for a column that is None."""
        cells = [self.cells[name].tolist() if name else [""] * len(self.cells) for name in columns.values()]
        for row, *values in zip(self.cells.index.tolist(), *cells, strict=True):
            yield row, dict(zip(columns, values, strict=True))

    def error(self, row: int, cause: object) -> InputError:
        return InputError(f"{self.name}, row {row}: {cause}")


def read_table(
    source: Source, expect: Collection[str] = (), encoding: str | None = None, sheet: str | None = None
) -> Table:
    """Reads a frame, or a CSV, TSV, gzip, Excel or Parquet file, without its titles and empty rows.

    `expect` lists names that the header is likely to hold, which tells it from a title.
    """
    if isinstance(source, pd.DataFrame):
        return _table("the frame", read_frame(source))
    path = Path(source)
    try:
        return _table(path.name, _read_file(path, expect, encoding, sheet))
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except (OSError, EOFError, zlib.error, CalamineError, pa.ArrowException) as error:
        cause = (
            getattr(error, "strerror", None) or "it is damaged, or not the kind of file that its name says"
        )
        raise InputError(f"{path} cannot be read: {cause}.") from None


def _read_file(path: Path, expect: Collection[str], encoding: str | None, sheet: str | None) -> Grid:
    require_within(path.name, path.stat().st_size, "bytes")
    if path.suffix.lower() in WORKBOOKS:
        return read_workbook(path, expect, sheet)
    if path.suffix.lower() in (".parquet", ".pq"):
        return read_parquet(path)
    return read_delimited(path, expect, encoding)


class _Values(NamedTuple):
    """What the raw values of a column stand for."""

    codes: np.ndarray
    dtype: pd.CategoricalDtype
    empty: int
    """The code of the empty text, or -1."""
    several_lines: list[str]


def _table(name: str, grid: Grid) -> Table:
    header = tuple(_plain(" ".join(cell.split())) for cell in grid.header)
    columns: dict[str, pd.Categorical] = {}
    filled = np.zeros(len(grid.rows), bool)
    for place, (title, pieces) in enumerate(zip(header, grid.columns, strict=True), 1):
        column, values = _column(pieces)
        pieces.clear()
        _require_closed_quotes(name, grid, column, values)
        in_use = column.codes != values.empty
        filled |= in_use
        if title or in_use.any():
            columns[title or f"column {place}"] = column
    _require_distinct(name, filter(None, header))
    cells = pd.DataFrame(columns, index=grid.rows, copy=False)
    return Table(name, cells if filled.all() else cells[filled], grid.delimiter, header)


def _require_distinct(name: str, header: Iterable[str]) -> None:
    seen = set()
    for title in header:
        if fold(title) in seen:
            raise InputError(
                f"{name}: two columns are headed {title}. The file needs a header that names each column "
                "once."
            )
        seen.add(fold(title))


def _require_closed_quotes(name: str, grid: Grid, column: pd.Categorical, values: _Values) -> None:
    """In the last column, a stray quotation mark swallows the rows below and leaves no ragged row."""
    for value in values.several_lines if grid.delimiter else ():
        if any(line.count(grid.delimiter) >= len(grid.header) - 1 for line in value.splitlines()[1:]):
            row = grid.rows[np.argmax(column == value)]
            raise InputError(f"{name}, row {row}: a quotation mark is not closed, so rows run together.")


def _column(pieces: list[Piece]) -> tuple[pd.Categorical, _Values]:
    raw = pa.concat_arrays([pa.array([], pa.string()), *(piece.values for piece in pieces)])
    values = _few_values(tuple(raw.to_pylist())) if len(raw) <= _FEW else _values(raw)
    starts = np.cumsum([0, *(len(piece.values) for piece in pieces)])
    runs = [values.codes[start:][piece.indices] for start, piece in zip(starts, pieces, strict=False)]
    codes = np.concatenate([values.codes[:0], *runs])
    return pd.Categorical.from_codes(codes, dtype=values.dtype, validate=False), values


@lru_cache(maxsize=4096)
def _few_values(raw: tuple[str, ...]) -> _Values:
    """A wave of small files repeats the same few options in thousands of columns."""
    return _values(pa.array(raw, pa.string()))


def _values(raw: pa.Array) -> _Values:
    # Python sees only the few values that are not already plain.
    encoded = rewritten(raw, r"[^ -~]|^[ '\"]| $", _plain).dictionary_encode()
    distinct = encoded.dictionary
    return _Values(
        encoded.indices.to_numpy().astype(np.min_scalar_type(-len(distinct) - 1)),
        pd.CategoricalDtype(pd.Index(distinct.to_pandas(), dtype="str")),
        pc.index(distinct, "").as_py(),
        distinct.filter(pc.match_substring_regex(distinct, "[\r\n]")).to_pylist(),
    )


def _plain(cell: str) -> str:
    """Undoes the writer's guard against formulas, and the quotes that a space after a delimiter hides."""
    if re.fullmatch(r' +"[^"]*" *', cell):
        cell = cell.strip()[1:-1]
    return tidy(re.sub(f"^'(?='*{FORMULA_START})", "", cell))


def rewritten(values: pa.Array, pattern: str, rewrite: Callable[[str], str]) -> pa.Array:
    """Applies `rewrite` to those of `values` that match `pattern`."""
    matches = pc.match_substring_regex(values, pattern)
    if not matches.true_count:
        return values
    replacements = pa.array([rewrite(value) for value in values.filter(matches).to_pylist()], values.type)
    return pc.replace_with_mask(values, matches, replacements)
