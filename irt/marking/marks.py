"""From raw answers to categories, by the item table and the rules."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from irt.errors import InputError
from irt.files.layout import DESCRIBING
from irt.files.limits import require_within
from irt.files.reading import Reading
from irt.files.text import (
    RIGHT,
    SPREADSHEET_ERROR,
    WRONG,
    canonical,
    keyword,
    listing,
    points,
    spell_scores,
    spelling,
)
from irt.labels import natural_key
from irt.marking.booklets import Booklet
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
from irt.marking.misreads import Fault, misreads
from irt.patterns import looked_up

_NOT_ALLOWED = -5
# A sheet with fewer copies of one letter or number may hold honest wrong answers.
_REPEATS_OF_A_MARK = 5
_CODED = {"omitted": OMITTED, "not_reached": NOT_REACHED, "not_presented": NOT_PRESENTED}
# The vocabulary of a group starts with two empty texts: no such cell, and an empty cell.
_NO_CELL, _EMPTY_CELL = 0, 1
_ABOUT_STUDENTS = ["student_id", "form", "file", "row", "delivery", "arrival", "batch", "sitting"]


def mark(booklets: Sequence[Booklet], rules: Reading, warnings: list[str] | None = None) -> Group:
    """Marks the booklets of one grade. An answer that the item table does not explain is an InputError.

    So is a likely misread, unless there is a list of `warnings` to add it to.
    """
    roll = pd.concat([booklet.roll for booklet in booklets], ignore_index=True)
    roll["batch"] = np.repeat(np.arange(len(booklets)), [len(booklet.roll) for booklet in booklets])
    order = roll["student_id"].argsort().to_numpy()
    presented = {entry for booklet in booklets for entry in booklet.shown if entry.measures}
    place = {entry: item for item, entry in enumerate(_by_id(presented))}
    vocabulary, given = _stacked(booklets, place)
    given = given.T.take(order, axis=1).T  # Each item's answers stay together in memory.
    outcomes = np.empty(given.shape, np.int8, order="F")
    exact = np.array([booklet.answers.exact for booklet in booklets])[roll["batch"].to_numpy()[order]]
    older = np.flatnonzero(~exact)
    for entry, item in place.items():
        outcomes[:, item] = _mark_item(given[:, item], vocabulary, entry, rules, spelling)
        if len(older) and entry.key:
            former = replace(entry, key=entry.former[0], options=entry.former[1])
            outcomes[older, item] = _mark_item(given[older, item], vocabulary, former, rules, canonical)
    answered = (
        (outcomes[:, [entry.role != "field-test" for entry in place]] >= 0)
        .sum(axis=1, dtype=np.int32)
        .astype(int)
    )
    statuses = pd.Index([NO_ANSWERS, TOO_FEW_ANSWERS, SCORED])
    about = _about(booklets).take(order).reset_index(drop=True)
    personal = about.columns.intersection(
        ["name"] if "weight" in map(keyword, rules.attributes) else ["name", "weight"]
    )
    subject, wave, grade = roll[["subject", "wave", "grade"]].iloc[0]
    group = Group(
        subject,
        wave,
        grade,
        students=roll[_ABOUT_STUDENTS]
        .take(order)
        .reset_index(drop=True)
        .assign(
            answered=answered,
            status=statuses.take((answered > 0).astype(int) + (answered >= rules.min_answers)),
            calibrated=answered >= max(rules.min_answers, rules.min_answers_to_calibrate),
        ),
        attributes=about.drop(columns=personal),
        personal=about[personal],
        entries=tuple(place),
        items=tuple(entry.spec(rules) for entry in place),
        outcomes=outcomes,
        given=given,
        vocabulary=vocabulary,
        batches=tuple(np.array([place[e] for e in own.shown if e in place], int) for own in booklets),
        left_out=_by_id({entry for booklet in booklets for entry in booklet.answered if not entry.measures}),
        not_reached_is_wrong=rules.not_reached == "wrong",
    )
    faults = [*_not_allowed(group), *_mark_of_absence(group), *_unexplained_blank(group, rules)]
    doubts = list(misreads(group, exact, rules))

    def located(fault: Fault) -> str:
        batch, sitting = group.students[["batch", "sitting"]].iloc[fault.student]
        headed, entry = booklets[batch].entries, group.entries[fault.item]
        column = headed.index(entry) if entry in headed else None
        return f"{booklets[batch].answers.where(sitting, column)}: {fault.cause}"

    if warnings is not None:
        warnings += [f"Warning: {located(doubt)}" for doubt in doubts]
    if problems := [*faults, *(doubts if warnings is None else ())]:
        raise InputError("\n".join(map(located, problems)))
    return group


def _about(booklets: Sequence[Booklet]) -> pd.DataFrame:
    """Stacks the attributes. An older delivery may have stored the role `school` as `School`."""
    if not any(len(booklet.answers.attributes.columns) for booklet in booklets):
        return pd.DataFrame(index=range(sum(len(booklet.roll) for booklet in booklets)))
    frames = [booklet.answers.attributes.take(booklet.roll["sitting"]) for booklet in booklets]
    named = [
        own.rename(columns=lambda name: keyword(name) if keyword(name) in DESCRIBING else name)
        for own in frames
    ]
    return pd.concat(named).fillna("")


def _by_id(entries: set[Entry]) -> tuple[Entry, ...]:
    return tuple(sorted(entries, key=lambda entry: natural_key(entry.item_id)))


def _stacked(booklets: Sequence[Booklet], place: dict[Entry, int]) -> tuple[tuple[str, ...], np.ndarray]:
    """Returns one vocabulary for all the booklets, and their answers as indices into it."""
    words = sorted({answer for booklet in booklets for answer in booklet.answers.vocabulary})
    ends = np.cumsum([len(booklet.roll) for booklet in booklets])
    require_within("The wave", len(words), "different answers")
    require_within("A grade, as students by items,", ends[-1] * len(place), "cells")
    code_of = {answer: code for code, answer in enumerate(words, _EMPTY_CELL)}
    given = np.full((ends[-1], len(place)), _NO_CELL, np.min_scalar_type(len(words)), order="F")
    for booklet, rows in zip(booklets, np.split(given, ends[:-1]), strict=True):
        shown = {entry for entry in booklet.shown if entry.measures}
        rows[:, [place[entry] for entry in shown]] = _EMPTY_CELL
        columns = {column: place[entry] for column, entry in enumerate(booklet.entries) if entry in shown}
        lookup = np.array([code_of[answer] for answer in booklet.answers.vocabulary], given.dtype)
        rows[:, list(columns.values())] = looked_up(lookup, booklet.codes)[:, list(columns)]
    return ("", *words), given


def _mark_item(
    given: np.ndarray, vocabulary: Sequence[str], entry: Entry, rules: Reading, spell: Callable[[str], str]
) -> np.ndarray:
    given = given.astype(np.intp)
    lookup = np.full(len(vocabulary), NOT_PRESENTED, np.int8)
    for code in np.flatnonzero(np.bincount(given)).tolist():
        if code != _NO_CELL:
            lookup[code] = _outcome(vocabulary[code], spell(vocabulary[code]), entry, rules)
    return lookup.take(given)


def _outcome(raw: str, answer: str, entry: Entry, rules: Reading) -> int:
    """The item table comes before the codes: 9 may mean omitted and still be an essay's score."""
    scores = entry.scores or (0.0, 1.0)
    if answer in entry.key:
        return 1
    if entry.key and answer in entry.options:
        return 0
    meaning = rules.codes.meaning(raw)
    if not entry.key and (entry.scores or meaning is None) and (score := points(canonical(raw))) in scores:
        return scores.index(score)
    if meaning == "blank":
        return NOT_PRESENTED if rules.blank == "not-presented" else LEFT_BLANK
    if meaning:
        return _CODED[meaning]
    any_answer = entry.key and not entry.options and not re.fullmatch(SPREADSHEET_ERROR, answer)
    return 0 if any_answer else _NOT_ALLOWED


def _first(group: Group, cells: np.ndarray) -> tuple[int, int]:
    """Returns the student and item of the cell that comes first in the files, where a user would look."""
    student = group.students[cells.any(axis=1)].sort_values(["file", "row"]).index[0]
    return student, int(cells[student].argmax())


def _mark_of_absence(group: Group) -> Iterator[Fault]:
    """Against a key any text is a wrong answer, so a sheet of `ABS` or `-` would earn the lowest score."""
    offered = {answer for entry in group.entries for answer in (*entry.key, *entry.options)}
    offered |= {WRONG, "X"} if RIGHT in offered else set()
    keyed = np.array([bool(entry.key) for entry in group.entries], bool)
    all_wrong = (group.outcomes.max(axis=1, initial=NOT_PRESENTED) == 0) & keyed.any()
    for student in np.flatnonzero(all_wrong).tolist():
        answered = keyed & (group.outcomes[student] == 0)
        written = set(group.spellings[group.given[student, answered]])
        if len(written) != 1 or written & offered:
            continue
        text = written.pop()
        could_be_option = points(text) is not None or re.fullmatch("[A-Z]", text)
        if answered.sum() >= _REPEATS_OF_A_MARK or not could_be_option:
            cause = (
                f"this sheet holds nothing but {text[:20]!r}, which is no item's key. If it marks an "
                "absence, declare it under `codes:` as not_presented or omitted. If it is an answer, list "
                "the item's `options` in the item table."
            )
            yield Fault(student, int(answered.argmax()), cause)
            return


def _not_allowed(group: Group) -> Iterator[Fault]:
    if not (cells := group.outcomes == _NOT_ALLOWED).any():
        return
    student, item = _first(group, cells)
    entry, answer = group.entries[item], group.vocabulary[group.given[student, item]]
    if re.fullmatch(SPREADSHEET_ERROR, answer):
        yield Fault(student, item, f"item {entry.item_id} holds the spreadsheet error {answer}. Mend it.")
        return
    if entry.key or entry.scores:
        field = "options" if entry.key else "scores"
        allowed = " ".join(entry.options) if entry.key else spell_scores(entry.scores)
        remedy = f"which is not among its {field} ({allowed}). Correct it or add it to `{field}`"
    else:
        remedy = (
            "but an item with neither `key` nor `scores` takes only 0 and 1. "
            "Give it a `key` if these are options, or `scores` if they are points,"
        )
    others = [group.entries[other].item_id for other in np.flatnonzero(cells.any(axis=0)) if other != item]
    cause = (
        f"item {entry.item_id} has the value {answer[:20]!r}, {remedy} in the item table. If it stands for "
        "no answer, declare it under `codes:` as omitted, not_reached or not_presented."
    )
    yield Fault(student, item, cause + (f" Also affected: {listing(others)}." if others else ""))


def _unexplained_blank(group: Group, rules: Reading) -> Iterator[Fault]:
    took_part = group.students["answered"].to_numpy()[:, None] > 0
    if (
        rules.blank
        or not (cells := group.outcomes == LEFT_BLANK).any()
        or not (cells := cells & took_part).any()
    ):
        return
    student, item = _first(group, cells)
    cause = (
        f"item {group.entries[item].item_id} is blank, although others with the same grade and form "
        f"answered it ({cells.sum():,} such blanks). Say what they mean in programme.yaml: `blank: omitted` "
        "counts them as wrong, `blank: not-presented` leaves them out. If students sat different booklets, "
        "name the column that says which with `columns: {form: NAME}`."
    )
    yield Fault(student, item, cause)
