"""Split Hamiltonian Monte Carlo (Shahbaba, Lan, Johnson and Neal, 2014) in whitened coordinates.

The potential is u.u / 2, whose motion is an exact rotation, plus a small residual that is felt through kicks.
The kicks may follow any approximate gradient: the steps stay reversible and keep volume, so the Metropolis
test on the exact potential makes the chain exact. All chains move together, as the rows of each array.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

_DIVERGENCE = 1000.0


class ChainState(NamedTuple):
    position: np.ndarray
    potential: np.ndarray
    point: np.ndarray
    """The position in the model's coordinates."""


class Target(NamedTuple):
    gradient: Callable[[np.ndarray], np.ndarray]
    """The gradient to follow at some positions."""
    state: Callable[[np.ndarray], ChainState]
    """Those positions with their exact potential."""


class Draw(NamedTuple):
    """One transition of every chain."""

    state: ChainState
    acceptance: np.ndarray
    diverged: np.ndarray
    steps: int


def chain(rng: np.random.Generator, target: Target, position: np.ndarray, steps: int) -> Iterator[Draw]:
    with np.errstate(invalid="ignore", over="ignore"):
        state = target.state(position)
    while True:
        yield (draw := _transition(rng, target, state, steps))
        state = draw.state


@np.errstate(invalid="ignore", over="ignore")
def _transition(rng: np.random.Generator, target: Target, state: ChainState, steps: int) -> Draw:
    """About a quarter turn, which would give an independent draw from a Gaussian.

    Each step has its kick in the middle, which errs about half as much as half a kick at each end.
    """
    position, velocity = state.position, rng.standard_normal(state.position.shape)
    energy = state.potential + (velocity**2).sum(axis=1) / 2
    angle = rng.uniform(0.9, 1.3, (len(position), 1)) * np.pi / 2 / steps
    cos, sin = np.cos(angle / 2), np.sin(angle / 2)
    for _ in range(steps):
        position, velocity = cos * position + sin * velocity, cos * velocity - sin * position
        velocity = velocity - angle * (target.gradient(position) - position)
        position, velocity = cos * position + sin * velocity, cos * velocity - sin * position
    proposal = target.state(position)
    error = proposal.potential + (velocity**2).sum(axis=1) / 2 - energy
    error = np.where(np.isfinite(error), error, np.inf)
    acceptance = np.exp(-np.maximum(error, 0))
    accepted = rng.random(len(error)) < acceptance
    state = ChainState(
        *(np.where(accepted, new.T, old.T).T for new, old in zip(proposal, state, strict=True))
    )
    return Draw(state, acceptance, error > _DIVERGENCE, steps)
