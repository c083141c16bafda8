"""A table of text, which is what every file format is read into."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from irt.errors import InputError
from irt.files.text import FORMULA_START, UNSAVED, fold, keyword, listing, tidy

Source: TypeAlias = str | Path | pd.DataFrame
# Where several sheets are read, row 5 of the third is numbered 2 * SHEET_ROWS + 5.
SHEET_ROWS = 10_000_000
FEW_VALUES = 32
# A shorter column is encoded sooner than its bytes are looked at.
_WORTH_BYTES = 5000


class Column(NamedTuple):
    """Cells of text, as indices into their values. An exam has millions of cells and few values."""

    codes: np.ndarray
    values: pa.Array

    @classmethod
    def of(cls, cells: pa.Array) -> Self:
        """Encodes text, or whatever Arrow can write as text. A null is the empty text."""
        cells = cells if isinstance(cells, pa.DictionaryArray) else _encoded(cells)
        values, indices = cells.dictionary, cells.indices
        if values.type != pa.string() or values.null_count:
            values = values.cast(pa.string()).fill_null("")
        if indices.null_count:
            indices = indices.cast(pa.int32()).fill_null(len(values))
            values = pa.concat_arrays([values, pa.array([""])])
        return cls(indices.to_numpy().astype(np.min_scalar_type(len(values))), values)

    @classmethod
    def constant(cls, text: str, rows: int) -> Self:
        return cls(np.zeros(rows, np.uint8), pa.array([text]))

    @classmethod
    def joined(cls, runs: Sequence[Self]) -> Self:
        """Returns the runs one below the other, tidied, with each value listed once."""
        raw = (
            runs[0].values
            if len(runs) == 1
            else pa.concat_arrays([pa.array([], pa.string()), *(run.values for run in runs)])
        )
        lookup, values = _tidied_few(tuple(raw.to_pylist())) if len(raw) <= FEW_VALUES else _tidied(raw)
        parts, start = [lookup[:0]], 0
        for run in runs:
            parts.append(lookup[start:].take(run.codes))
            start += len(run.values)
        return cls(np.concatenate(parts), values)

    def take(self, rows: np.ndarray) -> Self:
        return self._replace(codes=self.codes[rows])

    def texts(self) -> pa.Array:
        return self.values.take(self.codes)

    def filled(self) -> np.ndarray:
        """bool[row]"""
        few = len(self.values) <= FEW_VALUES
        filled = [text != "" for text in self.values.to_pylist()] if few else pc.not_equal(self.values, "")
        return np.array(filled, bool).take(self.codes)

    def rewritten(self, rewrite: Callable[[str], str], pattern: str = "") -> Self:
        """Applies `rewrite` to the values that match `pattern`, and merges those that become equal."""
        if (changed := _rewritten(self.values, pattern, rewrite)) is self.values:
            return self
        lookup, values = _distinct(changed)
        return type(self)(lookup[self.codes], values)


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: dict[str, Column]
    rows: np.ndarray
    """The number of each row, as a spreadsheet shows it."""
    header: tuple[str, ...] = ()
    """Every column of the file in order, the empty ones too."""
    empty_rows: Sequence[int] = ()
    """The numbers of the rows that were dropped for being empty."""
    delimiter: str = ""
    encoding: str = "utf-8"
    marks: tuple[str, ...] = ()
    """The columns that the file's format shows to be items, whatever they are called."""
    export: tuple[str, list[str]] | None = None
    """The `format` that the file seems to have although none was stated, and its columns of marks."""
    sheets: tuple[str, ...] = ()
    """The sheets that were read, if there are several."""
    labels: dict[str, Column] = field(default_factory=dict)
    """Roles that come from the name of the file or the sheet."""
    roles: dict[str, str] = field(default_factory=dict)
    """In a table of responses, the column that plays each role, such as `student_id`."""
    skipped: dict[str, dict[str, str]] = field(default_factory=dict)
    """The cells of the rows that are no students, by the row's label."""
    notes: tuple[str, ...] = ()
    """What the file holds that is not in the table, in sentences."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def long(self) -> bool:
        return "response" in self.roles

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The table as categorical text, with "" for an empty cell and `rows` as its index."""
        columns = {
            name: pd.Categorical.from_codes(codes, pd.Index(values.to_pandas(), dtype="str"))
            for name, (codes, values) in self.columns.items()
        }
        return pd.DataFrame(columns, index=self.rows, copy=False)

    @cached_property
    def _by_keyword(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for column in self.columns:
            found.setdefault(keyword(column), []).append(column)
        return found

    def find(self, *names: str) -> str | None:
        """The column that goes by the first of `names` that it has."""
        for name in names:
            matches = self._by_keyword.get(keyword(name), [])
            if len(matches) > 1:
                raise InputError(f"{self.name}: the columns {quoted(matches)} all mean {name}. Keep one.")
            if matches:
                return matches[0]
        return None

    def require(self, *names: str) -> str:
        column = self.find(*names)
        if column is None:
            raise InputError(f"{self.name} has no column {names[0]}. It has {quoted(self.columns)}.")
        return column

    def records(self, columns: Mapping[str, str | None]) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's number and its cells under the keys of `columns`, with "" for a column that is None."""
        self.require_saved(list(filter(None, columns.values())))
        cells = [
            self.columns[name].texts().to_pylist() if name else [""] * len(self) for name in columns.values()
        ]
        for row, *values in zip(self.rows.tolist(), *cells, strict=True):
            yield row, dict(zip(columns, values, strict=True))

    def require_saved(self, columns: Sequence[str]) -> None:
        """Stops at a formula without a saved value in one of these columns."""
        unsaved = []
        for name in () if self.delimiter else columns:
            if (self.columns[name].codes == pc.index(self.columns[name].values, UNSAVED).as_py()).any():
                unsaved.append(name)
        if unsaved:
            raise InputError(
                f"{self.name}: the formulas in {quoted(unsaved)} have no saved values. Open the workbook in "
                "a spreadsheet and save it."
            )

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            rows=self.rows[rows],
            columns={name: column.take(rows) for name, column in self.columns.items()},
            labels={role: column.take(rows) for role, column in self.labels.items()},
        )

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def where(self, row: int) -> str:
        return "{}, row {}".format(*located(self.name, self.sheets, row))

    def error(self, row: int, cause: object) -> InputError:
        return InputError(f"{self.where(row)}: {cause}")


def located(name: str, sheets: Sequence[str], row: int) -> tuple[str, int]:
    """Returns the file with its sheet, and the row within that sheet."""
    return (f"{name}, sheet {sheets[row // SHEET_ROWS]}", row % SHEET_ROWS) if sheets else (name, row)


def quoted(texts: Sequence[str] | Mapping[str, object], most: int = 8) -> str:
    """Lists text from a file. The quotes mark it as private, since it could be an id or a name."""
    return listing((repr(text[:40]) for text in texts), most)


def joined_text(texts: pa.Array | pa.ChunkedArray, separator: str) -> bytes:
    """Joins the texts in UTF-8, without making a Python object of each."""
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    return (
        pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), separator)[0]
        .as_buffer()
        .to_pybytes()
    )


def text_table(name: str, titles: Sequence[str], columns: list[list[Column]], rows: np.ndarray) -> Table:
    """Builds a table without its empty rows. Each column is a list of runs of raw cells, and is used up."""
    header = tuple(map(heading, titles))
    seen: set[str] = set()
    kept: dict[str, Column] = {}
    filled = np.zeros(len(rows), bool)
    for place, (title, runs) in enumerate(zip(header, columns, strict=True), 1):
        if title and fold(title) in seen:
            raise InputError(
                f"{name}: two columns are headed {title!r}. The header must name each column once. If it "
                "takes up two rows, say which, as in `header: [1, 2]`."
            )
        seen.add(fold(title))
        column = Column.joined(runs)
        runs.clear()
        in_use = column.filled()
        filled |= in_use
        if title or in_use.any():
            kept[title or f"column {place}"] = column
    table = Table(name, kept, rows, header, rows[~filled].tolist())
    return table if filled.all() else table.take(filled)


@lru_cache(maxsize=1 << 16)
def heading(title: str) -> str:
    return _plain(" ".join(title.split()))


def _tidied(raw: pa.Array) -> tuple[np.ndarray, pa.Array]:
    # Python sees only the few values that are not already plain.
    return _distinct(_rewritten(raw, r"[^ -~]|^[ '\"]| $", _plain))


@lru_cache(maxsize=4096)
def _tidied_few(raw: tuple[str, ...]) -> tuple[np.ndarray, pa.Array]:
    """A wave of small files repeats the same few options in thousands of columns."""
    return _tidied(pa.array(raw, pa.string()))


def _encoded(cells: pa.Array) -> pa.DictionaryArray:
    """Most columns of answers have one character in each cell. As bytes they encode several times faster."""
    if isinstance(cells, pa.StringArray) and len(cells) >= _WORTH_BYTES and not cells.null_count:
        _, offsets, data = cells.buffers()
        starts = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
        if (np.diff(starts) == 1).all():
            encoded = pa.array(np.frombuffer(data, np.uint8, len(cells), starts[0])).dictionary_encode()
            values = pa.array(map(chr, encoded.dictionary.to_pylist()), pa.string())
            return pa.DictionaryArray.from_arrays(encoded.indices, values, safe=False)
    return cells.dictionary_encode()


def _distinct(values: pa.Array) -> tuple[np.ndarray, pa.Array]:
    encoded = values.dictionary_encode()
    return encoded.indices.to_numpy().astype(np.min_scalar_type(len(encoded.dictionary))), encoded.dictionary


def _plain(cell: str) -> str:
    """Undoes the writer's guard against formulas, and the quotes that a space after a delimiter hides."""
    if re.fullmatch(r' +"[^"]*" *', cell):
        cell = cell.strip()[1:-1]
    return tidy(re.sub(f"^'(?='*{FORMULA_START})", "", cell))


def _rewritten(values: pa.Array, pattern: str, rewrite: Callable[[str], str]) -> pa.Array:
    matches = pc.match_substring_regex(values, pattern)
    if not matches.true_count:
        return values
    replacements = pa.array([rewrite(value) for value in values.filter(matches).to_pylist()], values.type)
    return pc.replace_with_mask(values, matches, replacements)
