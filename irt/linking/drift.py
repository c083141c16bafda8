"""Which of one test's anchors no longer behave as they did."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from irt.linking.constants import Link, Quadrature, linking_constants
from irt.linking.limits import LinkLimits
from irt.linking.mixture import DriftMixture, Shifts
from irt.linking.testlets import Testlet
from irt.models.item import Item

_ABILITIES = Quadrature(weights="normal")
# Of two anchors that disagree, nothing says which one moved.
_FEWEST_KEPT = 2
# An anchor whose slope changed may have no shift. It stands out if its gap is this many times the median.
_GAPS_TO_STAND_OUT = 4


class Drift(NamedTuple):
    shift: float
    """In logits, averaged over the new group. It is positive when the item has become easier."""
    gap: float
    """The RMS gap between the two curves over the new group, as a share of the score range."""
    p_value: float
    """From Wald's test that the two calibrations have the same parameters."""

    def matters(self, limits: LinkLimits) -> bool:
        """Whether the change is both beyond sampling error and large."""
        large = abs(self.shift) > limits.max_anchor_shift or self.gap > limits.max_anchor_gap
        return large and self.p_value < limits.drift_level


def _precision(old: Item, new: Item) -> np.ndarray:
    """Of the difference between two calibrations. An item without a covariance counts as exact."""
    covariances = [item.covariance for item in (old, new) if item.covariance is not None]
    return np.linalg.pinv(sum(covariances, np.zeros((len(new.vector),) * 2)), hermitian=True)


def measure_drift(old: Item, new: Item) -> Drift:
    """Compares two calibrations of an item, both in the new group's standard units."""
    theta, weights = _ABILITIES.grid()
    gap = (new.expected_category(theta) - old.expected_category(theta)) / (new.categories - 1)
    difference, precision = new.vector - old.vector, _precision(old, new)
    p_value = chdtrc(np.linalg.matrix_rank(precision, hermitian=True), difference @ precision @ difference)
    shift = np.mean(new.intercepts) - np.mean(old.intercepts)
    return Drift(float(shift), float(np.sqrt(weights @ gap**2)), float(p_value))


def _pure_shift(old: Item, new: Item) -> tuple[float, float, float]:
    """Returns the shift if nothing else changed, its variance, and the slope.

    For an item that is very easy or can be guessed, this is far more precise than `Drift.shift`.
    """
    steps = slice(1, new.categories)
    weights = _precision(old, new)[steps].sum(axis=0)
    variance = 1 / weights[steps].sum()
    return variance * weights @ (new.vector - old.vector), variance, old.slope


class Camps(NamedTuple):
    """Two sets of anchors, either of which may be the sound one."""

    easier: list[str]
    harder: list[str]
    jump: float
    """The distance between the camps, in logits."""
    distance: float
    """How far the group's mean would move if the other camp were the sound one, in its SDs."""


class Placement(NamedTuple):
    link: Link
    """From the group's standard units to the common scale: its stretch is the SD, its shift the mean."""
    drifts: dict[str, Drift]
    """Of every anchor, under that link."""
    dropped: frozenset[str]
    spread: float
    """The SD, in logits, by which the sound anchors vary beyond sampling error and their testlets."""
    camps: Camps | None


class _Comparison:
    """All anchors' two calibrations, under the Stocking-Lord link that leaves some anchors out."""

    def __init__(
        self, old: Mapping[str, Item], new: Mapping[str, Item], sd: float | None, without: Collection[str]
    ) -> None:
        used = {key: item for key, item in old.items() if key not in without}
        self.inward = linking_constants(used, new, "stocking-lord", _ABILITIES, stretch=sd and 1 / sd)
        self._pairs = {key: (item.rescaled(*self.inward), new[key]) for key, item in old.items()}
        self.drifts = {key: measure_drift(*pair) for key, pair in self._pairs.items()}

    def mixture(self, members: Mapping[Testlet, list[str]]) -> DriftMixture:
        rows = {
            own: np.array([_pure_shift(*self._pairs[key]) for key in ids]) for own, ids in members.items()
        }
        return DriftMixture(
            [Shifts(own[:, 0], own[:, 1], own[:, 2], key.rotated) for key, own in rows.items()]
        )

    def odd_curves(self) -> set[str]:
        usual = np.median([drift.gap for drift in self.drifts.values()])
        return {key for key, drift in self.drifts.items() if drift.gap > _GAPS_TO_STAND_OUT * usual}


def place_test(
    old: Mapping[str, Item],
    new: Mapping[str, Item],
    sd: float | None,
    testlets: Mapping[str, Testlet],
    screening: bool,
    limits: LinkLimits,
) -> Placement:
    """Links a test, without the anchors that stand out from the others and changed by enough to matter.

    `old` holds the anchors on the common scale, `new` the test in its group's standard units, and `sd` is the
    group's SD on the common scale where a pinned slope gives it.
    """
    members = defaultdict(list)
    for key in sorted(old):
        members[testlets.get(key, Testlet(f"item {key}"))].append(key)
    ids = np.array([key for own in members.values() for key in own], object)
    everything = compared = _Comparison(old, new, sd, ())
    suspects: set[str] = set()
    # Anchors that moved have bent the first link, so the judgement is repeated under a link without them.
    for _ in range(2):
        mixture = compared.mixture(members)
        found = set(ids[mixture.standing_out]) | compared.odd_curves()
        if found == suspects or len(old) - len(found) < _FEWEST_KEPT:
            break
        suspects, compared = found, _Comparison(old, new, sd, found)
    dropped = frozenset(key for key in suspects if screening and compared.drifts[key].matters(limits))
    if dropped != suspects:
        compared = _Comparison(old, new, sd, dropped) if dropped else everything
    camps = None
    if rival := mixture.rival(np.array([key not in dropped for key in ids])):
        easier = rival.moved == (rival.jump > 0)
        camps = Camps(sorted(ids[easier]), sorted(ids[~easier]), abs(rival.jump), rival.distance)
    return Placement(compared.inward.inverse(), compared.drifts, dropped, mixture.spread, camps)
