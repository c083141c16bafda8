"""Rows that are no students, such as the key, the points or an average."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from irt.files.layout import Unsettled
from irt.files.reading import Reading
from irt.files.table import FEW_VALUES, Column, Table, quoted
from irt.files.text import fold, label
from irt.files.usual import NO_STUDENT

_LONG_NUMBER = re.compile(r"[0-9]*[.,][0-9]*[1-9][0-9]*%?|[1-9][0-9]+(\.0+)?%?")
# With fewer rows nothing can be called unlike the others.
_ENOUGH = 10


def student_rows(table: Table, rules: Reading, answers: list[str]) -> Table:
    """Returns the table without its `skip_rows`, and stops at any other row that is no student."""
    labels = _labels(table)
    skipped = np.zeros(len(table), bool)
    if rules.skip_rows:
        wanted = {fold(label(text)) for text in rules.skip_rows}
        skipped = np.array([fold(label(text)) in wanted for text in labels.values.to_pylist()], bool)[
            labels.codes
        ]
    suspects = np.flatnonzero((_odd_labels(table, labels) | _odd_numbers(table, answers)) & ~skipped)
    texts = dict(zip(suspects.tolist(), labels.take(suspects).texts().to_pylist(), strict=True))
    if texts := {at: text for at, text in texts.items() if label(text) not in rules.keep_rows}:
        found = tuple(dict.fromkeys(texts.values()))
        raise Unsettled(
            f"{table.where(table.rows[min(texts)])}: {quoted(found)} does not look like a student (one who "
            "is goes under `keep_rows:`). It may be a row of keys, points, totals or averages.",
            skip_rows=found,
        )
    if not skipped.any():
        return table
    places = np.flatnonzero(skipped)
    cells: dict[str, dict[str, str]] = {}
    for name, at in zip(labels.take(places).texts().to_pylist()[:100], places, strict=False):
        row = {title: values[codes[at]].as_py() for title, (codes, values) in table.columns.items()}
        # Where two sheets have different keys, neither is the file's.
        cells[name] = {title: text for title, text in cells.get(name, row).items() if row[title] == text}
    note = f"Left out the rows of {quoted(cells)} ({len(places):,} in all), which are no students."
    return replace(table.take(~skipped), skipped=cells).noting(note)


def _labels(table: Table) -> Column:
    """A row's label is its id or, without one, the first text among its first few cells."""
    first = list(table.columns.values())[:4]
    ids = table.columns[table.roles["student_id"]] if "student_id" in table.roles else first[0]
    if table.long or "student_id" not in table.roles or ids.filled().all():
        return ids
    labels = ids.texts()
    for column in first:
        usable = pc.and_(pc.equal(labels, ""), pc.match_substring_regex(column.texts(), r"[^0-9.,%]"))
        labels = pc.if_else(usable, column.texts(), labels)
    return Column.of(labels)


def _odd_labels(table: Table, labels: Column) -> np.ndarray:
    """bool[row]: the label is a word like `average`, or has letters of its own and no number."""
    odd = np.zeros(len(labels.values), bool)
    worded = pc.match_substring_regex(labels.values, r"^[^0-9]+$|[^!-~]")
    if worded.true_count:
        texts = labels.values.filter(worded).to_pylist()
        odd[np.array(worded)] = [bool(NO_STUDENT.fullmatch(text)) for text in texts]
        bare = [text for text in texts if not re.search("[0-9]", text)]
        if "student_id" in table.roles and 0 < len(bare) <= min(8, len(labels.values) / _ENOUGH):
            unnumbered = np.array(pc.is_in(labels.values, pa.array(bare)))
            usual = set("".join(labels.values.filter(~unnumbered)[:10_000].to_pylist()))
            odd[unnumbered] |= [not usual.issuperset(text) for text in bare]
    rows = odd[labels.codes]
    if "name" in table.roles:
        codes, names = table.columns[table.roles["name"]]
        # Max is a name, but no Japanese name is one of these words.
        rows |= np.array(
            [not name.isascii() and bool(NO_STUDENT.fullmatch(name)) for name in names.to_pylist()], bool
        )[codes]
    return rows


def _odd_numbers(table: Table, answers: list[str]) -> np.ndarray:
    """bool[row]: where students have marks or options, the row has numbers such as 0.45 or 57."""
    numbers: dict[int, list[str]] = {}
    sheets = max(1, len(table.sheets))
    for title in answers if len(table) >= _ENOUGH * sheets else ():
        codes, values = table.columns[title]
        texts = values.to_pylist() if len(values) <= FEW_VALUES + sheets else []
        long = [code for code, text in enumerate(texts) if len(text) > 1 and _LONG_NUMBER.fullmatch(text)]
        if long and len(rows := np.flatnonzero(np.isin(codes, long))) <= 3 * sheets:
            for row in rows.tolist():
                numbers.setdefault(row, []).append(texts[codes[row]])
    odd = np.zeros(len(table), bool)
    # One number all along the row is a code for no answer.
    odd[[row for row, own in numbers.items() if 2 * len(own) > len(answers) and len(set(own)) > 2]] = True
    return odd
