"""Starting values from classical item statistics, which are finite whatever the answers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from irt.inference.coordinates import item_coordinates, place_groups, slope_coordinate
from irt.inference.design import BANK, SCALARS, Design
from irt.inference.packing import Patterns
from irt.inference.priors import TYPICAL_LOGIT_C
from irt.models.item import Item, ItemSpec
from irt.responses import MISSING

# Patterns come in the order of their hashes, so the first few thousand are a fair sample.
_ENOUGH_PATTERNS = 4000
_LOGIT_PER_PROBIT = 1.7


class StartingValues(NamedTuple):
    vector: np.ndarray
    """A padded vector of coordinates."""
    sharpest: float
    """The most information that any student's items give, in their group's standard units."""


def start_of(design: Design, groups: Sequence[Patterns]) -> StartingValues:
    structure, vector = design.structure, np.zeros(design.structure.starts[-1])
    samples = [Patterns(*(part[:_ENOUGH_PATTERNS] for part in patterns)) for patterns in groups]
    rough = [
        _rough_items([design.specs[item_id] for item_id in test.item_ids], sample)
        for test, sample in zip(design.groups.values(), samples, strict=True)
    ]
    shift, ratio = vector[SCALARS : structure.starts[0]].reshape(2, -1)
    for group, parent in design.parents.items():
        parent_items = design.fixed if parent == BANK else rough[parent]
        shift[group], ratio[group] = _rough_link(rough[group], parent_items)
    shift -= design.arrays.groups.origin
    slopes = []
    for item_id in design.free_ids:
        item = rough[design.home(item_id)][item_id]
        bucket = structure.buckets[design.places[item_id][0]]
        intercepts = np.array(item.intercepts)
        vector[design.slots(item_id)] = item_coordinates(structure, bucket, item.slope, intercepts)
        slopes.append(item.slope / place_groups(design.arrays.groups, shift, ratio)[1][design.home(item_id)])
    typical = float(np.median(slopes or [1]))
    vector[:SCALARS] = np.log(typical), slope_coordinate(structure.slope, typical), TYPICAL_LOGIT_C
    return StartingValues(
        vector, max(_sharpest(items, sample) for items, sample in zip(rough, samples, strict=True))
    )


def _rough_items(specs: Sequence[ItemSpec], patterns: Patterns) -> dict[str, Item]:
    """Each item in its group's standard units, from proportions and its correlation with the other items."""
    answered = patterns.categories != MISSING
    weight = answered * patterns.weight[:, None]

    def standard(values: np.ndarray) -> np.ndarray:
        centred = answered * (values - np.average(values, axis=0, weights=weight + 1e-12))
        return centred / np.sqrt(np.average(centred**2, axis=0, weights=weight + 1e-12) + 1e-9)

    scores = standard(patterns.categories)
    others = np.maximum(answered.sum(axis=1, keepdims=True) - 1, 1)
    rest = standard((scores.sum(axis=1, keepdims=True) - scores) / others)
    correlations = np.average(scores * rest, axis=0, weights=weight + 1e-12)
    return {
        spec.item_id: _rough_item(spec, np.bincount(column + 1, patterns.weight, spec.categories + 1)[1:], r)
        for spec, column, r in zip(specs, patterns.categories.T, correlations, strict=True)
    }


def _rough_item(spec: ItemSpec, counts: np.ndarray, correlation: float) -> Item:
    shares = (counts + 0.5) / (counts + 0.5).sum()
    at_least = np.cumsum(shares[::-1])[::-1][1:]
    k = np.arange(spec.categories)
    spread = np.sqrt(shares @ k**2 - (shares @ k) ** 2)
    # The polyserial correlation, raised a little for the unreliability of the other items.
    loading = 1.1 * correlation * spread / (np.exp(-(ndtri(at_least) ** 2) / 2).sum() / np.sqrt(2 * np.pi))
    loading = float(np.clip(loading, 0.2, 0.85))
    guessing = 0.2 * ("c" in spec.family.shape)
    at_least = np.maximum((at_least - guessing) / (1 - guessing), at_least / 2)
    unit = (_LOGIT_PER_PROBIT if spec.family.logistic else 1) / np.sqrt(1 - loading**2)
    slope, intercepts = unit * loading, unit * ndtri(at_least)
    if spec.family.linear:
        # A partial-credit slope applies to every step, so it is smaller for the same correlation.
        slope, intercepts = (value / np.sqrt(spec.categories - 1) for value in (slope, intercepts))
    return Item(spec.item_id, spec.model, spec.scores, slope=slope, intercepts=tuple(intercepts))


def _rough_link(own: dict[str, Item], parent: dict[str, Item]) -> tuple[float, float]:
    """The shift and log SD ratio that match the shared items' mean slopes and intercepts."""
    shared = [(own[key], parent[key]) for key in own if key in parent]
    values = np.array([[(item.slope, np.mean(item.intercepts)) for item in pair] for pair in shared])
    here, there = values.mean(axis=0)
    parent_slope = max(there[0], 0.05)
    return (here[1] - there[1]) / parent_slope, np.log(here[0] / parent_slope)


def _sharpest(items: dict[str, Item], patterns: Patterns) -> float:
    information = np.array([item.information(np.linspace(-2, 2, 9)) for item in items.values()])
    return float(((patterns.categories != MISSING) @ information).max())
