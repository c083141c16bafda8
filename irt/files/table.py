"""A table of text, which is what every file format is read into."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from irt.errors import InputError
from irt.files.text import FORMULA_START, fold, keyword, listing, tidy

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
    roles: dict[str, str] = field(default_factory=dict)
    """In a table of responses, the column that plays each role, such as `student_id`."""

    @property
    def long(self) -> bool:
        return "response" in self.roles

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


def text_table(
    name: str, titles: Sequence[str], columns: list[list[pa.Array]], rows: np.ndarray, delimiter: str = ""
) -> Table:
    """Builds a table without its empty rows. Each column is a list of `encoded` runs, and is used up."""
    header = tuple(_plain(" ".join(title.split())) for title in titles)
    named = pd.Index([fold(title) for title in header if title])
    if named.has_duplicates:
        raise InputError(
            f"{name}: two columns are headed {named[named.duplicated()][0]!r}. The file needs a header that "
            "names each column once."
        )
    kept: dict[str, pd.Categorical] = {}
    filled = np.zeros(len(rows), bool)
    for place, (title, runs) in enumerate(zip(header, columns, strict=True), 1):
        raw = pa.concat_arrays([pa.array([], pa.string()), *(run.dictionary for run in runs)])
        lookup, dtype, empty, multiline = _few(tuple(raw.to_pylist())) if len(raw) <= _FEW else _tidied(raw)
        starts = np.cumsum([0, *(len(run.dictionary) for run in runs)])
        parts = [lookup[start:][run.indices.to_numpy()] for start, run in zip(starts, runs, strict=False)]
        column = pd.Categorical.from_codes(np.concatenate([lookup[:0], *parts]), dtype=dtype, validate=False)
        runs.clear()
        # In the last column, a stray quotation mark swallows the rows below and leaves no ragged row.
        for value in multiline if delimiter else ():
            if any(line.count(delimiter) >= len(header) - 1 for line in value.splitlines()[1:]):
                row = rows[np.argmax(column == value)]
                raise InputError(f"{name}, row {row}: a quotation mark is not closed, so rows run together.")
        in_use = column.codes != empty
        filled |= in_use
        if title or in_use.any():
            kept[title or f"column {place}"] = column
    cells = pd.DataFrame(kept, index=rows, copy=False)
    return Table(name, cells if filled.all() else cells[filled], delimiter, header)


def encoded(cells: pa.Array) -> pa.Array:
    """Returns cells of any type as dictionary-encoded text with small indices. A null is the empty text."""
    cells = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
    values, indices = cells.dictionary.cast(pa.string()).fill_null(""), cells.indices
    if indices.null_count:
        indices = indices.cast(pa.int32()).fill_null(len(values))
        values = pa.concat_arrays([values, pa.array([""])])
    return pa.DictionaryArray.from_arrays(indices.to_numpy().astype(np.min_scalar_type(len(values))), values)


def _tidied(raw: pa.Array) -> tuple[np.ndarray, pd.CategoricalDtype, int, list[str]]:
    """Returns each raw value's code, the categories, the code of "" or -1, and values of several lines."""
    # Python sees only the few values that are not already plain.
    plain = rewritten(raw, r"[^ -~]|^[ '\"]| $", _plain).dictionary_encode()
    distinct = plain.dictionary
    return (
        plain.indices.to_numpy().astype(np.min_scalar_type(-len(distinct) - 1)),
        pd.CategoricalDtype(pd.Index(distinct.to_pandas(), dtype="str")),
        pc.index(distinct, "").as_py(),
        distinct.filter(pc.match_substring_regex(distinct, "[\r\n]")).to_pylist(),
    )


# A wave of small files repeats the same few options in thousands of columns.
_few = lru_cache(maxsize=4096)(lambda raw: _tidied(pa.array(raw, pa.string())))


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
