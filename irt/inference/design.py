"""A calibration's structure: which group answered which item, and where each parameter lives.

Arrays are padded to a few standard sizes, and all that varies between problems is data, so that one compiled
program serves many of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from irt.errors import InputError
from irt.inference.priors import Prior, Priors
from irt.models import FAMILIES
from irt.models.family import Array, Family
from irt.models.item import Item, ItemSpec
from irt.responses import Responses

BANK = -1
SCALARS = 3
"""How many coordinates come before the groups' in the padded vector."""


def padded(size: int, least: int = 8) -> int:
    """The next standard size: a multiple of `least`, and at most a quarter too large beyond that."""
    step = max(least, 2 ** (size.bit_length() - 3))
    return max(1, -(-size // step)) * step


class Bucket(NamedTuple):
    """Items whose curves are computed together."""

    model: str
    categories: int
    size: int
    pairs: int
    """How many (group, item) combinations were answered."""

    @property
    def family(self) -> Family:
        return FAMILIES[self.model]

    @property
    def rows(self) -> int:
        """The number of parameters of each item."""
        return self.categories + len(self.family.shape)


class Structure(NamedTuple):
    """All that compilation depends on. The padded vector holds, in order: the centre of the log slopes, the
    common slope, the centre of logit c, each group's shift, each group's log SD ratio, and then
    [parameter, item] of each bucket."""

    groups: int
    buckets: tuple[Bucket, ...]
    slope: Prior
    location: Prior
    c: Prior
    d: Prior
    e: Prior
    group_priors: bool

    @property
    def starts(self) -> list[int]:
        """Where each bucket begins in the padded vector, and then its length."""
        sizes = [SCALARS + 2 * self.groups, *(bucket.rows * bucket.size for bucket in self.buckets)]
        return list(accumulate(sizes))


class GroupArrays(NamedTuple):
    """[group]. A group is placed relative to its parent: the bank, or a group it shares items with."""

    shift_free: Array
    ratio_free: Array
    lineage: Array
    """[group, group]: 1 for itself and each ancestor."""
    origin: Array
    """A shift of 0 puts the group at its bank anchors, which may lie far from 0."""
    ratio_scale: Array


class ItemArrays(NamedTuple):
    """[item] for one bucket, unless said otherwise."""

    free: Array
    fixed: Array
    """[parameter, item], on the common scale."""
    home: Array
    """The group with most responses to the item, in whose units its priors hold."""
    on_difficulty: Array
    on_common_scale: Array
    location_mean: Array
    """[step, item], as is `location_sd`, which is 0 for a flat prior."""
    location_sd: Array
    pair_item: Array
    pair_group: Array


class Arrays(NamedTuple):
    groups: GroupArrays
    items: tuple[ItemArrays, ...]
    common_free: Array
    common_slope: Array


@dataclass(frozen=True, eq=False)
class Design:
    groups: dict[str, Responses]
    specs: dict[str, ItemSpec]
    fixed: dict[str, Item]
    parents: dict[int, int]
    """The parent of each group except a reference group. Parents come before their children."""
    structure: Structure
    arrays: Arrays
    places: dict[str, tuple[int, int]]
    """The bucket of each item, and its place there."""
    cells: list[list[np.ndarray]]
    """For each group and item, the rows of its categories in the table of log-probabilities."""

    @property
    def cell_count(self) -> int:
        """The table's last row is all zero, and stands for a missing answer."""
        return 1 + sum(bucket.categories * bucket.pairs for bucket in self.structure.buckets)

    @property
    def free_ids(self) -> list[str]:
        return [item_id for item_id in self.specs if item_id not in self.fixed]

    def home(self, item_id: str) -> int:
        bucket, place = self.places[item_id]
        return int(self.arrays.items[bucket].home[place])

    def slots(self, item_id: str) -> np.ndarray:
        """Where the item's parameters lie in the padded vector."""
        number, place = self.places[item_id]
        bucket = self.structure.buckets[number]
        return self.structure.starts[number] + place + bucket.size * np.arange(bucket.rows)

    @cached_property
    def free_slots(self) -> np.ndarray:
        groups, buckets = (
            self.arrays.groups,
            list(zip(self.structure.buckets, self.arrays.items, strict=True)),
        )
        own_slopes = any(bucket.family.slope == "free" and items.free.any() for bucket, items in buckets)
        free: list[Array] = [[own_slopes and self.structure.slope.estimated, self.arrays.common_free]]
        guessed = any("c" in bucket.family.shape and items.free.any() for bucket, items in buckets)
        free += [[guessed and self.structure.c.estimated], groups.shift_free, groups.ratio_free]
        for bucket, items in buckets:
            free += [items.free & (bucket.family.slope == "free"), np.tile(items.free, bucket.rows - 1)]
        return np.flatnonzero(np.concatenate(free))

    @cached_property
    def bundles(self) -> np.ndarray:
        """[parameter, item], in the order of `specs`: its place among the free coordinates, or -1."""
        places = np.full(self.structure.starts[-1], -1)
        places[self.free_slots] = np.arange(len(self.free_slots))
        bundles = np.full((max(bucket.rows for bucket in self.structure.buckets), len(self.specs)), -1)
        for column, slots in zip(bundles.T, map(self.slots, self.specs), strict=True):
            column[: len(slots)] = places[slots]
        return bundles


def design_of(
    groups: Mapping[str, Responses],
    fixed: Mapping[str, Item],
    reference: str | None,
    common_slope: float | None,
    priors: Priors,
) -> Design:
    """The groups must be connected, and each must hold only items that it answered."""
    tests = list(groups.values())
    specs = _specs(tests, fixed)
    fixed = {item_id: fixed[item_id] for item_id in specs if item_id in fixed}
    parents = _parents(tests, fixed, list(groups).index(reference) if reference else 0)
    buckets: list[Bucket] = []
    items, places = [], {}
    cells: list[dict[str, np.ndarray]] = [{} for _ in tests]
    first_cell = 0
    kind = attrgetter("model", "categories")
    for (model, categories), same in groupby(sorted(specs.values(), key=kind), key=kind):
        members = list(same)
        pairs = np.argwhere([[spec.item_id in test.answered for test in tests] for spec in members])
        bucket = Bucket(model, categories, padded(len(members)), padded(len(pairs)))
        places.update({spec.item_id: (len(buckets), place) for place, spec in enumerate(members)})
        for pair, (place, group) in enumerate(pairs):
            cells[group][members[place].item_id] = first_cell + pair + bucket.pairs * np.arange(categories)
        first_cell += categories * bucket.pairs
        buckets.append(bucket)
        items.append(_item_arrays(bucket, members, pairs, tests, fixed, priors))

    slopes = {spec.family.slope for spec in specs.values() if spec.item_id not in fixed}
    banked = {item.slope for item in fixed.values() if item.family.slope == "common"}
    if common_slope is None and len(banked) == 1:
        (common_slope,) = banked
    group_arrays = _group_arrays(tests, fixed, parents, in_logits="unit" in slopes)
    stated = {name: Prior.parse(getattr(priors, name)) for name in ("slope", "location", "c", "d", "e")}
    structure = Structure(
        len(group_arrays.origin), tuple(buckets), group_priors=priors.groups != "flat", **stated
    )
    common_free = np.bool_("common" in slopes and common_slope is None)
    arrays = Arrays(group_arrays, tuple(items), common_free, np.float64(common_slope or 1))
    ordered = [[own[item_id] for item_id in test.item_ids] for own, test in zip(cells, tests, strict=True)]
    return Design(dict(groups), specs, fixed, parents, structure, arrays, places, ordered)


def _specs(tests: Sequence[Responses], fixed: Mapping[str, Item]) -> dict[str, ItemSpec]:
    """A fixed item keeps the model that it was calibrated with."""
    specs: dict[str, ItemSpec] = {}
    for spec in (spec for test in tests for spec in test.items):
        known = specs.setdefault(spec.item_id, fixed.get(spec.item_id, spec))
        if known.scores != spec.scores or (known.model != spec.model and spec.item_id not in fixed):
            raise InputError(
                f"Item {spec.item_id} is {known.model} with scores {known.scores} in one place and "
                f"{spec.model} with scores {spec.scores} in another. A changed item needs a new id."
            )
    return specs


def _parents(tests: Sequence[Responses], fixed: Mapping[str, Item], reference: int) -> dict[int, int]:
    """Grows a tree from the bank, or else the reference, always along the link with the most items."""
    items = [set(test.item_ids) for test in tests]
    parents = {group: BANK for group, own in enumerate(items) if own & fixed.keys()}
    placed = list(parents) or [reference]
    shared = np.array([[len(one & other) for other in items] for one in items])
    while len(placed) < len(tests):
        links = shared[placed]
        links[:, placed] = -1
        row, child = np.unravel_index(links.argmax(), links.shape)
        parents[int(child)] = placed[row]
        placed.append(int(child))
    return parents


def _group_arrays(
    tests: Sequence[Responses], fixed: Mapping[str, Item], parents: Mapping[int, int], in_logits: bool
) -> GroupArrays:
    size = padded(len(tests))
    lineage, origin, ratio_scale = np.eye(size), np.zeros(size), np.full(size, 0.8)
    for group, parent in parents.items():
        if parent == BANK:
            anchors = [fixed[item_id] for item_id in tests[group].item_ids if item_id in fixed]
            slopes = np.array([anchor.slope for anchor in anchors])
            origin[group] = -slopes @ [np.mean(anchor.intercepts) for anchor in anchors] / (slopes @ slopes)
        else:
            lineage[group] += lineage[parent]
            ratio_scale[group] = 0.4
    shift_free = np.isin(np.arange(size), list(parents))
    # Rasch slopes fix the unit, which frees the reference group's SD.
    ratio_free = shift_free | (in_logits & (np.arange(size) < len(tests)))
    return GroupArrays(shift_free, ratio_free, lineage, origin, ratio_scale)


def _item_arrays(
    bucket: Bucket,
    members: Sequence[ItemSpec],
    pairs: np.ndarray,
    tests: Sequence[Responses],
    fixed: Mapping[str, Item],
    priors: Priors,
) -> ItemArrays:
    size, steps = bucket.size, bucket.categories - 1
    mean, sd = Prior.parse(priors.location).arguments or (0.0, 0.0)
    pair_item, pair_group = np.pad(pairs, ((0, bucket.pairs - len(pairs)), (0, 0))).T
    arrays = ItemArrays(
        free=np.zeros(size, bool),
        fixed=np.ones((bucket.rows, size)),
        home=np.zeros(size, int),
        on_difficulty=np.full(size, priors.location_on == "difficulty"),
        on_common_scale=np.zeros(size, bool),
        location_mean=np.full((steps, size), mean),
        location_sd=np.full((steps, size), sd),
        pair_item=pair_item,
        pair_group=pair_group,
    )
    for place, spec in enumerate(members):
        arrays.home[place] = np.argmax([test.answered.get(spec.item_id, 0) for test in tests])
        if spec.item_id in fixed:
            arrays.fixed[:, place] = fixed[spec.item_id].vector
            continue
        arrays.free[place] = True
        if spec.item_id in priors.difficulties:
            stated = np.array(priors.difficulties[spec.item_id])
            if len(stated) != steps:
                raise InputError(f"Item {spec.item_id} has {steps} steps, but priors for {len(stated)}.")
            arrays.location_mean[:, place], arrays.location_sd[:, place] = stated.T
            arrays.on_difficulty[place] = arrays.on_common_scale[place] = True
    return arrays
