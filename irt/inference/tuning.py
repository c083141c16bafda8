"""Warm-up for split HMC: the cheapest gradient and the fewest steps that are accepted often enough."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import islice

import numpy as np

from irt.inference.guides import exact_force, guide_in, sampled_force, surrogate_force
from irt.inference.mode import Mode
from irt.inference.posterior import Posterior
from irt.inference.split_hmc import Draw, chain
from irt.inference.warp import Frame, Warp, whitening
from irt.inference.warp_fitting import fit_warp

SURROGATE, SAMPLED, EXACT = "split HMC, surrogate gradient", "split HMC, sampled gradient", "split HMC"
_FORCES = {SURROGATE: surrogate_force, SAMPLED: sampled_force, EXACT: exact_force}
# Each rung: the gradient, whether a warp is fitted to it, the steps a draw, and the acceptance to reach.
_LADDER = (
    (SURROGATE, False, 2, 0.88),
    (SURROGATE, True, 2, 0.85),
    (SAMPLED, True, 2, 0.88),
    (SAMPLED, True, 3, 0.85),
    (SAMPLED, True, 5, 0.78),
    (EXACT, True, 2, 0.9),
    (EXACT, True, 3, 0.92),
    (EXACT, True, 5, 0.9),
    (EXACT, True, 10, 0.85),
    (EXACT, True, 20, 0.8),
    (EXACT, True, 48, 0.7),
)
# Below this acceptance the fault is the surrogate's own, which no warp mends.
_WORTH_WARPING = 0.6
_TRIAL = 12
_OVERDISPERSION = 1.5


class Tuner:
    """Builds each gradient and its warp when first needed, and once."""

    def __init__(self, rng: np.random.Generator, posterior: Posterior, mode: Mode) -> None:
        self.rng, self.posterior, self.mode = rng, posterior, mode
        self._force = cache(lambda name: _FORCES[name](posterior, mode))
        self.frame = cache(self._frame)

    def rungs(self, warmup: int, spent: set[str]) -> Iterator[tuple[str, Iterator[Draw]]]:
        """Warmed-up chains, in the model's coordinates. Asking again starts afresh on a higher rung."""
        design, position = self.posterior.design, None
        # Expected counts that stay put cannot follow the long ridge of an asymptote.
        has_shape = any(design.specs[item_id].family.shape for item_id in design.free_ids)
        usable = {SURROGATE: not has_shape, SAMPLED: self.posterior.sample is not None, EXACT: True}
        for name, warped, steps, enough in _LADDER:
            if name in spent or not usable[name]:
                continue
            frame = self.frame(name, warped)
            if position is None:
                position = self.start(frame)
            draws = chain(self.rng, guide_in(frame, self._force(name)), position, steps)
            trial = list(islice(draws, _TRIAL))
            position = trial[-1].position
            acceptance = float(np.mean([draw.acceptance for draw in trial]))
            usable[SURROGATE] &= acceptance > _WORTH_WARPING
            if acceptance >= enough and not any(draw.diverged.any() for draw in trial):
                kept = islice(draws, max(warmup - _TRIAL, 0), None)
                yield name, map(partial(_in_points, frame), kept)

    def _frame(self, name: str, warped: bool) -> Frame:
        if not warped:
            return whitening(self.mode)
        warp = Warp.around(self.posterior.design, self.mode)
        fit_warp(self.rng, warp, self._force(name), self.posterior.width)
        return warp

    def start(self, frame: Frame) -> np.ndarray:
        """Overdispersed. Out there the surrogate is poor, so each chain first makes two exact moves."""
        guide = guide_in(frame, self._force(EXACT))
        position = _OVERDISPERSION * self.rng.standard_normal((self.posterior.width, len(self.mode.point)))
        moves = np.zeros(len(position))
        for steps in (2, 4, 8, 16, 32, 64, 128):
            for draw in islice(chain(self.rng, guide, position, steps), 2):
                moves += (draw.position != position).any(axis=1)
                position = draw.position
            if moves.min() >= 2:
                break
            if steps >= 16:  # A chain that still cannot move began where the density is all but nil.
                position = np.where(moves[:, None] == 0, position / _OVERDISPERSION, position)
        return position


def _in_points(frame: Frame, draw: Draw) -> Draw:
    return draw._replace(position=frame(draw.position).points)
