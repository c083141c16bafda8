"""Warm-up for split HMC: the cheapest gradient and the fewest steps that are accepted often enough."""

from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np

from irt.inference.guides import exact_guide, sampled_guide, surrogate_guide
from irt.inference.mode import Mode
from irt.inference.posterior import Posterior
from irt.inference.split_hmc import Draw, Guide, chain

SURROGATE, SAMPLED, EXACT = "split HMC, surrogate gradient", "split HMC, sampled gradient", "split HMC"
_GUIDES = {SURROGATE: surrogate_guide, SAMPLED: sampled_guide, EXACT: exact_guide}
# Each rung: the gradient, the steps a draw, and the acceptance that it must reach.
_LADDER = (
    (SURROGATE, 2, 0.85),
    (SAMPLED, 3, 0.8),
    (SAMPLED, 6, 0.8),
    (EXACT, 3, 0.88),
    (EXACT, 6, 0.85),
    (EXACT, 12, 0.8),
    (EXACT, 24, 0.8),
    (EXACT, 48, 0.7),
)
_TRIAL = 12
_OVERDISPERSION = 1.5


def overdispersed(rng: np.random.Generator, chains: int, size: int) -> np.ndarray:
    return _OVERDISPERSION * rng.standard_normal((chains, size))


def tuned_chains(
    rng: np.random.Generator, posterior: Posterior, mode: Mode, warmup: int
) -> Iterator[tuple[str, Iterator[Draw]]]:
    """Warmed-up chains. Asking again starts afresh on a higher rung, from where the last warm-up ended."""
    guide = cache(lambda name: _GUIDES[name](posterior, mode))
    position = _drawn_in(rng, guide(EXACT), overdispersed(rng, posterior.width, len(mode.point)))
    for name, steps, enough in _LADDER:
        if name == SAMPLED and posterior.sample is None:
            continue
        draws = chain(rng, guide(name), position, steps)
        trial = list(islice(draws, _TRIAL))
        position = trial[-1].position
        if np.mean([draw.acceptance for draw in trial]) >= enough and not any(
            draw.diverged.any() for draw in trial
        ):
            yield name, islice(draws, max(warmup - _TRIAL, 0), None)


def _drawn_in(rng: np.random.Generator, guide: Guide, position: np.ndarray) -> np.ndarray:
    """Far out, the surrogate is poor and long steps are refused, so each chain makes two exact moves."""
    moves = np.zeros(len(position))
    for steps in (2, 4, 8, 16, 32, 64, 128):
        for draw in islice(chain(rng, guide, position, steps), 2):
            moves += (draw.position != position).any(axis=1)
            position = draw.position
        if moves.min() >= 2:
            break
    return position
