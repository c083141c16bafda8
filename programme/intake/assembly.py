"""All deliveries of one subject and wave, as marked groups."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt.errors import InputError, all_of, noting
from irt.files.answers import Answers
from irt.files.text import fold, keyword, listing
from irt.marking.booklets import Booklet, find_booklets
from irt.marking.group import Group
from irt.marking.item_table import Entry
from irt.marking.marks import mark
from irt.marking.sittings import Delivery, corrected_descriptions, roll_call
from irt.threads import side_by_side
from programme.intake.catalogue import Catalogue
from programme.intake.order import require_order
from programme.intake.shared_ids import Paper, require_ids_name_items, require_one_paper
from programme.rules import Rules

_SET_ASIDE = ["student_id", "grade", "file", "row", "delivery", "reason"]


class MarkedGroups(NamedTuple):
    groups: dict[str, Group]
    set_aside: pd.DataFrame
    """The rows that count in no group, each with its reason."""


def assemble(
    deliveries: Sequence[Delivery],
    rules: Rules,
    catalogue: Catalogue,
    subject: str,
    wave: str,
    *,
    settled: Mapping[str, int] | None = None,
    earlier: Mapping[tuple[str, str], Collection[str]] | None = None,
) -> MarkedGroups:
    """Marks a wave. The result does not depend on the order of rows, columns or deliveries.

    `settled` is the last arrival with which each published grade was calibrated: later arrivals
    cannot change the marks of earlier students. `earlier` holds the item ids of the subject's groups in
    other waves, by wave and grade.
    """
    if not deliveries:
        return MarkedGroups({}, pd.DataFrame(columns=_SET_ASIDE))
    roll = roll_call(deliveries, rules, subject, wave)
    find = partial(_find_items, catalogue, rules, subject, wave)
    booklets = find_booklets(roll, deliveries, find, rules, settled or {})
    problems: list[InputError] = []
    groups: dict[str, Group] = {}
    if rules.shared_ids != "same-item":
        with noting(problems):
            require_ids_name_items(wave, booklets, earlier or {})
    if any(delivery.answers.exact for delivery in deliveries):
        with noting(problems):
            require_order("wave", [wave, *(key[0] for key in earlier or {})], rules.waves)
        with noting(problems):
            require_order("grade", [*booklets, *(key[1] for key in earlier or {})], rules.grades)
    listed = {entry.item_id for entry in catalogue.items.entries if entry.measures}

    def marked(own: list[Booklet]) -> tuple[Group | None, list[InputError]]:
        faults: list[InputError] = []
        if rules.shared_ids is None:
            with noting(faults):
                require_one_paper(wave, own, listed)
        with noting(faults):
            return mark(own, rules), faults
        return None, faults

    for grade, (group, faults) in zip(booklets, side_by_side(marked, booklets.values()), strict=True):
        groups |= {} if group is None else {grade: group}
        problems += faults
    if problems:
        raise all_of(problems)
    corrected = corrected_descriptions(roll, deliveries)
    for grade, group in groups.items():
        if len(corrected):
            group = group.described(corrected.reindex(group.students["student_id"]))
        papers = {
            form: catalogue.positions(subject, wave, grade, form) for form in group.students["form"].unique()
        }
        groups[grade] = replace(group, positions={form: own for form, own in papers.items() if own})
    return MarkedGroups(groups, roll.loc[roll["reason"] != "", _SET_ASIDE].reset_index(drop=True))


def _find_items(
    catalogue: Catalogue,
    rules: Rules,
    subject: str,
    wave: str,
    answers: Answers,
    grade: str,
    form: str,
    in_use: np.ndarray,
) -> tuple[tuple[Entry | None, ...], tuple[Entry, ...]]:
    """Returns the item in each column, and the items that forms.csv lists for this paper."""
    slots, find = catalogue.forms.paper(subject, wave, grade, form), catalogue.items.find
    listed = {column: entry for column, slot in slots.items() if (entry := find(slot.item_id, subject))}
    entries = tuple(listed.get(fold(name)) if listed else find(name, subject) for name in answers.columns)
    ignored = {keyword(name) for name in rules.ignore}
    unknown = (
        name for name, entry, used in zip(answers.columns, entries, in_use, strict=True) if used and not entry
    )
    paper = Paper(wave, grade, form, frozenset())
    if stray := [name for name in unknown if keyword(name) not in ignored]:
        cause = (
            f"forms.csv lists that paper without {listing(stray)}. Add a row for each of its columns"
            if listed
            else f"items.csv has no item {listing(stray)} for subject {subject}, and forms.csv does "
            "not list that paper. Add them to one of the two"
        )
        raise InputError(f"{answers.source} has answers from {paper}, but {cause}.")
    headed = set(entries)
    lacking = [slots[name].column for name, entry in listed.items() if entry.measures and entry not in headed]
    if lacking and not answers.long:
        raise InputError(
            f"{answers.source} lacks the columns {listing(lacking)}, which forms.csv lists for {paper}."
        )
    return entries, tuple(dict.fromkeys((*filter(None, entries), *listed.values()))) if listed else ()
