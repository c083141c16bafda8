"""Anchor screening for a wave: chain its separate calibrations to the bank and to each other."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt.errors import InputError
from irt.gates import Gate
from irt.inference.result import Fit, parameter_name
from irt.linking.constants import Link
from irt.linking.drift import place_test
from irt.linking.error import LinkRecord
from irt.linking.gates import (
    anchor_count_gates,
    anchor_counts,
    camps_gate,
    connected_gate,
    share_dropped_gates,
    spread_gate,
)
from irt.linking.limits import LinkLimits
from irt.linking.testlets import find_testlets
from irt.models.item import Item, ItemSpec
from irt.responses import Responses

_COLUMNS = ["grade", "item_id", "against", "shift", "gap", "p_value", "status"]


@dataclass(frozen=True, eq=False)
class Anchors:
    """Which items tie a wave together, and to the bank."""

    table: pd.DataFrame
    """One row for each anchor in each grade that was compared with the bank or another grade."""
    gates: tuple[Gate, ...]
    aliases: dict[str, dict[str, str]]
    """By grade, the id under which each dropped or barred item is calibrated afresh."""
    testlets: dict[str, str]
    """By anchor, the name of its passage or rotated block, if it has one."""
    bank: dict[str, Item]
    """The banked items that this wave's tests hold."""
    separate: dict[str, dict[str, Item]]
    """By grade, the separate calibration in the group's standard units."""
    chained: dict[str, Link]
    """By grade, the chain of Stocking-Lord links from those units to the common scale."""
    rigid: frozenset[str]
    """The grades whose unit a pinned slope gives, so that their link is a shift alone."""
    reference: str | None
    """The grade that sets the scale; None when the bank does."""
    common_slope: float | None

    @property
    def true_ids(self) -> dict[str, str]:
        return {alias: item_id for aliases in self.aliases.values() for item_id, alias in aliases.items()}


def operational_test(
    test: Responses, bank: Mapping[str, Item], field_test: Collection[str] = ()
) -> Responses:
    """Returns `test` without the ids in `field_test`, and with the `bank`'s model for each banked item."""
    test = test.of_items(set(test.item_ids) - set(field_test))
    specs = []
    for spec in test.items:
        banked = bank.get(spec.item_id, spec)
        if banked.categories != spec.categories:
            raise InputError(
                f"Item {spec.item_id} has {spec.categories} scores, but {banked.categories} in the bank. "
                "Correct its scores, or give it another id if it is another item."
            )
        specs.append(ItemSpec(spec.item_id, banked.model, spec.scores))
    return replace(test, items=tuple(specs))


def _without_shared_error(item: Item) -> Item:
    """A common slope's error belongs to the whole test, so it is no evidence about one item."""
    if item.family.slope == "free" or item.covariance is None:
        return item
    covariance = item.covariance.copy()
    covariance[0, :] = covariance[:, 0] = 0
    return replace(item, covariance=covariance)


def own_errors(fit: Fit) -> dict[str, np.ndarray]:
    """Returns each free item's covariance given the groups' means and SDs.

    Far from the reference grade most of an item's error is that of the links beneath it. A new link absorbs
    that part, so counting it would hide drift.
    """
    names = [parameter_name(name, grade) for grade in fit.groups for name in ("mean", "sd")]
    with_groups = fit.covariance.reindex(columns=names, fill_value=0.0)
    precision = np.linalg.pinv(with_groups.reindex(names, fill_value=0.0), hermitian=True)
    errors = {}
    for key in fit.items.keys() - fit.fixed:
        own = [parameter_name(name, key) for name in fit.items[key].parameter_names]
        cross = with_groups.reindex(own, fill_value=0.0).to_numpy()
        errors[key] = fit.items[key].covariance - cross @ precision @ cross.T
    return errors


def _with_own_errors(bank: Mapping[str, Item], records: Iterable[LinkRecord]) -> dict[str, Item]:
    errors = {key: error for record in records for key, error in record.own_errors.items()}
    return {
        key: replace(item, covariance=np.array(errors[key])) if key in errors else item
        for key, item in bank.items()
    }


def _standardised(fit: Fit) -> dict[str, Item]:
    (group,) = fit.groups.values()
    inward = Link(group.sd, group.mean).inverse()
    return {item_id: _without_shared_error(item).rescaled(*inward) for item_id, item in fit.items.items()}


def _slope_of(items: Mapping[str, Item], kind: str) -> float | None:
    return next((item.slope for item in items.values() if item.family.slope == kind), None)


class _Placed(NamedTuple):
    item: Item
    grade: str | None
    """The grade that calibrated the item, or None if it comes from the bank."""


class _Chain:
    """The common scale as it grows, one test at a time."""

    def __init__(self, bank: Mapping[str, Item], barred: Collection[str], common_slope: float | None) -> None:
        self.placed = {
            key: _Placed(_without_shared_error(bank[key]), None) for key in bank if key not in barred
        }
        self.barred = barred
        self.common_slope = common_slope
        self.links: dict[str, Link] = {}

    def anchors_of(self, items: Mapping[str, Item]) -> dict[str, Item]:
        return {item_id: self.placed[item_id].item for item_id in items if item_id in self.placed}

    def known_sd(self, items: Mapping[str, Item]) -> float | None:
        """Returns the group's SD if its slope is pinned: in standard units that slope is multiplied by it."""
        common = _slope_of(items, "common")
        by_common = common / self.common_slope if common and self.common_slope else None
        return _slope_of(items, "unit") or by_common

    def add(self, grade: str, items: Mapping[str, Item], link: Link, dropped: Collection[str] = ()) -> None:
        self.links[grade] = link
        moved = {item_id: item.rescaled(*link) for item_id, item in items.items()}
        self.common_slope = self.common_slope or _slope_of(moved, "common")
        for item_id in moved.keys() - {*self.barred, *dropped}:
            known = self.placed.get(item_id)
            if known is None or (known.grade is not None and known.item.n < moved[item_id].n):
                self.placed[item_id] = _Placed(moved[item_id], grade)


def _aliases(freed: Mapping[str, Collection[str]], item_ids: Collection[str]) -> dict[str, dict[str, str]]:
    """Makes ids that no real item has. They are readable, since the sampler's diagnostics show them."""
    taken = set(item_ids)
    aliases: dict[str, dict[str, str]] = {grade: {} for grade in freed}
    for grade, items in freed.items():
        for item_id in sorted(items):
            alias = f"{item_id} in grade {grade}"
            while alias in taken:
                alias += "'"
            taken.add(alias)
            aliases[grade][item_id] = alias
    return aliases


def screen_anchors(
    tests: Mapping[str, Responses],
    separate: Mapping[str, Fit],
    bank: Mapping[str, Item],
    *,
    records: Iterable[LinkRecord] = (),
    barred: Collection[str] = (),
    passages: Mapping[str, str] | None = None,
    screening: bool = True,
    reference: str | None = None,
    common_slope: float | None = None,
    limits: LinkLimits = LinkLimits(),  # noqa: B008
) -> Anchors:
    """Finds drifted anchors in the `separate` calibrations of `tests`, since a concurrent fit hides them.

    Starting from the bank, it places whichever test shares most items with what is already placed.

    Args:
        tests, separate: By grade, the answers and the fit to those answers alone.
        bank, records: The newest version of each banked item, and the records of its fits, oldest first.
        barred: The ids of items that must not serve as anchors.
        passages: The passage of each item that has one. Items of a passage are taken to move together.
        screening: If False, drift is measured and no anchor is dropped.
        reference: The grade that sets the scale when the bank is empty; by default the first.
        common_slope: The scale's 1PL slope, if the bank does not show it.
    """
    reference = None if bank else next(iter(tests)) if reference is None else reference
    if reference is not None and reference not in tests:
        raise InputError(f"The reference grade {reference} is not among the grades: {', '.join(tests)}.")
    item_ids = {item_id for test in tests.values() for item_id in test.item_ids}
    used = {item_id: bank[item_id] for item_id in sorted(item_ids & bank.keys())}
    standard = {grade: _standardised(separate[grade]) for grade in tests}
    common_slope = common_slope or _slope_of(bank, "common")
    chain = _Chain(_with_own_errors(used, records), set(barred), common_slope)
    if reference is not None:
        (group,) = separate[reference].groups.values()
        chain.add(reference, standard[reference], Link(group.sd, group.mean))

    rows, rigid, placements = [], set(), {}
    testlets: dict[str, str] = {}
    freed = {grade: standard[grade].keys() & set(barred) for grade in tests}
    while waiting := [grade for grade in tests if grade not in chain.links]:
        grade = max(waiting, key=lambda grade: len(chain.anchors_of(standard[grade])))
        if not (old := chain.anchors_of(standard[grade])):
            break
        if sd := chain.known_sd(standard[grade]):
            rigid.add(grade)
        found = find_testlets(tests[grade].of_items(old), passages or {})
        testlets |= {item_id: testlet.name for item_id, testlet in found.items()}
        placements[grade] = place_test(old, standard[grade], sd, found, screening, limits)
        link, drifts, dropped, *_ = placements[grade]
        for item_id, drift in drifts.items():
            against = chain.placed[item_id].grade or "bank"
            rows.append((grade, item_id, against, *drift, "dropped" if item_id in dropped else "kept"))
        freed[grade] |= dropped
        chain.add(grade, standard[grade], link, dropped)

    order = {grade: place for place, grade in enumerate(tests)}
    table = pd.DataFrame(sorted(rows, key=lambda row: order[row[0]]), columns=_COLUMNS)
    aliases = _aliases(freed, item_ids | bank.keys())
    tied = {grade: test.renamed(aliases[grade]) for grade, test in tests.items()}
    counts = anchor_counts(tied, used.keys(), reference)
    gates = (
        connected_gate(tied, bank.keys(), counts),
        *anchor_count_gates(counts, reference, table, limits),
        *share_dropped_gates(table, limits),
        *(spread_gate(grade, own.spread, screening, limits) for grade, own in placements.items()),
        *(camps_gate(grade, own.camps, screening, limits) for grade, own in placements.items()),
    )
    scale = chain.links, frozenset(rigid), reference, common_slope
    return Anchors(table, gates, aliases, testlets, used, standard, *scale)
