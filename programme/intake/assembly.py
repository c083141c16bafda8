"""All deliveries of one subject and wave, as marked groups."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt.errors import InputError
from irt.files.answers import Answers
from irt.files.limits import require_within
from irt.files.reading import Reading
from irt.files.text import fold, keyword, listing
from irt.labels import natural_sorted
from irt.marking.booklets import Batch, Paper, find_batches
from irt.marking.group import Group
from irt.marking.item_table import Entry
from irt.marking.marks import mark
from irt.marking.sittings import Delivery, roll_call
from programme.intake.catalogue import Catalogue
from programme.intake.shared_ids import Heading, require_ids_name_items

_SET_ASIDE = ["student_id", "grade", "file", "row", "delivery", "reason"]


class Sitting(NamedTuple):
    groups: dict[str, Group]
    set_aside: pd.DataFrame
    """The rows that count in no group, each with its reason."""


def assemble(
    deliveries: Sequence[Delivery],
    rules: Reading,
    catalogue: Catalogue,
    subject: str,
    wave: str,
    *,
    settled: Mapping[str, int] | None = None,
    earlier: Mapping[tuple[str, str], Collection[str]] | None = None,
) -> Sitting:
    """The result does not depend on the order of rows, columns or deliveries.

    `settled` is the last arrival with which each published grade was calibrated: later arrivals
    cannot change the marks of earlier students. `earlier` holds the item ids of the subject's groups in
    other waves, by wave and grade.
    """
    if not deliveries:
        return Sitting({}, pd.DataFrame(columns=_SET_ASIDE))
    roll = roll_call(deliveries, rules, subject, wave)
    counts = roll["reason"] == ""
    grades = dict(list(roll[counts].groupby("grade")))
    require_within(f"Wave {wave}", len(grades), "tests and booklets")
    papers = _Papers(catalogue, rules, subject, wave)
    batches = {
        grade: find_batches(
            grades[grade], deliveries, papers.find, rules, (settled or {}).get(grade, math.inf)
        )
        for grade in natural_sorted(grades)
    }
    if rules.shared_ids is None:
        _require_ids_name_items(wave, batches, earlier or {})
    groups = {grade: mark(own, rules) for grade, own in batches.items()}
    return Sitting(groups, roll.loc[~counts, _SET_ASIDE].reset_index(drop=True))


@dataclass(frozen=True)
class _Papers:
    catalogue: Catalogue
    rules: Reading
    subject: str
    wave: str

    def find(self, answers: Answers, grade: str, form: str, in_use: np.ndarray) -> Paper:
        slots = self.catalogue.forms.paper(self.subject, self.wave, grade, form)
        listed = {column: entry for column, slot in slots.items() if (entry := self._entry(slot.item_id))}
        entries = tuple(listed.get(fold(name)) if listed else self._entry(name) for name in answers.columns)
        ignored = {keyword(name) for name in self.rules.ignore}
        stray = [
            name
            for name, entry, used in zip(answers.columns, entries, in_use, strict=True)
            if used and entry is None and keyword(name) not in ignored
        ]
        paper = Heading(self.wave, grade, form, frozenset())
        if stray:
            cause = (
                f"forms.csv lists that paper without {listing(stray)}. Add a row for each of its columns"
                if listed
                else f"items.csv has no item {listing(stray)} for subject {self.subject}, and forms.csv does "
                "not list that paper. Add them to one of the two"
            )
            raise InputError(f"{answers.source} has answers from {paper}, but {cause}.")
        if not listed:
            return Paper(entries)
        headed = set(entries)
        lacking = [
            slots[name].column for name, entry in listed.items() if entry.measures and entry not in headed
        ]
        if lacking and not answers.long:
            raise InputError(
                f"{answers.source} lacks the columns {listing(lacking)}, which forms.csv lists for {paper}."
            )
        return Paper(entries, tuple(dict.fromkeys((*filter(None, entries), *listed.values()))))

    def _entry(self, item_id: str) -> Entry | None:
        return self.catalogue.items.find(item_id, self.subject)


def _require_ids_name_items(
    wave: str, batches: Mapping[str, list[Batch]], earlier: Mapping[tuple[str, str], Collection[str]]
) -> None:
    papers: dict[tuple[str, str, bool], list[Batch]] = {}
    for grade, own in batches.items():
        for batch in own:
            key = (grade, batch.roll["form"].iloc[0], batch.paper.declared is None)
            papers.setdefault(key, []).append(batch)
    headings = {_heading(wave, grade, form, own): unmapped for (grade, form, unmapped), own in papers.items()}
    others = [Heading(*group, "", frozenset(ids)) for group, ids in earlier.items() if group[0] != wave]
    require_ids_name_items(
        [heading for heading, unmapped in headings.items() if unmapped], [*others, *headings]
    )


def _heading(wave: str, grade: str, form: str, batches: list[Batch]) -> Heading:
    item_ids = frozenset(entry.item_id for batch in batches for entry in batch.booklet if entry.measures)
    first_row = batches[0].answers.where(batches[0].roll["sitting"].min())
    return Heading(wave, grade, form, item_ids, sum(len(batch.roll) for batch in batches), first_row)
