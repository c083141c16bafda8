"""Checks how each batch, which is one booklet in one file, was filled in."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from data_checks.gates import counted, first_places, placed
from data_checks.limits import DataLimits
from data_checks.students import FEW_ANSWERS
from irt.files.text import RIGHT, WRONG, listing
from irt.gates import Gate, Scope, at_most
from irt.marking.coding import miscoded_sheets
from irt.marking.group import LEFT_BLANK, NOT_PRESENTED, Group
from irt.marking.shifts import shifted_sheets

# Fewer students may have left most of a paper blank, or missed every key, for honest reasons.
_MIN_STUDENTS = 10
# A count that should be this large is zero by chance about once in e^20 times.
_SURELY_SOME = 20
# Booklets show in a sample of the students, and comparing all pairs of items is costly.
_CELLS_COMPARED = 1 << 20


class BatchCells(NamedTuple):
    scope: Scope
    """Its `part` names the form, if there is one."""
    students: np.ndarray
    """The rows of those who answered anything."""
    items: np.ndarray
    """The indices of its items, in the file's order."""


def batches_of(group: Group) -> list[BatchCells]:
    present = group.students["answered"].to_numpy() > 0
    members = group.students.groupby("batch").indices
    labels = group.students[["file", "form"]].iloc[[rows[0] for rows in members.values()]]
    return [
        BatchCells(
            Scope(grade=group.grade, file=str(file), part=form and f"form {form}"),
            rows[present[rows]],
            group.batches[batch],
        )
        for (batch, rows), (file, form) in zip(members.items(), labels.to_numpy(), strict=True)
        if present[rows].any()
    ]


def batch_gates(group: Group, batches: list[BatchCells], limits: DataLimits) -> Iterator[Gate]:
    spellings = group.spellings
    item_ids = np.array([item.item_id for item in group.items], object)
    tallies = [_tally(group.outcomes.T.take(batch.students, axis=1)) for batch in batches]
    booklets: dict[str, set[int]] = {}
    for batch in batches:
        booklets.setdefault(batch.scope.part, set()).update(batch.items.tolist())
    everyone, file_rows = sum(tallies), group.students["row"].to_numpy()
    miscoded, shifts = miscoded_sheets(group), shifted_sheets(group)
    for (scope, students, items), tally in zip(batches, tallies, strict=True):
        lacking = item_ids[sorted(booklets[scope.part] - set(items.tolist()))]
        gates = [
            *_cell_gates(group, students, item_ids, tally, everyone - tally, limits),
            *_coding_gates(group, students, spellings),
            *_sheet_gates(miscoded[students], shifts[students], file_rows[students]),
            at_most("lacking_columns", len(lacking), 0, f"lacks {listing(lacking)}", "warn"),
        ]
        yield from placed(gates, scope)


def _cell_gates(
    group: Group, students: np.ndarray, ids: np.ndarray, own: np.ndarray, rest: np.ndarray, limits: DataLimits
) -> Iterator[Gate]:
    """`own` and `rest` are the tallies of this batch and of the group's other batches."""
    shown, blank, some_points, more_points = own
    others_shown, others_blank, others_some, others_more = rest
    if len(students) >= _MIN_STUDENTS:
        rate = blank.sum() / shown.sum()
        detail = f"{rate:.0%} of the cells are blanks that count as wrong"
        yield at_most("blank_rate", rate, limits.max_blank_rate, detail)
    expected = shown * (others_shown - others_blank) / np.maximum(others_shown, 1)
    empty = ids[(blank == shown) & (expected >= _MIN_STUDENTS) & group.counted]
    detail = f"nobody answered {listing(empty)}, unlike in the other files, and the blanks count as wrong"
    yield at_most("blank_columns", len(empty), 0, detail).about(item=", ".join(empty))
    apart = _never_together(group, students, shown, blank)
    pair = " and ".join(ids[apart[:1].ravel()])
    detail = f"students answer one of {pair} but not both, and the other counts as wrong"
    yield at_most("hidden_booklets", len(apart), 0, detail).about(item=pair)
    stepped = np.array([item.categories > 2 for item in group.items], bool)
    higher = (some_points * others_more / np.maximum(others_some, 1))[stepped].sum()
    detail = "it has only the two lowest scores of items on which the other files go higher"
    yield at_most(
        "score_range", len(students) * (higher >= 3 * _SURELY_SOME and not more_points.any()), 0, detail
    )


def _sheet_gates(miscoded: np.ndarray, shifts: np.ndarray, file_rows: np.ndarray) -> Iterator[Gate]:
    def first(sheets: np.ndarray) -> str:
        return f"first in row {listing(np.sort(file_rows[sheets])[:3], separator=', row ')}"

    count = counted(miscoded.sum(), "sheet is", "sheets are")
    yield at_most(
        "sheet_coding", miscoded.sum(), 0, f"{count} coded otherwise than the keys, {first(miscoded)}"
    )
    shifted = shifts != 0
    count = counted(shifted.sum(), "sheet numbers its", "sheets number their")
    size = " or ".join(f"{abs(by)} {'lower' if by < 0 else 'higher'}" for by in np.unique(shifts[shifted]))
    yield at_most(
        "shifted_coding", shifted.sum(), 0, f"{count} options {size} than the keys do, {first(shifted)}"
    )


def _tally(outcomes: np.ndarray) -> np.ndarray:
    """[kind, item]: the cells that were shown, left blank, above the lowest score, and above the next.

    `outcomes` is [item, student].
    """
    kinds = (outcomes != NOT_PRESENTED, outcomes == LEFT_BLANK, outcomes > 0, outcomes > 1)
    return np.stack([kind.sum(axis=1, dtype=np.int32) for kind in kinds]).astype(float)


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


def _coding_gates(group: Group, students: np.ndarray, spellings: np.ndarray) -> Iterator[Gate]:
    """Compares multiple-choice answers with their keys, since a file may have letters for digits."""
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
    alphabet |= {WRONG, "X"} if RIGHT in alphabet else set()
    odd = written - alphabet - {option for entry in entries.values() for option in entry.options}
    # One student may well mark B all the way down, but then writes nothing that is not some item's key.
    if answered.sum() >= FEW_ANSWERS and (odd or len(students) >= _MIN_STUDENTS):
        share = sum(not key & written for key in keys) / len(keys)
        yield at_most(
            "answer_coding", share, 0.5, f"the keys of {share:.0%} of the items appear nowhere in it"
        )
    if len(keys) >= FEW_ANSWERS and not odd:
        yield at_most("odd_answers", 0, 0)
    elif len(keys) >= FEW_ANSWERS:
        # A longer text may be an id or a name that has slipped into an answer's cell.
        codes = sorted(answer for answer in odd if len(answer) <= 1 + answer.isascii())
        others = [counted(len(odd) - len(codes), "other text", "other texts")] * (len(odd) > len(codes))
        is_odd = np.array([spelling in odd for spelling in spellings], bool)[group.given[cells]] & answered
        first = first_places(group.students.iloc[students[is_odd.any(axis=1)]])
        detail = f"no key is {listing([*codes, *others])}, first {first}"
        yield at_most("odd_answers", len(odd), 0, detail, "warn")
