"""NUTS on the continuous parameters, whitened at a mode, in turn with Gibbs sweeps over the field labels."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer import NUTS

from irt.clustering.unfolding import fields
from irt.clustering.unfolding.model import Problem, potential
from irt.clustering.unfolding.modes import Mode, whitening
from irt.models.family import Array

BLOCK = 250
"""Iterations a compiled call. Warm-up is one block."""
SWEEPS = 4
MAX_TREE_DEPTH = 7
START_SD = 1.5


class State(NamedTuple):
    key: Array
    position: Array
    """Whitened."""
    labels: Array
    log_step: Array


class Draws(NamedTuple):
    """Each array's first axis is the iteration."""

    vectors: np.ndarray
    labels: np.ndarray
    diverged: np.ndarray
    acceptance: np.ndarray
    gradients: np.ndarray

    @classmethod
    def joined(cls, blocks: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*blocks, strict=True)))


class Chain:
    """One chain, warmed up from an overdispersed start, that can be continued."""

    def __init__(self, mode: Mode, target: float, rng: np.random.Generator) -> None:
        self.mode, self.target, self._root = mode, target, whitening(mode)
        position = jnp.asarray(START_SD * rng.normal(size=len(mode.vector)))
        key = jax.random.key(rng.integers(2**32))
        self._state = State(key, position, jnp.asarray(mode.labels), jnp.asarray(np.log(0.2)))
        self._blocks: list[Draws] = []
        self._advance(rates=2 / (10 + np.arange(BLOCK)) ** 0.7)

    def _advance(self, rates: np.ndarray) -> Draws:
        mode = self.mode
        self._state, draws = _block(self._state, mode.problem, mode.vector, self._root, self.target, rates)
        return jax.device_get(draws)

    def extend_to(self, length: int) -> list[Draws]:
        while len(self._blocks) * BLOCK < length:
            self._blocks.append(self._advance(rates=np.zeros(BLOCK)))
        return self._blocks


@jax.jit
def _block(
    state: State, problem: Problem, centre: Array, root: Array, target: float, rates: Array
) -> tuple[State, Draws]:
    """`rates` are those of the step size's Robbins-Monro adaptation; zeros leave it fixed."""

    def iteration(state: State, rate: Array) -> tuple[State, Draws]:
        key, gibbs_key, nuts_key = jax.random.split(state.key, 3)
        points = problem.unpack(centre + root @ state.position).points
        labels = fields.relabel(gibbs_key, points, state.labels, problem.fields, SWEEPS)
        kernel = NUTS(
            potential_fn=lambda position: potential(centre + root @ position, problem, labels),
            adapt_step_size=False,
            adapt_mass_matrix=False,
            max_tree_depth=MAX_TREE_DEPTH,
        )
        start = kernel.init(nuts_key, 0, state.position)
        start = start._replace(adapt_state=start.adapt_state._replace(step_size=jnp.exp(state.log_step)))
        end = kernel.sample(start, (), {})
        log_step = state.log_step + rate * (end.accept_prob - target)
        draw = Draws(centre + root @ end.z, labels, end.diverging, end.accept_prob, end.num_steps)
        return State(key, end.z, labels, log_step), draw

    return jax.lax.scan(iteration, state, rates)
