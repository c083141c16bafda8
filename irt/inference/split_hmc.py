"""Split Hamiltonian Monte Carlo (Shahbaba, Lan, Johnson and Neal, 2014) in whitened coordinates.

The potential is u.u / 2, whose motion is an exact rotation, plus a small residual that is felt through kicks.
The kicks may follow any approximate gradient: the steps stay reversible and keep volume, so the Metropolis
test on the exact potential makes the chain exact. All chains move together, as the rows of each array.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

_DIVERGENCE = 1000.0

Evaluation = tuple[np.ndarray, Callable[[], np.ndarray]]
"""The gradient to follow at some positions, and a way to get their exact potential if it is wanted."""
Target = Callable[[np.ndarray], Evaluation]


class ChainState(NamedTuple):
    position: np.ndarray
    potential: np.ndarray
    gradient: np.ndarray


class Draw(NamedTuple):
    """One transition of every chain."""

    position: np.ndarray
    acceptance: np.ndarray
    diverged: np.ndarray
    steps: int


def chain(rng: np.random.Generator, target: Target, position: np.ndarray, steps: int) -> Iterator[Draw]:
    with np.errstate(invalid="ignore", over="ignore"):
        gradient, potential = target(position)
        state = ChainState(position, potential(), gradient)
    while True:
        state, draw = _transition(rng, target, state, steps)
        yield draw


@np.errstate(invalid="ignore", over="ignore")
def _transition(
    rng: np.random.Generator, target: Target, state: ChainState, steps: int
) -> tuple[ChainState, Draw]:
    """About a quarter turn, which would give an independent draw from a Gaussian."""
    position, gradient = state.position, state.gradient
    velocity = rng.standard_normal(position.shape)
    energy = state.potential + (velocity**2).sum(axis=1) / 2
    angle = rng.uniform(0.9, 1.3, (len(position), 1)) * np.pi / 2 / steps
    cos, sin = np.cos(angle), np.sin(angle)
    for _ in range(steps):
        velocity = velocity - angle / 2 * (gradient - position)
        position, velocity = cos * position + sin * velocity, cos * velocity - sin * position
        gradient, potential = target(position)
        velocity = velocity - angle / 2 * (gradient - position)
    proposal = ChainState(position, potential(), gradient)
    error = proposal.potential + (velocity**2).sum(axis=1) / 2 - energy
    error = np.where(np.isfinite(error), error, np.inf)
    acceptance = np.exp(-np.maximum(error, 0))
    accepted = rng.random(len(error)) < acceptance
    state = ChainState(
        *(np.where(accepted, new.T, old.T).T for new, old in zip(proposal, state, strict=True))
    )
    return state, Draw(state.position, acceptance, error > _DIVERGENCE, steps)
