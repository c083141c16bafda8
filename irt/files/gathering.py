"""From a wide or long table to raw answers, with a row for each sitting."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from irt.errors import InputError
from irt.files.answers import LABELS, Answers
from irt.files.layout import DESCRIBING, SHARED
from irt.files.limits import require_within
from irt.files.reading import Reading
from irt.files.table import FEW_VALUES, Column, Table
from irt.files.text import NUMBER_WITH_POINT, SPREADSHEET_ERROR, fold, keyword, label, spelling

_NO_LABEL = rf"|NA|N/A|n/a|#N/A|<NA>|NaN|nan|NULL|null|{SPREADSHEET_ERROR}"
_ROUNDED = r"[0-9]([.,][0-9]+)?[eE]\+[0-9]{2}"
FORMATTED_YEAR = rf"{_ROUNDED}|(1[., ]9|2[., ]0)[0-9][0-9]"
FORMATTED_YEAR_CAUSE = "a spreadsheet has formatted the wave as a number like 2,026. Write it plainly."
# A long file of a million students has too many rows to index with at once.
_ROWS_AT_ONCE = 1 << 20
# For each role, the labels that are refused and the reason.
_REFUSED = {
    "student_id": {
        _NO_LABEL: "the student id is missing.",
        _ROUNDED: "a spreadsheet has rounded the student id to a number like 1.23E+11. Export ids as text.",
    },
    **{role: {_NO_LABEL: f"the {role} is missing."} for role in ("subject", "grade", "item_id")},
    "wave": {_NO_LABEL: "the wave is missing.", FORMATTED_YEAR: FORMATTED_YEAR_CAUSE},
    "weight": {
        r"-.*|[0-9.,]*[^0-9.,eEN].*|[1-9][0-9]{0,2},[0-9]{3}.*": "the weight must be a number of 0 or more, "
        "and not written like 1,250."
    },
    "attempt": {
        r".*[^0-9T:. -].*|[0-9]{1,2}[.-].*": "the attempt must be a whole number or a date like 2026-05-31, "
        "so that attempts have an order."
    },
}


def gather(table: Table, columns: Sequence[str], rules: Reading, **defaults: str) -> Answers:
    """Returns the answers in `columns` of a wide table, or all of a long one.

    A role that the table lacks takes its value from `defaults`, or is empty.
    """
    attributes = [
        name for name in map(table.find, rules.attributes) if name and keyword(name) not in table.roles
    ]
    table.require_saved([*columns, *table.roles.values(), *attributes])
    found = {
        role: checked_labels(table, role, rules)
        for role in (*LABELS, *DESCRIBING)
        if role in table.roles or role in table.labels
    }
    labels = {role: found.get(role) or Column.constant(defaults.get(role, ""), len(table)) for role in LABELS}
    if table.long:
        first, counts, columns, vocabulary, codes, cell_rows = _pivot(table, labels, rules)
    else:
        first, counts, cell_rows = np.arange(len(table)), np.ones(len(table), int), None
        vocabulary, codes = _encode(table, columns)
    about = {role: found[role] for role in DESCRIBING if role in found}
    about |= {name: table.columns[name] for name in attributes}
    sittings = {role: column.take(first).texts() for role, column in labels.items()}
    described = pa.table({name: column.take(first).texts() for name, column in about.items()})
    return Answers(
        table.name,
        pa.table({"row": table.rows[first].astype(int), "rows": counts, **sittings}).to_pandas(
            use_threads=False
        ),
        described.to_pandas(use_threads=False) if about else pd.DataFrame(index=pd.RangeIndex(len(first))),
        tuple(columns),
        vocabulary,
        codes,
        table.long,
        table.sheets,
        cell_rows=cell_rows,
        notes=table.notes,
    )


def checked_labels(table: Table, role: str, rules: Reading) -> Column:
    """A column comes before a label from the name of the file or the sheet."""
    name = table.roles.get(role)
    column = (table.columns[name] if name else table.labels[role]).rewritten(label, NUMBER_WITH_POINT)
    if role in SHARED and (aliases := {label(old): label(new) for old, new in rules.aliases.items()}):
        column = column.rewritten(lambda text: aliases.get(text, text))
    if role == "item_id":
        spellings = {fold(text): text for text in sorted(column.values.to_pylist(), reverse=True)}
        column = column.rewritten(lambda text: spellings[fold(text)])
    causes = dict(_REFUSED.get(role, {}))
    if role == "student_id" and name:
        causes[re.sub(r"[!-/:-@[-`{-~]", r"\\\g<0>", name)] = "the header is repeated here. Delete the row."
    if causes:
        pattern, values = "|".join(causes), column.values
        if len(values) <= FEW_VALUES:
            refused = np.array([bool(re.fullmatch(pattern, text)) for text in values.to_pylist()])
        else:
            refused = np.array(pc.match_substring_regex(values, f"^(?:{pattern})$"))
        if refused.any() and (rows := refused[column.codes]).any():
            text = values[column.codes[rows.argmax()]].as_py()
            cause = next(cause for pattern, cause in causes.items() if re.fullmatch(pattern, text))
            where = f" The {role} is in column {name}." if name and keyword(name) != role else ""
            raise table.error(table.rows[rows.argmax()], cause + where)
    return column


def _encode(table: Table, columns: Sequence[str]) -> tuple[tuple[str, ...], np.ndarray]:
    vocabulary = {"": 0}
    codes = np.empty((len(columns), len(table)), np.uint16)
    for place, name in enumerate(columns):
        column = table.columns[name]
        require_within(f"{table.name} (column {name})", len(column.values), "different answers")
        lookup = [vocabulary.setdefault(answer, len(vocabulary)) for answer in column.values.to_pylist()]
        require_within(table.name, len(vocabulary), "different answers")
        codes[place] = np.array(lookup, np.uint16).take(column.codes)
    return tuple(vocabulary), np.ascontiguousarray(codes.T)


def _pivot(
    table: Table, labels: dict[str, Column], rules: Reading
) -> tuple[np.ndarray, np.ndarray, tuple[str, ...], tuple[str, ...], np.ndarray, np.ndarray]:
    sitting, students = _numbered(labels.values())
    ids = checked_labels(table, "item_id", rules)
    used = pa.array(ids.codes).unique().to_numpy()
    places = np.zeros(len(ids.values), ids.codes.dtype)
    places[used] = np.arange(len(used))
    item, names = places[ids.codes], tuple(ids.values.take(used).to_pylist())
    require_within(table.name, students, "students")
    require_within(table.name, len(names), "columns")
    require_within(f"{table.name}, as students by items,", students * len(names), "cells")
    vocabulary, given = _encode(table, [table.roles["response"]])
    meaning, _ = pd.factorize(np.array([spelling(answer) for answer in vocabulary], object))
    codes = np.zeros((students, len(names)), np.uint16)
    cell_rows = np.zeros(codes.shape, table.rows.dtype)
    first, counts = np.full(students, len(sitting)), np.zeros(students, int)
    runs = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(sitting), _ROWS_AT_ONCE)]
    for run in runs:
        cells = sitting[run], item[run]
        codes[cells], cell_rows[cells] = given[run, 0], table.rows[run]
        np.minimum.at(first, sitting[run], np.arange(*run.indices(len(sitting))))
        np.add.at(counts, sitting[run], 1)
    for run in runs:
        overwritten = meaning[codes[sitting[run], item[run]]] != meaning[given[run, 0]]
        if overwritten.any():
            at = run.start + overwritten.argmax()
            raise InputError(
                f"{table.name}, rows {table.rows[at]} and {cell_rows[sitting[at], item[at]]}: one "
                f"student has two different answers to item {str(names[item[at]])!r}. Delete one or, for a "
                "retake, add an `attempt` column and set `retakes: first` or `retakes: last`."
            )
    return first, counts, names, vocabulary, codes, cell_rows


def _numbered(labels: Iterable[Column]) -> tuple[np.ndarray, int]:
    """Numbers the combinations of labels as they first appear, and counts them."""
    students, *others = labels
    numbers = pa.array(students.codes).dictionary_encode()
    for codes, values in others:
        if len(values) > 1:
            combined = np.multiply(numbers.indices.to_numpy(), len(values), dtype=np.int64)
            combined += codes
            numbers = pa.array(combined).dictionary_encode()
    return numbers.indices.to_numpy(), len(numbers.dictionary)
