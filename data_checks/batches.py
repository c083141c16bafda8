"""Reduces each batch, which is one booklet in one file, to a row that says how it was filled in."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from data_checks.summaries import FEW_ANSWERS, Row
from irt.files.text import canonical, listing
from irt.marking.coding import miscoded_sheets
from irt.marking.group import LEFT_BLANK, NOT_PRESENTED, Group
from irt.marking.shifts import shifted_sheets

# Fewer students may have left most of a paper blank, or missed every key, for honest reasons.
_MIN_STUDENTS = 10
# A count that should be this large is zero by chance about once in e^20 times.
_SURELY_SOME = 20
# Booklets show in a sample of the students, and comparing all pairs of items is costly.
_CELLS_COMPARED = 1 << 20


class Batch(NamedTuple):
    about: str
    form: str
    students: np.ndarray
    """The rows of those who answered anything."""
    items: np.ndarray
    """In the file's order."""


def batches_of(group: Group) -> list[Batch]:
    present = group.students["answered"].to_numpy() > 0
    members = group.students.groupby("batch").indices
    labels = group.students[["file", "form"]].iloc[[rows[0] for rows in members.values()]]
    return [
        Batch(
            f"grade {group.grade}, file {file}" + (f", form {form}" if form else ""),
            form,
            rows[present[rows]],
            group.batches[batch],
        )
        for (batch, rows), (file, form) in zip(members.items(), labels.to_numpy(), strict=True)
        if present[rows].any()
    ]


def batch_rows(group: Group, batches: list[Batch]) -> Iterator[Row]:
    spellings = np.array([canonical(raw) for raw in group.vocabulary], object)
    item_ids = np.array([item.item_id for item in group.items], object)
    stepped = np.array([item.categories > 2 for item in group.items], bool)
    tallies = [_tally(group.outcomes[batch.students]) for batch in batches]
    booklets: dict[str, set[int]] = {}
    for batch in batches:
        booklets.setdefault(batch.form, set()).update(batch.items.tolist())
    everyone = sum(tallies)
    miscoded, file_rows = miscoded_sheets(group), group.students["row"].to_numpy()
    shifts = shifted_sheets(group)
    for batch, tally in zip(batches, tallies, strict=True):
        shown, blank, some_points, more_points = tally
        others_shown, others_blank, others_some, others_more = everyone - tally
        expected = shown * (others_shown - others_blank) / np.maximum(others_shown, 1)
        empty = (blank == shown) & (expected >= _MIN_STUDENTS) & group.counted
        higher = (some_points * others_more / np.maximum(others_some, 1))[stepped].sum()
        lacking = sorted(booklets[batch.form] - set(batch.items.tolist()))
        apart = _never_together(group, batch.students, shown, blank)
        miscoded_rows = np.sort(file_rows[batch.students[miscoded[batch.students]]])
        yield {
            "about": batch.about,
            "large": len(batch.students) >= _MIN_STUDENTS,
            "blank_rate": blank.sum() / shown.sum(),
            "blank_columns": int(empty.sum()),
            "empty": listing(item_ids[empty]),
            "hidden_booklets": len(apart),
            "apart": " and ".join(item_ids[apart[0]]) if len(apart) else "",
            "lacking_columns": len(lacking),
            "lacking": listing(item_ids[lacking]),
            "score_range": bool(higher >= 3 * _SURELY_SOME and not more_points.any()),
            "sheet_coding": len(miscoded_rows),
            "miscoded": listing(miscoded_rows[:3], separator=", row "),
            **_shifted(shifts[batch.students], file_rows[batch.students]),
            **_coding(group, batch.students, spellings),
        }


def _shifted(shifts: np.ndarray, file_rows: np.ndarray) -> Row:
    rows = np.sort(file_rows[shifts != 0])
    return {
        "shifted_coding": len(rows),
        "shifted": listing(rows[:3], separator=", row "),
        "shift": " or ".join(
            f"{abs(shift)} {'lower' if shift < 0 else 'higher'}" for shift in np.unique(shifts[shifts != 0])
        ),
    }


def _tally(outcomes: np.ndarray) -> np.ndarray:
    """[kind, item]: the cells that were shown, left blank, above the lowest score, and above the next."""
    kinds = (outcomes != NOT_PRESENTED, outcomes == LEFT_BLANK, outcomes > 0, outcomes > 1)
    return np.stack([kind.sum(axis=0, dtype=np.int32) for kind in kinds]).astype(float)


def _never_together(group: Group, students: np.ndarray, shown: np.ndarray, blank: np.ndarray) -> np.ndarray:
    """[pair, 2]: items that many answer but next to nobody answers both of, as in two booklets."""
    items = np.flatnonzero((blank >= 0.2 * shown) & (shown - blank >= _SURELY_SOME) & group.counted)
    step = max(1, len(students) * len(items) // _CELLS_COMPARED)
    outcomes = group.outcomes[np.ix_(students[:: step | 1], items)]
    answered, offered = (np.asarray(kind, np.float32) for kind in (outcomes >= 0, outcomes != NOT_PRESENTED))
    rates = answered.sum(axis=0) / np.maximum(offered.sum(axis=0), 1)
    expected = (offered.T @ offered) * np.outer(rates, rates)
    apart = (expected >= _SURELY_SOME) & (answered.T @ answered <= expected / _SURELY_SOME)
    return items[np.argwhere(np.triu(apart, 1))]


def _coding(group: Group, students: np.ndarray, spellings: np.ndarray) -> Row:
    """How multiple-choice answers compare with their keys: a file may have letters for digits."""
    entries = {
        item: entry for item, entry in enumerate(group.entries) if entry.key and max(map(len, entry.key)) == 1
    }
    cells = np.ix_(students, np.array(list(entries), int))
    answered = group.outcomes[cells] >= 0
    used = np.zeros(len(spellings), bool)
    used[group.given[cells][answered]] = True
    written = set(spellings[used])
    keys = [
        set(entry.key) for entry, any_ in zip(entries.values(), answered.any(axis=0), strict=True) if any_
    ]
    alphabet = set().union(*keys)
    odd = written - alphabet - {option for entry in entries.values() for option in entry.options}
    return {
        # One student may well mark B all the way down, but then writes nothing that is not some item's key.
        "has_choices": bool(answered.sum() >= FEW_ANSWERS and (odd or len(students) >= _MIN_STUDENTS)),
        "answer_coding": sum(not key & written for key in keys) / max(len(keys), 1),
        "many_choices": len(keys) >= FEW_ANSWERS,
        "odd_answers": len(odd),
        "odd": listing(sorted(answer[:10] for answer in odd)),
    }
