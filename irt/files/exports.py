"""Columns that must be reshaped before they are a table: strings of answers, and the exports of quizzes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from irt.errors import InputError
from irt.files.layout import Layout, Unsettled
from irt.files.limits import require_within
from irt.files.table import Column, Table, heading, quoted, text_table
from irt.files.text import keyword

_MOODLE_ITEM = re.compile(r"(?:\D{1,3}\. ?|問題? ?)([0-9]+) /[0-9]+([.,][0-9]+)?")
_GOOGLE_PART = re.compile(r"(.*) \[[^\]]+\]")
_GOOGLE_SCORE = re.compile(r"(--|[0-9.,]+) / ([0-9.,]+)")
_CANVAS_ITEM = re.compile(r"([0-9]+): .*")
Columns = list[list[Column]]


def shaped_table(
    name: str, titles: Sequence[str], columns: Columns, rows: np.ndarray, layout: Layout
) -> Table:
    """Builds the table that the layout describes from a file's raw columns."""
    titles = list(map(heading, titles))
    for title, prefix in layout.split.items():
        if keyword(title) in (keywords := list(map(keyword, titles))):
            at = keywords.index(keyword(title))
            columns[at : at + 1] = parts = _characters(name, title, columns[at], rows)
            titles[at : at + 1] = [f"{prefix}{number}" for number in range(1, len(parts) + 1)]
    if layout.format not in _EXPORTS:
        return (text_table if layout.format else _plain_table)(name, titles, columns, rows)
    items, describing = _EXPORTS[layout.format](titles, columns)
    if not items:
        raise InputError(f"{name} has no columns of marks as `format: {layout.format}` writes them.")
    kept = {**describing, **items}
    table = text_table(name, list(kept.values()), [columns[place] for place in kept], rows)
    table = replace(table, marks=tuple(items.values()))
    if layout.format == "moodle":
        table = _moodle_marks(table, list(items.values()))
    elif layout.format == "google-forms":
        marks = {title: table.columns[title].rewritten(_google_mark) for title in items.values()}
        table = replace(table, columns=table.columns | marks)
    left_out = [title for place, title in enumerate(titles) if place not in kept]
    return (
        table.noting(f"Took the marks of the export, and left out {quoted(left_out, 4)}.")
        if left_out
        else table
    )


def _plain_table(name: str, titles: list[str], columns: Columns, rows: np.ndarray) -> Table:
    """Notes an export that it resembles. A programme may read one as it is, with keys of its own."""
    marks = {export: [titles[at] for at in find(titles, columns)[0]] for export, find in _EXPORTS.items()}
    export = next(((str(export), own) for export, own in marks.items() if len(own) > 1), None)
    if export and len(set(titles)) < len(titles):
        raise proposed_export(name, export[0])
    return replace(text_table(name, titles, columns, rows), export=export)


def proposed_export(name: str, export: str) -> Unsettled:
    return Unsettled(f"{name} looks like the export of a quiz.", format=export)


def _characters(name: str, title: str, runs: list[Column], rows: np.ndarray) -> Columns:
    """Splits the raw strings, because a space at the start is a blank answer and no padding."""
    strings = pa.concat_arrays([pa.array([], pa.string()), *(run.texts() for run in runs)])
    lengths = pc.utf8_length(strings).to_numpy()
    usual = int(np.bincount(lengths[lengths > 0], minlength=1).argmax())
    require_within(name, usual, "columns")
    require_within(name, usual * len(strings), "cells")
    rounded = np.array(pc.match_substring_regex(strings, r"^[0-9][.,][0-9]*[eE]\+[0-9]+$"), bool)
    # One character, such as a mark of absence, stands for the whole paper.
    whole = np.array(pc.match_substring_regex(strings, r"^[^0-9A-Za-z]?$"), bool)
    if (odd := rounded | ((lengths != usual) & ~whole)).any():
        at = odd.argmax()
        cause = (
            "a spreadsheet has rounded the answers to a number. Export them as text."
            if rounded[at]
            else f"column {title} has {lengths[at]} characters where other rows have {usual}, so it is "
            "unclear which answer is which. Write a space for each blank."
        )
        raise InputError(f"{name}, row {rows[at]}: {cause}")
    parts = (pc.utf8_slice_codeunits(strings, place, place + 1) for place in range(usual))
    return [[Column.of(pc.if_else(whole, strings, part))] for part in parts]


# Each of these returns the titles to give to the columns of marks, and to the other columns that are kept.
def _moodle(titles: Sequence[str], columns: Columns) -> tuple[dict[int, str], dict[int, str]]:
    """The report "Grades" has a column `Q. 1 /2.00` for each question, after the attempt's total."""
    items = {
        at: f"Q{found[1]}" for at, title in enumerate(titles) if (found := _MOODLE_ITEM.fullmatch(title))
    }
    return items, dict(enumerate(titles[: max(min(items, default=0) - 1, 0)]))


def _google_forms(titles: Sequence[str], columns: Columns) -> tuple[dict[int, str], dict[int, str]]:
    """Each question has three columns: `Title`, `Title [Score]` with marks like `1.00 / 2`, and feedback."""
    items, others = {}, dict(enumerate(titles))
    repeats: Counter[str] = Counter()
    for at, title in enumerate(titles):
        if at and title.endswith("]") and (part := _GOOGLE_PART.fullmatch(title)):
            del others[at]
            marks = [
                _GOOGLE_SCORE.fullmatch(text) for run in columns[at] for text in run.values[:50].to_pylist()
            ]
            # A question that is worth nothing, such as the student's id, describes the student.
            if part[1] == titles[at - 1] and any(mark and mark[2].strip("0.,") for mark in marks):
                others.pop(at - 1, None)
                repeats[part[1]] += 1
                items[at] = part[1] + (f" ({repeats[part[1]]})" if repeats[part[1]] > 1 else "")
    return items, others


def _canvas(titles: Sequence[str], columns: Columns) -> tuple[dict[int, str], dict[int, str]]:
    """In "Student Analysis" a column `123: text` is followed by its marks, headed by the maximum."""
    items = {
        at: found[1]
        for at, title in enumerate(titles)
        if at and (found := _CANVAS_ITEM.fullmatch(titles[at - 1])) and re.fullmatch(r"[0-9.]+", title)
    }
    graded = {at: item_id for at, item_id in items.items() if titles[at].strip("0.")}
    return graded, dict(enumerate(titles[: max(min(items, default=0) - 1, 0)]))


_EXPORTS: dict[str | None, Callable[[Sequence[str], Columns], tuple[dict[int, str], dict[int, str]]]] = {
    "moodle": _moodle,
    "google-forms": _google_forms,
    "canvas": _canvas,
}


def _google_mark(cell: str) -> str:
    """A question that is still to be graded keeps its `-- / 1`, which then stops the marking."""
    found = _GOOGLE_SCORE.fullmatch(cell)
    return found[1] if found and found[1] != "--" else cell


def _moodle_marks(table: Table, items: list[str]) -> Table:
    """Moodle writes `-` for an unanswered question and gives it 0. An empty attempt has no marks."""
    marks = {title: table.columns[title].rewritten(lambda _: "", "^-$") for title in items}
    sat = np.any([column.filled() for column in marks.values()], axis=0)
    for title, column in marks.items():
        skipped = sat & ~column.filled() & table.columns[title].filled()
        marks[title] = Column.of(pc.if_else(skipped, "0", column.texts()))
    return replace(table, columns=table.columns | marks)
