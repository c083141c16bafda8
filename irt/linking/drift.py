"""Which of one test's anchors no longer behave as they did."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from irt.linking.constants import Link, Quadrature, linking_constants
from irt.linking.limits import LinkLimits
from irt.models.item import Item

_ABILITIES = Quadrature(weights="normal")
# Of two anchors that disagree, nothing says which one moved.
_FEWEST_TO_JUDGE = 3
# Screening has cut the tails off the kept anchors' spread, so the usual three would be too few.
_SPREADS_TO_STAND_OUT = 3.5


class Drift(NamedTuple):
    shift: float
    """In logits, averaged over the new group. Positive when the item has become easier."""
    gap: float
    """The RMS gap between the two curves over the new group, as a share of the score range."""
    p_value: float
    """Of Wald's test that the two calibrations have the same parameters."""

    def size(self, limits: LinkLimits) -> float:
        return max(abs(self.shift) / limits.max_anchor_shift, self.gap / limits.max_anchor_gap)

    def severity(self, limits: LinkLimits) -> float:
        """Above 1 when the anchor has drifted: beyond sampling error, and by enough to matter."""
        return 0.0 if self.p_value >= limits.drift_level else self.size(limits)


def measure_drift(old: Item, new: Item) -> Drift:
    """Both items are in the new group's standard units. An item without a covariance counts as exact."""
    theta, weights = _ABILITIES.grid()
    gap = (new.expected_category(theta) - old.expected_category(theta)) / (new.categories - 1)
    difference = new.vector - old.vector
    covariance = np.zeros((len(difference), len(difference)))
    for item in (old, new):
        if item.covariance is not None:
            covariance += item.covariance
    precision = np.linalg.pinv(covariance, hermitian=True)
    p_value = chdtrc(np.linalg.matrix_rank(covariance, hermitian=True), difference @ precision @ difference)
    shift = np.mean(new.intercepts) - np.mean(old.intercepts)
    return Drift(float(shift), float(np.sqrt(weights @ gap**2)), float(p_value))


class Placement(NamedTuple):
    link: Link
    """From the group's standard units to the common scale: its stretch is the SD, its shift the mean."""
    drifts: dict[str, Drift]
    """Of every anchor, under the final link."""
    dropped: frozenset[str]
    doubtful: frozenset[str]
    """The dropped anchors that may be only the tail of the way in which all the anchors vary."""


def _doubtful(sizes: Mapping[str, float], kept: Collection[str]) -> frozenset[str]:
    """Takes the dropped anchors back, smallest first, until one stands out from those before it."""
    ordinary = sorted(kept)
    for item_id in sorted(sizes.keys() - kept, key=lambda key: (sizes[key], key)):
        spread = np.linalg.norm([sizes[key] for key in ordinary]) / np.sqrt(len(ordinary) - 1)
        if sizes[item_id] > _SPREADS_TO_STAND_OUT * spread:
            break
        ordinary.append(item_id)
    return frozenset(ordinary[len(kept) :])


def place_test(
    old: Mapping[str, Item], new: Mapping[str, Item], sd: float | None, screening: bool, limits: LinkLimits
) -> Placement:
    """Links by Stocking-Lord, drops the worst drifted anchor, and repeats until none is left.

    An anchor that looked drifted only because others had bent the link gets one second chance.
    `old` holds the anchors on the common scale, `new` the test in its group's standard units, and `sd` is the
    group's SD on the common scale where a pinned slope gives it.
    """
    kept = dict(old)
    recalled: set[str] = set()
    while True:
        inward = linking_constants(kept, new, "stocking-lord", _ABILITIES, stretch=sd and 1 / sd)
        drifts = {
            item_id: measure_drift(item.rescaled(*inward), new[item_id]) for item_id, item in old.items()
        }
        severity, worst = max((drifts[item_id].severity(limits), item_id) for item_id in kept)
        if screening and severity > 1 and len(kept) >= _FEWEST_TO_JUDGE:
            del kept[worst]
        elif cleared := {key for key in old.keys() - kept - recalled if drifts[key].severity(limits) <= 1}:
            recalled |= cleared
            kept |= {key: old[key] for key in cleared}
        else:
            doubtful = _doubtful({key: drift.size(limits) for key, drift in drifts.items()}, kept.keys())
            return Placement(inward.inverse(), drifts, frozenset(old.keys() - kept.keys()), doubtful)
