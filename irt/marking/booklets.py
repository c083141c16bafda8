"""Which items each student was shown, which decides whether a blank needs explaining."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from irt.errors import InputError
from irt.files.answers import Answers
from irt.files.limits import require_within
from irt.files.reading import Reading
from irt.files.text import listing
from irt.labels import natural_sorted
from irt.marking.item_table import Entry
from irt.marking.sittings import Delivery
from irt.patterns import looked_up

# If fewer students sat a booklet, items that they all skipped look like items that they were never shown.
MIN_STUDENTS = 5
# A late student may answer an item or two that all the earlier ones skipped, but no more.
_MAX_NEW_ITEMS = 2

# A finder is given the answers, the grade, the form, and whether anyone answered in each column.
# It returns the item in each column, and the booklet's items if they are declared.
Finder = Callable[[Answers, str, str, np.ndarray], tuple[tuple[Entry | None, ...], tuple[Entry, ...]]]


@dataclass(frozen=True, eq=False)
class Booklet:
    """The sittings of one grade and form in one file, or on one of its sheets."""

    answers: Answers
    roll: pd.DataFrame
    codes: np.ndarray
    entries: tuple[Entry | None, ...]
    """The item in each column of `codes`."""
    answered: tuple[Entry, ...]
    present: int
    """The number of students who responded to anything."""
    shown: tuple[Entry, ...]
    declared: bool
    """Whether forms.csv lists the items shown. If not, they are inferred from the answers."""

    @property
    def where(self) -> str:
        return self.answers.where(self.roll["sitting"].min())


def find_booklets(
    roll: pd.DataFrame,
    deliveries: Sequence[Delivery],
    find: Finder,
    rules: Reading,
    settled: Mapping[str, int],
) -> dict[str, list[Booklet]]:
    """Returns each grade's booklets. A file that arrived after it was `settled` changes no earlier one."""
    forms = roll[roll["reason"] == ""].groupby(["grade", "form"])
    require_within("The wave", forms.ngroups, "tests and booklets")
    grades: dict[str, list[Booklet]] = {}
    for (grade, _), of_form in forms:
        turns: dict[float, list[Booklet]] = {}
        for (place, _), rows in of_form.groupby(["place", "file"]):
            turn = max(deliveries[place].arrival, settled.get(grade, math.inf))
            turns.setdefault(turn, []).append(_booklet(deliveries[place].answers, rows, find, rules))
        grades.setdefault(grade, []).extend(_with_items_shown([turns[turn] for turn in sorted(turns)], rules))
        require_within("The wave", len(grades[grade]), "tests and booklets")
    return {grade: grades[grade] for grade in natural_sorted(grades)}


def _booklet(answers: Answers, roll: pd.DataFrame, find: Finder, rules: Reading) -> Booklet:
    sittings = roll["sitting"].to_numpy()
    # The sittings are in order, so a booklet that has them all needs no copy of the answers.
    codes = answers.codes if len(sittings) == len(answers) else answers.codes.take(sittings, axis=0)
    shown = [rules.codes.meaning(answer) not in ("blank", "not_presented") for answer in answers.vocabulary]
    responded = looked_up(np.array(shown), codes)
    in_use, present = np.asarray(responded.any(axis=0)), int(responded.any(axis=1).sum())
    entries, declared = find(answers, roll["grade"].iloc[0], roll["form"].iloc[0], in_use)
    answered = tuple(entry for entry, used in zip(entries, in_use, strict=True) if entry and used)
    return Booklet(answers, roll, codes, entries, answered, present, declared, bool(declared))


def _with_items_shown(turns: list[list[Booklet]], rules: Reading) -> list[Booklet]:
    """An item was shown if anyone with that form answered it, in the same turn or an earlier one."""
    known: dict[Entry, None] = {}
    present, finished = 0, []
    for turn in turns:
        for booklet in turn:
            if present >= MIN_STUDENTS and rules.blank == "omitted" and not booklet.declared:
                _require_same_paper(booklet, known)
        known |= {entry: None for booklet in turn for entry in booklet.answered}
        present += sum(booklet.present for booklet in turn)
        finished += [own if own.declared else _inferred(own, known, present, rules) for own in turn]
    return finished


def _inferred(booklet: Booklet, known: dict[Entry, None], present: int, rules: Reading) -> Booklet:
    headed = [entry for entry in booklet.entries if entry]
    unanswered = [entry.item_id for entry in headed if entry.measures and entry not in known]
    if unanswered and booklet.present and present < MIN_STUDENTS and rules.blank != "not-presented":
        blank = np.array([rules.codes.meaning(answer) == "blank" for answer in booklet.answers.vocabulary])
        columns = [place for place, entry in enumerate(booklet.entries) if entry and entry not in known]
        if blank[booklet.codes[:, columns]].any():
            raise InputError(
                f"{booklet.where}: nobody with this grade and form answered {listing(unanswered)}, and with "
                f"only {present} of them that could mean skipped or never shown. List the booklet in "
                "forms.csv, fill in a code from `codes:`, or set `blank: not-presented`."
            )
    # A long file often has no row for a skipped item, whereas a wide one has a column for it.
    shown = known if booklet.answers.long else [entry for entry in headed if entry in known]
    return replace(booklet, shown=tuple(shown))


def _require_same_paper(booklet: Booklet, known: dict[Entry, None]) -> None:
    new = [entry.item_id for entry in booklet.answered if entry not in known]
    offered = known if booklet.answers.long else known.keys() & booklet.entries
    if len(new) > _MAX_NEW_ITEMS and set(offered) - set(booklet.answered):
        raise InputError(
            f"{booklet.where}: these late students answered {listing(new)}, which their classmates did not "
            "sit, and their blanks would count as wrong. Check their grade, or give their paper a `form`."
        )
