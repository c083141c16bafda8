"""Whether a test's anchors fall into two camps that would each give another link.

Screening trusts whichever anchors agree, so it fails when many move together. In the new group's standard
units an anchor's shift is slope x offset + noise if it is sound, where the offset is the link's error, and
has a common jump added if it moved. That mixture is set against one camp with noise of any size.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from irt.linking.drift import Placement
from irt.models.item import Item

# A log likelihood ratio: two camps must be 20 times as likely as one.
_EVIDENCE = 3
# By direction, the largest share of anchors that may have moved together. Exposure makes items easier, and
# can reach most of a paper.
_MOST_MOVED = {1: 0.75, -1: 0.6}
# The SDs, in logits, by which anchors may vary beyond sampling error.
_WOBBLES = np.array([0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.7, 1])[:, None]
_USUAL_WOBBLE = 0.2
# The moved anchors' jumps are equal, or have this SD as a share of their mean.
_JUMP_SPREADS = np.array([0, 0.3])[:, None, None]
# A lone wild anchor belongs to neither camp.
_STRAY_SHARE, _STRAY_SD = 0.02, 2
_OFFSETS = np.linspace(-0.5, 0.5, 41)[:, None, None]


class Camps(NamedTuple):
    easier: list[str]
    harder: list[str]
    jump: float
    """Between the camps, in logits."""
    distance: float
    """From the screened link to that of the camp taken as sound, in the group's SDs."""


class _Split(NamedTuple):
    log_likelihood: float
    moved: np.ndarray
    offset: float
    jump: float


def _normal(residuals: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    return np.exp(-(residuals**2) / (2 * variance)) / np.sqrt(variance)


def _shift_variance(item: Item) -> float:
    steps = slice(1, item.categories)
    return 0.0 if item.covariance is None else float(item.covariance[steps, steps].mean())


class _Shifts:
    def __init__(self, shifts: np.ndarray, slopes: np.ndarray, variances: np.ndarray) -> None:
        self._shifts, self._slopes = shifts, slopes
        self._weights = 1 / np.sqrt(variances + _USUAL_WOBBLE**2)
        self._variances = variances + _WOBBLES**2
        self._centred = shifts - slopes * self._regress(slopes)[0]

    def _regress(self, *columns: np.ndarray) -> np.ndarray:
        design = np.transpose(np.array(columns) * self._weights)
        return np.linalg.lstsq(design, self._shifts * self._weights, rcond=None)[0]

    def _best(self, densities: np.ndarray) -> float:
        """The highest log likelihood among densities[..., anchor]."""
        stray = _STRAY_SHARE * _normal(self._centred, _STRAY_SD**2)
        return float(np.log((1 - _STRAY_SHARE) * densities + stray + 1e-300).sum(axis=-1).max())

    def one_camp(self) -> float:
        return self._best(_normal(self._centred - self._slopes * _OFFSETS, self._variances))

    def two_camps(self, direction: int) -> _Split:
        """The likeliest split in which the moved anchors became easier (1) or harder (-1)."""
        ranks = np.argsort(np.argsort(-direction * self._centred))
        splits = (self._split(ranks < count) for count in range(1, len(ranks)))
        return max(splits, key=lambda split: split.log_likelihood)

    def _split(self, moved: np.ndarray) -> _Split:
        offset, jump = self._regress(self._slopes, moved)
        residuals = self._shifts - self._slopes * offset
        if_sound = _normal(residuals, self._variances)
        if_moved = _normal(residuals - jump, self._variances + (_JUMP_SPREADS * jump) ** 2)
        return _Split(self._best(if_sound + moved.mean() * (if_moved - if_sound)), moved, offset, jump)


def find_camps(old: Mapping[str, Item], new: Mapping[str, Item], placement: Placement) -> Camps | None:
    """Of the two readings, the believable one that is farthest from the screened link. See `place_test`."""
    if len(old) < 2:
        return None
    ids, inward = np.array(sorted(old), object), placement.link.inverse()
    before = [old[key].rescaled(*inward) for key in ids]
    shifts = _Shifts(
        np.array([placement.drifts[key].shift for key in ids]),
        np.array([item.slope for item in before]),
        np.array(
            [_shift_variance(item) + _shift_variance(new[key]) for key, item in zip(ids, before, strict=True)]
        ),
    )
    needed, readings = shifts.one_camp() + _EVIDENCE, []
    for direction, most in _MOST_MOVED.items():
        split = shifts.two_camps(direction)
        if split.log_likelihood > needed and split.moved.mean() <= most:
            easier = split.moved == (split.jump > 0)
            readings.append(
                Camps(ids[easier].tolist(), ids[~easier].tolist(), abs(split.jump), abs(split.offset))
            )
    return max(readings, key=lambda camps: camps.distance, default=None)
