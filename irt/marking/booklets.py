"""Which items each student was shown, which decides whether a blank needs explaining."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt.errors import InputError
from irt.files.answers import Answers
from irt.files.limits import require_within
from irt.files.reading import Reading
from irt.files.text import listing
from irt.marking.item_table import Entry
from irt.marking.sittings import Delivery

# Fewer students may well all have skipped an item, so their blanks do not outline a booklet.
MIN_STUDENTS = 5
# A late student may answer an item or two that all the earlier ones skipped, but no more.
_MAX_NEW_ITEMS = 2


class Paper(NamedTuple):
    """What the columns of a file hold for one grade and form."""

    entries: tuple[Entry | None, ...]
    declared: tuple[Entry, ...] | None = None
    """The booklet's items, where they are stated and need not be inferred."""


# Given the answers, the grade, the form, and whether anyone answered in each column.
PaperFinder = Callable[[Answers, str, str, np.ndarray], Paper]


@dataclass(frozen=True, eq=False)
class Batch:
    """The students of one booklet in one file."""

    delivery: Delivery
    roll: pd.DataFrame
    paper: Paper
    codes: np.ndarray
    answered: tuple[Entry, ...]
    """The items that someone in it responded to."""
    present: int
    """How many responded to anything."""
    booklet: tuple[Entry, ...] = ()
    """The items that they were shown."""

    @property
    def answers(self) -> Answers:
        return self.delivery.answers

    def where(self, student: int = 0, column: int | None = None) -> str:
        return self.answers.where(self.roll["sitting"].iloc[student], column)


def find_batches(
    roll: pd.DataFrame,
    deliveries: Sequence[Delivery],
    find_paper: PaperFinder,
    rules: Reading,
    settled: float,
) -> list[Batch]:
    """The batches of one grade. Files that arrived after `settled` cannot change earlier booklets."""
    batches = []
    for form, of_form in roll.groupby("form"):
        own = [
            _batch(deliveries[place], rows, find_paper, form, rules)
            for place, rows in of_form.groupby("place")
        ]
        batches += _with_booklets(own, rules, settled)
        require_within("The wave", len(batches), "tests and booklets")
    return batches


def _batch(
    delivery: Delivery, roll: pd.DataFrame, find_paper: PaperFinder, form: str, rules: Reading
) -> Batch:
    answers = delivery.answers
    codes = answers.codes[roll["sitting"].to_numpy()]
    shown = [rules.codes.meaning(answer) not in ("blank", "not_presented") for answer in answers.vocabulary]
    responded = np.array(shown)[codes]
    in_use = responded.any(axis=0)
    paper = find_paper(answers, roll["grade"].iloc[0], form, in_use)
    answered = tuple(entry for entry, used in zip(paper.entries, in_use, strict=True) if entry and used)
    return Batch(delivery, roll, paper, codes, answered, int(responded.any(axis=1).sum()))


def _with_booklets(batches: list[Batch], rules: Reading, settled: float) -> list[Batch]:
    """An item is in a booklet if anyone with that form answered it, up to the batch's own arrival."""
    turns: dict[float, list[Batch]] = {}
    for batch in batches:
        turns.setdefault(max(batch.delivery.arrival, settled), []).append(batch)
    known: dict[Entry, None] = {}
    present, finished = 0, []
    for turn in sorted(turns):
        for batch in turns[turn]:
            if present >= MIN_STUDENTS and rules.blank == "omitted" and batch.paper.declared is None:
                _require_same_paper(batch, known)
        for batch in turns[turn]:
            known |= dict.fromkeys(batch.answered)
            present += batch.present
        finished += [replace(batch, booklet=_booklet(batch, known, present, rules)) for batch in turns[turn]]
    return finished


def _booklet(batch: Batch, known: dict[Entry, None], present: int, rules: Reading) -> tuple[Entry, ...]:
    if batch.paper.declared is not None:
        return batch.paper.declared
    headed = [entry for entry in batch.paper.entries if entry]
    unanswered = [entry.item_id for entry in headed if entry.measures and entry not in known]
    if unanswered and batch.present and present < MIN_STUDENTS and rules.blank != "not-presented":
        blank = np.array([rules.codes.meaning(answer) == "blank" for answer in batch.answers.vocabulary])
        columns = [place for place, entry in enumerate(batch.paper.entries) if entry and entry not in known]
        if blank[batch.codes[:, columns]].any():
            raise InputError(
                f"{batch.where()}: nobody with this grade and form answered {listing(unanswered)}, and with "
                f"only {present} of them that could mean skipped or never shown. List the booklet in "
                "forms.csv, fill in a code from `codes:`, or set `blank: not-presented`."
            )
    # A long file often has no row for a skipped item, whereas a wide one has a column for it.
    return tuple(known) if batch.answers.long else tuple(entry for entry in headed if entry in known)


def _require_same_paper(batch: Batch, known: dict[Entry, None]) -> None:
    new = [entry.item_id for entry in batch.answered if entry not in known]
    offered = known if batch.answers.long else known.keys() & batch.paper.entries
    if len(new) > _MAX_NEW_ITEMS and set(offered) - set(batch.answered):
        raise InputError(
            f"{batch.where()}: these late students answered {listing(new)}, which their classmates did not "
            "sit, and their blanks would count as wrong. Check their grade, or give their paper a `form`."
        )
