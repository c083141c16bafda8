"""From a wide or long table to raw answers: which column plays which role, and who sat what."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from irt.errors import InputError
from irt.files.answers import LABELS, Answers
from irt.files.formats import read_table
from irt.files.limits import require_within
from irt.files.reading import DESCRIBING, ROLES, Reading
from irt.files.table import Source, Table, rewritten
from irt.files.text import (
    NUMBER_WITH_POINT,
    SPREADSHEET_ERROR,
    TOTALS,
    canonical,
    fold,
    keyword,
    label,
    listing,
)

_NO_LABEL = rf"|NA|N/A|n/a|#N/A|<NA>|NaN|nan|NULL|null|{SPREADSHEET_ERROR}"
_ROUNDED = r"[0-9]([.,][0-9]+)?[eE]\+[0-9]{2}"
FORMATTED_YEAR = rf"{_ROUNDED}|(1[., ]9|2[., ]0)[0-9][0-9]"
FORMATTED_YEAR_CAUSE = "a spreadsheet has formatted the wave as a number like 2,026. Write it plainly."
# A long file of a million students has too many rows to index with at once.
_ROWS_AT_ONCE = 1 << 20
_UNLABELLED = pd.CategoricalDtype(pd.Index([""], dtype="str"))
# What a label must not look like, and why.
_REFUSED = {
    "student_id": (
        (_NO_LABEL, "the student id is missing."),
        (
            _ROUNDED,
            "a spreadsheet has rounded the student id to a number like 1.23E+11. Export the ids as text.",
        ),
        (
            rf"(?i){TOTALS}|(answer )?key|max(imum)?|正答率?|正解|配点",
            "this is a row of totals, averages or keys, not a student. Delete it.",
        ),
    ),
    **{role: ((_NO_LABEL, f"the {role} is missing."),) for role in ("subject", "grade", "item_id")},
    "wave": (
        (_NO_LABEL, "the wave is missing."),
        (FORMATTED_YEAR, FORMATTED_YEAR_CAUSE),
    ),
    "weight": ((r".*[^0-9.,eE+-].*|-.*", "the weight must be a number that is not negative."),),
    "attempt": (
        (
            r".*[^0-9T:. -].*|[0-9]{1,2}[.-].*",
            "the attempt must be a whole number or a date like 2026-05-31, so that attempts have an order.",
        ),
    ),
}


def read_responses(source: Source, rules: Reading, item_ids: Collection[str] = ()) -> Table:
    """Reads a table and finds the column of each role."""
    expect = {*ROLES, *rules.columns.values(), *rules.ignore, *rules.attributes, *item_ids}
    table = read_table(source, expect, rules.encoding, rules.sheet)
    if table.cells.empty:
        raise InputError(f"{table.name} has no rows below its header.")
    roles = _find_roles(table, rules, item_ids)
    if ("item_id" in roles) != ("response" in roles):
        lacking = "response" if "item_id" in roles else "item_id"
        raise InputError(f"{table.name} looks like a long file, but {missing_role(table, lacking)}")
    return replace(table, roles=roles)


def unclaimed(table: Table, rules: Reading) -> list[str]:
    """The columns that no role or setting claims. In a wide file they may be items."""
    # A column that bears a role's name while another plays the role is no item either.
    taken = {keyword(name) for name in (*table.roles.values(), *rules.ignore, *rules.attributes)}
    taken |= {*ROLES} - {*DESCRIBING} | {*table.roles}
    return [column for column in table.cells if keyword(column) not in taken]


def missing_role(table: Table, role: str) -> str:
    return (
        f"it has no column {role}. Its columns are {listing(table.cells.columns)}. Name the right one with "
        f"--column {role}=NAME or, in programme.yaml, `columns: {{{role}: NAME}}`."
    )


def _find_roles(table: Table, rules: Reading, item_ids: Collection[str]) -> dict[str, str]:
    # An attribute keeps its role, or DIF by grade would pool the grades.
    claimed = {keyword(name) for name in (*rules.columns.values(), *rules.ignore)}
    # An item may be called `name`, and a `weight` among the attributes is no sampling weight.
    claimed |= {*map(keyword, item_ids)} & {*DESCRIBING} | {*map(keyword, rules.attributes)} & {"weight"}
    roles = {}
    for role in ROLES:
        names = [rules.columns[role]] if role in rules.columns else []
        if column := table.find(*names, *([] if role in claimed else [role])):
            roles[role] = column
        elif names and role in ("student_id", "subject", "grade"):
            require_column(table, names[0], role)
    return roles


def require_column(table: Table, name: str, role: str) -> None:
    if table.find(name) is None:
        raise InputError(
            f"{table.name} has no column {name}, which is named as the {role}. "
            f"Its columns are {listing(table.cells.columns)}."
        )


def gather(table: Table, columns: Sequence[str], attributes: Iterable[str]) -> Answers:
    """Returns the answers in `columns` of a wide table, or all of a long one. A missing role is empty."""
    labels = {role: _labels(table, role, table.roles.get(role)) for role in LABELS}
    if table.long:
        first, counts, columns, vocabulary, codes, cell_rows = _pivot(table, labels)
    else:
        require_within(table.name, len(table.cells), "students")
        first, counts, cell_rows = np.arange(len(table.cells)), np.ones(len(table.cells), int), None
        vocabulary, codes = _encode(table, columns)

    def texts(cells: dict[str, pd.Categorical]) -> pd.DataFrame:
        text = {name: own.categories.take(own.codes[first]) for name, own in cells.items()}
        return pd.DataFrame(text, pd.RangeIndex(len(first)))

    sittings = texts(labels).assign(row=table.cells.index[first].astype(int), rows=counts)
    named = filter(None, map(table.find, attributes))
    about = {column: table.cells[column].array for column in named if keyword(column) not in table.roles}
    kept = texts(
        {role: _labels(table, role, table.roles[role]) for role in DESCRIBING if role in table.roles} | about
    )
    return Answers(table.name, sittings, kept, tuple(columns), vocabulary, codes, table.long, cell_rows)


def _labels(table: Table, role: str, column: str | None) -> pd.Categorical:
    if column is None:
        return pd.Categorical.from_codes(np.zeros(len(table.cells), np.int8), dtype=_UNLABELLED)
    cells = table.cells[column].array
    spelled = rewritten(pa.array(cells.categories), NUMBER_WITH_POINT, label).to_pandas()
    merged, names = pd.factorize(spelled.map(fold) if role == "item_id" else spelled)
    if role == "item_id":
        names = pd.Index(spelled.groupby(merged).min())
    values = pd.Categorical.from_codes(merged.astype(cells.codes.dtype)[cells.codes], names, validate=False)
    refusals = [(names.str.fullmatch(pattern), cause) for pattern, cause in _REFUSED.get(role, ())]
    if role == "student_id":
        refusals.insert(0, (names == column, "the header is repeated here. Delete the row."))
    for refused, cause in refusals:
        if refused.any() and (rows := refused[values.codes]).any():
            where = "" if keyword(column) == role else f" The {role} is in column {column}."
            raise table.error(table.cells.index[rows.argmax()], cause + where)
    return values


def _encode(table: Table, columns: Sequence[str]) -> tuple[tuple[str, ...], np.ndarray]:
    vocabulary = {"": 0}
    codes = np.empty((len(columns), len(table.cells)), np.uint16)
    for place, column in enumerate(columns):
        cells = table.cells[column].array
        require_within(f"{table.name} (column {column})", len(cells.categories), "different answers")
        lookup = [vocabulary.setdefault(answer, len(vocabulary)) for answer in cells.categories.tolist()]
        require_within(table.name, len(vocabulary), "different answers")
        codes[place] = np.array(lookup, np.uint16)[cells.codes]
    return tuple(vocabulary), np.ascontiguousarray(codes.T)


def _pivot(
    table: Table, labels: dict[str, pd.Categorical]
) -> tuple[np.ndarray, np.ndarray, tuple[str, ...], tuple[str, ...], np.ndarray, np.ndarray]:
    sitting, students = _numbered(labels.values())
    item, names = _items(table, table.roles["item_id"])
    require_within(table.name, students, "students")
    require_within(table.name, len(names), "columns")
    require_within(f"{table.name}, as students by items,", students * len(names), "cells")
    vocabulary, given = _encode(table, [table.roles["response"]])
    meaning, _ = pd.factorize(np.array([canonical(answer) for answer in vocabulary], object))
    codes = np.zeros((students, len(names)), np.uint16)
    cell_rows = np.zeros(codes.shape, np.int32)
    first, counts = np.full(students, len(sitting)), np.zeros(students, int)
    runs = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(sitting), _ROWS_AT_ONCE)]
    for run in runs:
        cells = sitting[run], item[run]
        codes[cells], cell_rows[cells] = given[run, 0], table.cells.index[run]
        np.minimum.at(first, sitting[run], np.arange(*run.indices(len(sitting))))
        np.add.at(counts, sitting[run], 1)
    for run in runs:
        overwritten = meaning[codes[sitting[run], item[run]]] != meaning[given[run, 0]]
        if overwritten.any():
            at = run.start + overwritten.argmax()
            raise InputError(
                f"{table.name}, rows {table.cells.index[at]} and {cell_rows[sitting[at], item[at]]}: one "
                f"student has two different answers to item {names[item[at]]}. Delete one or, for a retake, "
                "add an `attempt` column and set `retakes: first` or `retakes: last`."
            )
    return first, counts, names, vocabulary, codes, cell_rows


def _numbered(labels: Iterable[pd.Categorical]) -> tuple[np.ndarray, int]:
    """Numbers the combinations of labels as they first appear, and counts them."""
    students, *others = labels
    numbers = pa.array(students.codes).dictionary_encode()
    for values in (values for values in others if len(values.categories) > 1):
        combined = np.multiply(numbers.indices.to_numpy(), len(values.categories), dtype=np.int64)
        combined += values.codes
        numbers = pa.array(combined).dictionary_encode()
    return numbers.indices.to_numpy(), len(numbers.dictionary)


def _items(table: Table, column: str) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's item, as an index into the ids in their order of appearance."""
    ids = _labels(table, "item_id", column)
    used = pa.array(ids.codes).unique().to_numpy()
    places = np.zeros(len(ids.categories), ids.codes.dtype)
    places[used] = np.arange(len(used))
    return places[ids.codes], tuple(ids.categories[used])
