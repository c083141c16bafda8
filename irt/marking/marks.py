"""From raw answers to categories, by the item table and the rules."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt.errors import InputError
from irt.files.limits import require_within
from irt.files.reading import Reading
from irt.files.text import SPREADSHEET_ERROR, canonical, listing, points, spell_scores
from irt.labels import natural_key
from irt.marking.booklets import Batch
from irt.marking.group import (
    LEFT_BLANK,
    NO_ANSWERS,
    NOT_PRESENTED,
    NOT_REACHED,
    OMITTED,
    SCORED,
    TOO_FEW_ANSWERS,
    Group,
)
from irt.marking.item_table import Entry

_NOT_ALLOWED = -5
# Fewer copies of a letter or a number may be honest wrong answers.
_REPEATS_OF_A_MARK = 5
_CODED = {"omitted": OMITTED, "not_reached": NOT_REACHED, "not_presented": NOT_PRESENTED}
# The vocabulary of a group starts with two empty texts: no such cell, and an empty cell.
_NO_CELL, _EMPTY_CELL = 0, 1


class _Sheets(NamedTuple):
    """The batches of a group as one matrix, in order of student id."""

    batches: Sequence[Batch]
    students: pd.DataFrame
    entries: list[Entry]
    vocabulary: tuple[str, ...]
    given: np.ndarray

    def where(self, student: int, item: int) -> str:
        batch = self.batches[self.students["batch"].iloc[student]]
        headed = batch.paper.entries
        column = headed.index(self.entries[item]) if self.entries[item] in headed else None
        return batch.answers.where(self.students["sitting"].iloc[student], column)

    def first(self, cells: np.ndarray) -> tuple[int, int]:
        """The one of `cells` that comes first in the files, where a user would look for it."""
        student = self.students[cells.any(axis=1)].sort_values(["file", "row"]).index[0]
        return student, int(cells[student].argmax())


def mark(batches: Sequence[Batch], rules: Reading) -> Group:
    sheets = _lay_out(batches)
    outcomes = np.empty(sheets.given.shape, np.int8, order="F")
    for item, entry in enumerate(sheets.entries):
        outcomes[:, item] = _mark_item(sheets.given[:, item], sheets.vocabulary, entry, rules)
    if (outcomes == _NOT_ALLOWED).any():
        raise _not_allowed(sheets, outcomes == _NOT_ALLOWED)
    students = _with_status(sheets, outcomes, rules)
    _require_no_marks_of_absence(sheets, outcomes)
    if rules.blank is None:
        ragged = (outcomes == LEFT_BLANK) & (students["answered"].to_numpy() > 0)[:, None]
        if ragged.any():
            raise _ragged(sheets, ragged)
    place = {entry: item for item, entry in enumerate(sheets.entries)}
    left_out = {entry for batch in batches for entry in batch.answered if not entry.measures}
    subject, wave, grade = batches[0].roll[["subject", "wave", "grade"]].iloc[0]
    return Group(
        subject,
        wave,
        grade,
        students=students.drop(columns=["sitting", "stacked"]),
        attributes=_attributes(batches).iloc[students["stacked"]].reset_index(drop=True),
        entries=tuple(sheets.entries),
        items=tuple(entry.spec(rules) for entry in sheets.entries),
        outcomes=outcomes,
        given=sheets.given,
        vocabulary=sheets.vocabulary,
        batches=tuple(np.array([place[e] for e in batch.booklet if e in place], int) for batch in batches),
        left_out=tuple(sorted(left_out, key=lambda entry: natural_key(entry.item_id))),
        not_reached_is_wrong=rules.not_reached == "wrong",
    )


def _lay_out(batches: Sequence[Batch]) -> _Sheets:
    roll = pd.concat([batch.roll for batch in batches], ignore_index=True)
    roll["batch"] = np.repeat(np.arange(len(batches)), [len(batch.roll) for batch in batches])
    kept = ["student_id", "form", "file", "row", "delivery", "arrival", "batch", "sitting"]
    students = roll[kept].sort_values("student_id").reset_index(names="stacked")
    presented = {entry for batch in batches for entry in batch.booklet if entry.measures}
    entries = sorted(presented, key=lambda entry: natural_key(entry.item_id))
    place = {entry: item for item, entry in enumerate(entries)}
    words = sorted({answer for batch in batches for answer in batch.answers.vocabulary})
    require_within("The wave", len(words), "different answers")
    require_within("A grade, as students by items,", len(students) * len(entries), "cells")
    code_of = {answer: code for code, answer in enumerate(words, _EMPTY_CELL)}
    given = np.full((len(students), len(entries)), _NO_CELL, np.min_scalar_type(len(words)))
    destinations = np.argsort(students["stacked"].to_numpy())
    start = 0
    for batch in batches:
        rows = destinations[start : start + len(batch.roll)]
        start += len(rows)
        block = np.full((len(rows), len(entries)), _NO_CELL, given.dtype)
        shown = {entry for entry in batch.booklet if entry.measures}
        block[:, [place[entry] for entry in shown]] = _EMPTY_CELL
        columns = {column: place[entry] for column, entry in enumerate(batch.paper.entries) if entry in shown}
        lookup = np.array([code_of[answer] for answer in batch.answers.vocabulary], given.dtype)
        block[:, list(columns.values())] = lookup[batch.codes][:, list(columns)]
        given[rows] = block
    return _Sheets(batches, students, entries, ("", *words), np.asfortranarray(given))


def _mark_item(given: np.ndarray, vocabulary: Sequence[str], entry: Entry, rules: Reading) -> np.ndarray:
    lookup = np.full(len(vocabulary), NOT_PRESENTED, np.int8)
    for code in np.flatnonzero(np.bincount(given)).tolist():
        if code != _NO_CELL:
            lookup[code] = _outcome(vocabulary[code], entry, rules)
    return lookup[given]


def _outcome(raw: str, entry: Entry, rules: Reading) -> int:
    """The item table comes before the codes: 9 may mean omitted and still be an essay's score."""
    answer = canonical(raw)
    scores = entry.scores or (0.0, 1.0)
    if answer in entry.key:
        return 1
    if entry.key and answer in entry.options:
        return 0
    meaning = rules.codes.meaning(raw)
    if not entry.key and (entry.scores or meaning is None) and (score := points(answer)) in scores:
        return scores.index(score)
    if meaning == "blank":
        return NOT_PRESENTED if rules.blank == "not-presented" else LEFT_BLANK
    if meaning:
        return _CODED[meaning]
    any_answer = entry.key and not entry.options and not re.fullmatch(SPREADSHEET_ERROR, answer)
    return 0 if any_answer else _NOT_ALLOWED


def _with_status(sheets: _Sheets, outcomes: np.ndarray, rules: Reading) -> pd.DataFrame:
    counted = np.array([entry.role != "field-test" for entry in sheets.entries], bool)
    answered = (outcomes[:, counted] >= 0).sum(axis=1)
    statuses = pd.Index([NO_ANSWERS, TOO_FEW_ANSWERS, SCORED])
    return sheets.students.assign(
        answered=answered,
        status=statuses.take((answered > 0).astype(int) + (answered >= rules.min_answers)),
        calibrated=answered >= max(rules.min_answers, rules.min_answers_to_calibrate),
    )


def _require_no_marks_of_absence(sheets: _Sheets, outcomes: np.ndarray) -> None:
    """Against a key any text is a wrong answer, so a sheet of `ABS` or `-` would earn the lowest score."""
    offered = {answer for entry in sheets.entries for answer in (*entry.key, *entry.options)}
    spellings = np.array([canonical(raw) for raw in sheets.vocabulary], object)
    keyed = np.array([bool(entry.key) for entry in sheets.entries], bool)
    all_wrong = (outcomes.max(axis=1, initial=NOT_PRESENTED) == 0) & keyed.any()
    for student in np.flatnonzero(all_wrong).tolist():
        answered = keyed & (outcomes[student] == 0)
        written = set(spellings[sheets.given[student, answered]])
        if len(written) != 1 or written & offered:
            continue
        text = written.pop()
        if answered.sum() >= _REPEATS_OF_A_MARK or not (
            points(text) is not None or re.fullmatch("[A-Z]", text)
        ):
            raise InputError(
                f"{sheets.where(student, int(answered.argmax()))}: this sheet holds nothing but "
                f"{text[:20]!r}, which is no item's key. If it marks an absence, declare it under `codes:` "
                "as not_presented or omitted. If it is an answer, list the item's `options` in the item "
                "table."
            )


def _attributes(batches: Sequence[Batch]) -> pd.DataFrame:
    frames = [batch.answers.attributes.iloc[batch.roll["sitting"].to_numpy()] for batch in batches]
    return pd.concat(frames, ignore_index=True).fillna("")


def _not_allowed(sheets: _Sheets, cells: np.ndarray) -> InputError:
    student, item = sheets.first(cells)
    entry, answer = sheets.entries[item], sheets.vocabulary[sheets.given[student, item]]
    if re.fullmatch(SPREADSHEET_ERROR, answer):
        return InputError(
            f"{sheets.where(student, item)}: item {entry.item_id} holds the spreadsheet error {answer}. "
            "Mend it."
        )
    if entry.key:
        cause = (
            f"which is not among its options ({' '.join(entry.options)}). Correct it or add it to `options`"
        )
    elif entry.scores:
        cause = (
            f"which is not among its scores ({spell_scores(entry.scores)}). Correct it or add it to `scores`"
        )
    else:
        cause = (
            "but an item with neither `key` nor `scores` takes only 0 and 1. "
            "Give it a `key` if these are options, or `scores` if they are points,"
        )
    others = [sheets.entries[other].item_id for other in np.flatnonzero(cells.any(axis=0)) if other != item]
    return InputError(
        f"{sheets.where(student, item)}: item {entry.item_id} has the value {answer[:20]!r}, {cause} in the "
        "item table. If it stands for no answer, declare it under `codes:` as omitted, not_reached or "
        f"not_presented.{f' Also affected: {listing(others)}.' if others else ''}"
    )


def _ragged(sheets: _Sheets, cells: np.ndarray) -> InputError:
    student, item = sheets.first(cells)
    return InputError(
        f"{sheets.where(student, item)}: item {sheets.entries[item].item_id} is blank, although others with "
        f"the same grade and form answered it ({cells.sum():,} such blanks). Say what they mean in "
        "programme.yaml: `blank: omitted` counts them as wrong, `blank: not-presented` leaves them out. "
        "If students sat different booklets, name the column that says which with `columns: {form: NAME}`."
    )
