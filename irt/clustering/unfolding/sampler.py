"""NUTS on the continuous parameters, whitened at a mode, in turn with Gibbs sweeps over the field labels."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer import NUTS

from irt.clustering.unfolding import fields
from irt.clustering.unfolding.model import Problem, potential
from irt.clustering.unfolding.modes import LocalMode, whitening
from irt.models.family import Array

SEGMENT = 250
"""The number of iterations in one compiled call."""
WARM_UP = 2 * SEGMENT
SWEEPS = 4
MAX_TREE_DEPTH = 7
START_SD = 1.5
# An item within this many SDs of the origin might cross it, so it turns about a far pole instead.
CLEAR_OF_ORIGIN, FAR_POLE = 6, 100.0


class Coordinates(NamedTuple):
    """The coordinates in which the posterior is nearly a standard normal.

    An item's mean answer fixes its distance from the students far better than its direction, so its
    posterior is an arc. A step across its radius is therefore taken along a circle.
    """

    centre: Array
    root: Array
    radii: Array
    """float[item]: the radius of each item's circle."""

    @classmethod
    def at(cls, mode: LocalMode) -> Self:
        root = whitening(mode)
        rows = root[: mode.points.size].reshape(*mode.points.shape, -1)
        radii = np.linalg.norm(mode.points, axis=1)
        outward_sds = np.linalg.norm(np.einsum("ix,ixp->ip", mode.points, rows), axis=1) / radii
        return cls(mode.vector, root, np.where(radii > CLEAR_OF_ORIGIN * outward_sds, radii, FAR_POLE))

    def vector(self, position: Array) -> tuple[Array, Array]:
        """The parameters, and the log Jacobian up to a constant."""
        step, size = self.root @ position, 2 * len(self.radii)
        home, moves = self.centre[:size].reshape(-1, 2), step[:size].reshape(-1, 2)
        outward = home / jnp.linalg.norm(home, axis=1, keepdims=True)
        across = outward[:, ::-1] * np.array([-1, 1])
        radii = self.radii[:, None]
        lengths = radii + jnp.sum(moves * outward, axis=1, keepdims=True)
        angles = jnp.sum(moves * across, axis=1, keepdims=True) / radii
        points = home + (lengths * jnp.cos(angles) - radii) * outward + lengths * jnp.sin(angles) * across
        return (self.centre + step).at[:size].set(points.ravel()), jnp.log(jnp.abs(lengths)).sum()


def widening(positions: np.ndarray) -> np.ndarray:
    """Stretches the directions in which `positions` spread more than a standard normal would by chance."""
    variances, axes = np.linalg.eigh(np.cov(positions.T))
    edge = (1 + np.sqrt(len(variances) / len(positions))) ** 2  # The edge of the Marchenko-Pastur law.
    return axes * np.sqrt(np.maximum(variances - edge + 1, 1))


class UnfoldingState(NamedTuple):
    key: Array
    position: Array
    labels: Array
    log_step: Array


class Draws(NamedTuple):
    """Each array's first axis is the iteration."""

    vectors: Array
    labels: Array
    diverged: Array
    acceptance: Array
    gradients: Array

    @classmethod
    def joined(cls, segments: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*segments, strict=True)))


class Chain:
    """One chain, warmed up from an overdispersed start, that can be continued."""

    def __init__(self, mode: LocalMode, target: float, rng: np.random.Generator) -> None:
        self.mode, self.target, self._coordinates = mode, target, Coordinates.at(mode)
        position = jnp.asarray(START_SD * rng.normal(size=len(mode.vector)))
        key = jax.random.key(rng.integers(2**32))
        self._state = UnfoldingState(key, position, jnp.asarray(mode.labels), jnp.asarray(np.log(0.2)))
        self._segments: list[Draws] = []
        rates = 2 / (10 + np.arange(SEGMENT)) ** 0.7
        stretch = widening(self._advance(rates)[1][SEGMENT // 10 :])
        self._coordinates = self._coordinates._replace(root=self._coordinates.root @ stretch)
        self._state = self._state._replace(
            position=jnp.asarray(np.linalg.solve(stretch, self._state.position))
        )
        self._advance(rates)

    def _advance(self, rates: np.ndarray) -> tuple[Draws, np.ndarray]:
        self._state, drawn = _segment(self._state, self.mode.problem, self._coordinates, self.target, rates)
        return jax.device_get(drawn)

    def extend_to(self, length: int) -> list[Draws]:
        while len(self._segments) * SEGMENT < length:
            self._segments.append(self._advance(rates=np.zeros(SEGMENT))[0])
        return self._segments


@jax.jit
def _segment(
    state: UnfoldingState, problem: Problem, coordinates: Coordinates, target: float, rates: Array
) -> tuple[UnfoldingState, tuple[Draws, Array]]:
    """`rates` are those of the step size's Robbins-Monro adaptation; zeros leave it fixed."""

    def iteration(state: UnfoldingState, rate: Array) -> tuple[UnfoldingState, tuple[Draws, Array]]:
        key, gibbs_key, nuts_key = jax.random.split(state.key, 3)
        points = problem.unpack(coordinates.vector(state.position)[0]).points
        labels = fields.relabel(gibbs_key, points, state.labels, problem.fields, SWEEPS)

        def energy(position: Array) -> Array:
            vector, log_jacobian = coordinates.vector(position)
            return potential(vector, problem, labels) - log_jacobian

        kernel = NUTS(
            potential_fn=energy, adapt_step_size=False, adapt_mass_matrix=False, max_tree_depth=MAX_TREE_DEPTH
        )
        start = kernel.init(nuts_key, 0, state.position)
        start = start._replace(adapt_state=start.adapt_state._replace(step_size=jnp.exp(state.log_step)))
        end = kernel.sample(start, (), {})
        log_step = state.log_step + rate * (end.accept_prob - target)
        draw = Draws(coordinates.vector(end.z)[0], labels, end.diverging, end.accept_prob, end.num_steps)
        return UnfoldingState(key, end.z, labels, log_step), (draw, end.z)

    return jax.lax.scan(iteration, state, rates)
