"""Warm-up for split HMC: the cheapest gradient and the fewest steps that are accepted often enough."""

from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np

from irt.inference.gradients import exact_gradient, sampled_gradient, surrogate_gradient
from irt.inference.mode import Mode
from irt.inference.posterior import Posterior
from irt.inference.split_hmc import ChainState, Draw, Target, chain
from irt.inference.warp import Transform, Warp, whitening

SURROGATE, SAMPLED, EXACT = "split HMC, surrogate gradient", "split HMC, sampled gradient", "split HMC"
_GRADIENTS = {SURROGATE: surrogate_gradient, SAMPLED: sampled_gradient, EXACT: exact_gradient}
# Warm-up tries these in order, until one is accepted often enough: a gradient, a warp or none, and the steps.
_LADDER = (
    (SURROGATE, False, 2),
    (SURROGATE, True, 2),
    *((SAMPLED, True, steps) for steps in (2, 4)),
    *((EXACT, True, steps) for steps in (2, 3, 5, 10, 20, 48)),
)
_ENOUGH = 0.8
# Below this acceptance the fault is the surrogate's own, which no warp mends.
_WORTH_WARPING = 0.6
_TRIAL = 12
_OVERDISPERSION = 1.5


class Tuner:
    """Builds each gradient and its warp when first needed, and once."""

    def __init__(self, rng: np.random.Generator, posterior: Posterior, mode: Mode) -> None:
        self.rng, self.posterior, self.mode = rng, posterior, mode
        self._gradient = cache(lambda name: _GRADIENTS[name](posterior, mode))
        self._warps: dict[str, Warp] = {}

    def rungs(self, warmup: int, spent: set[str]) -> Iterator[tuple[str, Iterator[Draw]]]:
        """Yields warmed-up chains in the model's coordinates, each from a later row of the ladder."""
        design, position = self.posterior.design, None
        # Expected counts that stay put cannot follow the long ridge of an asymptote.
        has_shape = any(design.specs[item_id].family.shape for item_id in design.free_ids)
        usable = {SURROGATE: not has_shape, SAMPLED: self.posterior.sample is not None, EXACT: True}
        for name, warped, steps in _LADDER:
            if name in spent or not usable[name]:
                continue
            transform = self.transform(name, warped)
            if position is None:
                position = self.start(transform)
            draws = self._chain(name, transform, position, steps)
            trial = list(islice(draws, _TRIAL))
            position = trial[-1].state.position
            acceptance = float(np.mean([draw.acceptance for draw in trial]))
            usable[SURROGATE] &= acceptance > _WORTH_WARPING
            if acceptance >= _ENOUGH and not any(draw.diverged.any() for draw in trial):
                yield name, islice(draws, max(warmup - _TRIAL, 0), None)

    def _chain(self, name: str, transform: Transform, position: np.ndarray, steps: int) -> Iterator[Draw]:
        gradient = self._gradient(name)

        def state(position: np.ndarray) -> ChainState:
            points, log_volume, _ = transform(position)
            return ChainState(position, self.posterior.potential(points) - log_volume, points)

        return chain(self.rng, Target(lambda at: gradient(at, transform(at)), state), position, steps)

    def transform(self, name: str, warped: bool) -> Transform:
        if not warped:
            return whitening(self.mode)
        if name not in self._warps:
            self._warps[name] = Warp.around(self.posterior.design, self.mode)
            self._warps[name].fit(self.rng, self._gradient(name), self.posterior.width)
        return self._warps[name]

    def start(self, transform: Transform) -> np.ndarray:
        """Overdispersed starts. The surrogate is poor out there, so each chain makes two exact moves."""
        position = _OVERDISPERSION * self.rng.standard_normal((self.posterior.width, len(self.mode.point)))
        moves = np.zeros(len(position))
        for steps in (2, 4, 8, 16, 32, 64, 128):
            for draw in islice(self._chain(EXACT, transform, position, steps), 2):
                moves += (draw.state.position != position).any(axis=1)
                position = draw.state.position
            if moves.min() >= 2:
                break
            if steps >= 16:  # A chain that still cannot move began where the density is all but nil.
                position = np.where(moves[:, None] == 0, position / _OVERDISPERSION, position)
        return position
