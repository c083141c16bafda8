"""Which anchors stand out from how the others moved, judged by a Bayesian mixture on a grid.

In the new group's standard units, an anchor's shift in logits is

    slope * (the link's error + its testlet's effect) + its own variation + sampling error,

plus a jump if it is in a camp of anchors that moved together, as after a leak. The SDs of the variation and
of the testlets' effects are estimated. A hypothesis says how large the camp is and how far it jumped, and
the first says that there is none. Under every hypothesis a lone anchor may be an outlier.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

# The link's error, in SDs of ability. Its prior is flat.
_OFFSETS = np.linspace(-2.5, 2.5, 101)
# The SD of the anchors' own variation, in logits.
_SPREADS = np.array([0.04, 0.1, 0.15, 0.22, 0.32, 0.45, 0.7, 1.2])
_SPREAD_PRIOR = np.array([0.2, 0.25, 0.25, 0.17, 0.08, 0.035, 0.01, 0.005])
# The SD of the testlets' effects, in SDs of ability. Rotated blocks change position, so their prior is flat.
_TESTLET_SPREADS = np.array([0.01, 0.1, 0.2, 0.4, 0.8, 1.5])
_PASSAGE_PRIOR = np.array([0.35, 0.38, 0.24, 0.025, 0.004, 0.001])
# [testlet spread, the link's error, that error plus a testlet's effect]
_EFFECTS = np.exp(-(((_OFFSETS[:, None] - _OFFSETS) / _TESTLET_SPREADS[:, None, None]) ** 2) / 2)
_EFFECTS /= _EFFECTS.sum(axis=-1).max(axis=-1)[:, None, None]
_OUTLIER_SHARE, _OUTLIER_SD = 0.02, 1.5
# By direction, a camp's prior probability and the largest share of anchors that it can hold. Exposure makes
# items easier, and can reach most of a paper.
_CAMP_PRIOR, _LARGEST_CAMP = {1: 0.15, -1: 0.05}, {1: 0.75, -1: 0.6}
# A camp's jump in logits, the SD of its anchors' jumps as a share of that, and its share of the anchors.
_CAMPS = list(product((0.5, 0.7, 1, 1.4, 2, 2.8), (0.1, 0.33), (0.15, 0.3, 0.5, 0.7)))
# A rival to the screened link counts when it is at least this probable.
_CREDIBLE = 0.15
# When the links of two accounts are compared, anchors are weighted as if they varied by this many logits.
_USUAL_SPREAD = 0.2
_TINY = 1e-30


class Shifts(NamedTuple):
    """The anchors of one testlet. An anchor that is in no passage or block is a testlet by itself."""

    values: np.ndarray
    variances: np.ndarray
    slopes: np.ndarray
    rotated: bool = False


class _Hypotheses(NamedTuple):
    jump: np.ndarray
    jump_sd: np.ndarray
    share: np.ndarray
    prior: np.ndarray
    largest: np.ndarray


_HYPOTHESES = _Hypotheses(
    *np.transpose(
        [(0, 0, _TINY, 1 - sum(_CAMP_PRIOR.values()), 1)]
        + [
            (sign * jump, spread * jump, share, prior / len(_CAMPS), _LARGEST_CAMP[sign])
            for (sign, prior), (jump, spread, share) in product(_CAMP_PRIOR.items(), _CAMPS)
        ]
    )
)


def _normal(residuals: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Single precision makes this several times faster, and the floor keeps it from underflowing."""
    residuals, variance = np.asarray(residuals, np.float32), np.asarray(variance, np.float32)
    return np.exp(np.maximum(residuals**2 * (-0.5 / variance), -50)) / np.sqrt(variance)


class _Likelihood:
    """Of one testlet, as arrays [hypothesis, spread, the link's error plus the testlet's effect]."""

    def __init__(self, testlet: Shifts, spreads: np.ndarray) -> None:
        self._testlet, self._spreads = testlet, spreads
        self._jump, self._jump_sd, self._share = np.array(_HYPOTHESES[:3], np.float32)[..., None, None]
        self._alone = len(testlet.values) == 1

    def _densities(self, anchor: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the anchor's density if it is sound, if it is in the camp, and if it is an outlier."""
        values, variances, slopes, rotated = self._testlet
        # A change of position acts partly through the slopes, and partly on all of a block's items alike.
        slope = (slopes[anchor] + slopes.mean()) / 2 if rotated else slopes[anchor]
        residuals, variance = values[anchor] - slope * _OFFSETS, variances[anchor] + self._spreads**2
        return (
            _normal(residuals, variance),
            _normal(residuals - self._jump, variance + self._jump_sd**2),
            _OUTLIER_SHARE * _normal(residuals, variance + _OUTLIER_SD**2),
        )

    def ways(self) -> np.ndarray:
        """Returns the log likelihoods that the camp took anchors singly, none, or the testlet as a whole."""
        # Blocks that rotate between two positions look like two camps, so a whole block seldom counts as one.
        whole = np.minimum(self._share, _OUTLIER_SHARE) if self._testlet.rotated else self._share
        half = np.full_like(whole, 0.5)
        priors = [2 * half] if self._alone else [half, half * (1 - whole), half * whole]
        logs = [np.log(prior) for prior in priors]
        for anchor in range(len(self._testlet.values)):
            sound, jumped, outlier = self._densities(anchor)
            densities = sound + self._share * (jumped - sound), sound, jumped
            logs = [log + np.log(density + outlier) for log, density in zip(logs, densities, strict=False)]
        return np.array(logs, float)

    def given_link(self) -> np.ndarray:
        """Returns the log likelihood [hypothesis, spread, testlet spread, the link's error]."""
        ways = self.ways()
        if self._alone:
            return ways[0, :, :, None]
        top = ways.max(axis=(0, -1))[..., None]
        integrated = np.tensordot(np.exp(ways - top).sum(axis=0), _EFFECTS, (-1, -1))
        return np.log(integrated + _TINY) + top[..., None]

    def moved(self, testlet_spreads: np.ndarray, offsets: np.ndarray) -> list[np.ndarray]:
        """Returns each anchor's probability of having moved, by hypothesis, at these places on the grid."""
        effects = _EFFECTS[0 if self._alone else testlet_spreads, offsets, None]
        weights = softmax(self.ways() + np.log(effects + _TINY), axis=(0, 2, 3))
        moved = []
        for anchor in range(len(self._testlet.values)):
            sound, jumped, outlier = self._densities(anchor)
            singly = (1 - self._share) * sound / (sound + self._share * (jumped - sound) + outlier)
            stayed = sum(w * p for w, p in zip(weights, (singly, sound / (sound + outlier)), strict=False))
            moved.append(1 - np.sum(stayed, axis=(1, 2)))
        return moved


class Rival(NamedTuple):
    """Another account of which anchors moved."""

    moved: np.ndarray
    jump: float
    distance: float
    """From its link to the screened one, in the group's SDs."""


class DriftMixture:
    """The posterior. Arrays of anchors follow the order of `testlets`."""

    def __init__(self, testlets: Sequence[Shifts]) -> None:
        self._testlets = testlets
        prior = np.ones(len(_PASSAGE_PRIOR)) if any(own.rotated for own in testlets) else _PASSAGE_PRIOR
        if all(len(own.values) == 1 for own in testlets):
            prior = prior[:1]
        log = np.log(_HYPOTHESES.prior[:, None, None] * _SPREAD_PRIOR[:, None] * prior)[..., None]
        for testlet in testlets:
            log = log + _Likelihood(testlet, _SPREADS[:, None]).given_link()
        # Under each hypothesis, the anchors are classified at the mode of the other parameters.
        flat = log.reshape(len(log), -1)
        spreads, testlet_spreads, offsets = np.unravel_index(flat.argmax(axis=1), log.shape[1:])
        likelihoods = (_Likelihood(testlet, _SPREADS[spreads, None, None]) for testlet in testlets)
        self._moved = np.transpose(
            [row for own in likelihoods for row in own.moved(testlet_spreads, offsets)]
        )
        possible = (self._moved > 0.5).mean(axis=1) <= _HYPOTHESES.largest
        self._weights = softmax(np.where(possible, logsumexp(flat, axis=1), -np.inf))
        self._testlet_spread = _TESTLET_SPREADS[testlet_spreads[self._weights.argmax()]]
        by_spread = softmax(logsumexp(log, axis=(2, 3)), axis=1)
        self.spread = float(self._weights @ by_spread @ _SPREADS)
        """The posterior mean of the SD of the sound anchors' own variation, in logits."""

    @property
    def standing_out(self) -> np.ndarray:
        """bool[anchor], under the likeliest of three accounts: no camp, an easier one, or a harder one."""
        accounts = (self._weights * (np.sign(_HYPOTHESES.jump) == sign) for sign in (0, 1, -1))
        weights = max(accounts, key=np.sum)
        return weights @ self._moved > weights.sum() / 2

    def _link_error(self, used: np.ndarray) -> np.ndarray:
        """Estimates it by generalised least squares, where each anchor counts as much as `used` says."""
        score, information = 0.0, _TINY
        ends = np.cumsum([len(own.values) for own in self._testlets])
        for own, share in zip(self._testlets, np.split(used, ends[:-1], axis=-1), strict=True):
            weights = share * own.slopes / (own.variances + _USUAL_SPREAD**2)
            discount = 1 + weights @ own.slopes * self._testlet_spread**2 * (len(own.values) > 1)
            score += weights @ own.values / discount
            information += weights @ own.slopes / discount
        return np.asarray(score / information)

    def rival(self, kept: np.ndarray) -> Rival | None:
        """Returns the credible camp whose link is farthest from that of the `kept` anchors."""
        distances = abs(self._link_error(1 - self._moved) - self._link_error(kept))
        camps = 1 + np.argsort(-distances[1:])
        credible = self._weights[camps].cumsum() >= _CREDIBLE
        if not credible.any():
            return None
        farthest = camps[: credible.argmax() + 1]
        likeliest = farthest[self._weights[farthest].argmax()]
        return Rival(self._moved[likeliest] > 0.5, _HYPOTHESES.jump[likeliest], distances[farthest[-1]])
