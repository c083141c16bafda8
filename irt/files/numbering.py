"""Gives ids to the students of a table that has none, for analyses that publish nothing."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from irt.errors import InputError
from irt.files.answers import LABELS
from irt.files.layout import Layout
from irt.files.limits import require_size
from irt.files.reading import Reading
from irt.files.roles import missing_role, unclaimed
from irt.files.table import Column, Table
from irt.files.text import canonical, fold, keyword, listing, points
from irt.files.usual import COUNTS


def numbered(table: Table, rules: Reading, item_ids: set[str], padded: bool) -> Table:
    """Without ids a student is known by their place, so an empty row keeps its number.

    `padded` says that empty rows at the end are no students, as in a file that a spreadsheet saved.
    """
    if table.long:
        raise InputError(f"{table.name} is a long file, but {missing_role(table, 'student_id')}")
    table = table.noting("There is no student_id column, so the students are numbered from 1.")
    counts = [
        name for name in unclaimed(table, rules) if keyword(name) in COUNTS and fold(name) not in item_ids
    ]
    empty = [row for row in table.empty_rows if row < table.rows[-1] or not padded]
    if counts:
        table = _repeated(table, counts[0])
        numbers = np.arange(len(table))
    else:
        every = np.union1d(table.rows, np.array(empty, int))
        if empty and not table.roles.keys() & LABELS:
            table = table.noting(f"The empty rows {listing(empty)} count as students without answers.")
            table, filled = (
                table.take(np.searchsorted(table.rows, every).clip(max=len(table) - 1)),
                np.isin(every, table.rows),
            )
            blanked = {
                name: Column.of(pc.if_else(filled, own.texts(), "")) for name, own in table.columns.items()
            }
            table = replace(table, rows=every, columns=blanked)
        numbers = np.searchsorted(every, table.rows)
    return replace(table, labels=table.labels | {"student_id": Column.of(pa.array(numbers + 1))})


def _repeated(table: Table, column: str) -> Table:
    """Turns patterns of answers with their counts into a row for each student."""
    codes, texts = table.columns[column]
    counts = np.array([points(canonical(text)) for text in texts.to_pylist()], float)[codes]
    if (odd := ~(counts >= 0) | (counts % 1 > 0)).any():
        raise table.error(
            table.rows[odd.argmax()], f"column {column} counts students, so it needs a whole number."
        )
    require_size(table.name, int(counts.sum()), table.header, Layout())
    table = table.noting(
        f"Each row stands for as many students as column {column} says, {counts.sum():,.0f} in all."
    )
    others = {name: own for name, own in table.columns.items() if name != column}
    return replace(table, columns=others).take(np.repeat(np.arange(len(table)), counts.astype(int)))
