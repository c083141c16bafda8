"""The posterior as NumPy functions of the free coordinates, evaluated for several points at once.

The potential is minus the log posterior. The model and the likelihood are separate small programs. The
mode, the curvature and split HMC all call these, rather than each compiling a copy of its own.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from irt.inference.compiling import compiled
from irt.inference.design import Arrays, Design, Structure
from irt.inference.likelihood import Marginals
from irt.inference.packing import Packed, Sparse
from irt.models.family import Array


class Curves(NamedTuple):
    prior: np.ndarray
    """Minus the log prior."""
    tables: Array
    """[point, cell, node]: the log-probabilities."""


class Completed(NamedTuple):
    """The complete-data gradient: as if the students' abilities were known to be spread as `counts` says."""

    gradient: np.ndarray
    by_move: np.ndarray
    """[2, group]: the gradient in a shift and a log stretch of each group's nodes."""


def _model(structure: Structure, arrays: Arrays, as_stated: Array, nodes: Array, inputs: Array) -> Array:
    """Each row of `inputs` is a padded vector and then the moves; one array is quicker to pass than two."""
    # A cached program is never traced, so it needs no NumPyro.
    with jax.ensure_compile_time_eval():
        from irt.inference.model import potential

    def evaluate(inputs: Array, nodes: Array) -> tuple[Array, Array]:
        vector, moves = inputs[: -2 * structure.groups], inputs[-2 * structure.groups :].reshape(2, -1, 1)
        moved = moves[0] + jnp.exp(moves[1]) * nodes
        return potential(structure, arrays, moved, lambda _: 0.0, as_stated, vector)

    return jax.vmap(evaluate)(inputs, nodes)


_curves = compiled(_model)


@compiled
def _gradient(
    structure: Structure, arrays: Arrays, as_stated: Array, nodes: Array, inputs: Array, counts: Array
) -> Array:
    _, backwards = jax.vjp(partial(_model, structure, arrays, as_stated, nodes), inputs)
    return backwards((jnp.ones(len(inputs)), -counts))[0]


@dataclass(frozen=True, eq=False)
class Posterior:
    """Methods take [width, free coordinate] and need JAX in 64-bit mode."""

    design: Design
    packed: Packed
    nodes: np.ndarray
    width: int
    as_stated: bool = False
    sample: Packed | None = None
    """A few of the students, weighted to stand for all, where there are many."""
    sparse: Sparse | None = None
    """The same patterns as `packed`, where this form is quicker."""

    @cached_property
    def _move_slots(self) -> np.ndarray:
        structure = self.design.structure
        slots = structure.starts[-1] + np.arange(2 * structure.groups).reshape(2, -1)
        return slots[:, : len(self.design.groups)]

    @cached_property
    def marginals(self) -> Marginals:
        linear = all(bucket.family.linear for bucket in self.design.structure.buckets)
        return Marginals(self.packed, linear, self.sparse)

    @cached_property
    def _on_device(self) -> tuple[Arrays, Array, Array]:
        nodes = np.tile(self.nodes, (self.width, 1))
        return jax.device_put((self.design.arrays, np.float64(self.as_stated), nodes))

    def _arguments(self, points: np.ndarray, nodes: Array, moves: Array) -> tuple[Array, ...]:
        structure, (arrays, as_stated, own_nodes) = self.design.structure, self._on_device
        inputs = np.zeros((self.width, structure.starts[-1] + 2 * structure.groups))
        inputs[:, self.design.free_slots], inputs[:, self._move_slots] = points, moves
        return structure, arrays, as_stated, own_nodes if nodes is None else nodes, inputs

    def curves(self, points: np.ndarray, nodes: Array = None) -> Curves:
        prior, tables = _curves(*self._arguments(points, nodes, 0))
        return Curves(np.asarray(prior), tables)

    def completed(
        self, points: np.ndarray, counts: Array, nodes: Array = None, moves: Array = 0
    ) -> Completed:
        gradient = np.asarray(_gradient(*self._arguments(points, nodes, moves), counts))
        return Completed(gradient[:, self.design.free_slots], gradient[:, self._move_slots])

    def expected_counts(self, tables: Array) -> np.ndarray:
        return np.asarray(self.marginals(tables, self.nodes, with_counts=True)[1])

    def potential(self, points: np.ndarray) -> np.ndarray:
        prior, tables = self.curves(points)
        return prior - self.marginals(tables, self.nodes, with_counts=False)[0]

    def exact(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, Array]:
        """The potential, its gradient, and the expected counts."""
        prior, tables = self.curves(points)
        log_likelihood, counts = self.marginals(tables, self.nodes, with_counts=True)
        return prior - log_likelihood, self.completed(points, counts).gradient, counts

    def exact_at(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The potential and its gradient at one point, which reads the responses for one row only."""
        points = self.repeated(point)
        prior, tables = self.curves(points)
        log_likelihood, counts = self.marginals(np.asarray(tables)[:1], self.nodes, with_counts=True)
        gradients = self.completed(points, np.tile(counts, (self.width, 1, 1))).gradient
        return prior[0] - log_likelihood[0], gradients[0]

    def repeated(self, point: np.ndarray) -> np.ndarray:
        return np.tile(point, (self.width, 1))

    def on_finer_grid(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-likelihood and the potential's gradient on a grid that is both finer and wider."""
        count = self.width * len(self.nodes)
        nodes = np.linspace(self.nodes[0], self.nodes[-1], count) * min(2, np.sqrt(self.width))
        # Each row of the batch takes a share of the nodes, which reuses the compiled model.
        points, shares = self.repeated(point), nodes.reshape(self.width, -1)
        tables = self.curves(points, shares).tables
        log_likelihood, counts = self.marginals(np.hstack(list(np.asarray(tables)))[None], nodes, True)
        counts = np.stack(np.hsplit(np.asarray(counts)[0], self.width))
        gradients, of_prior = (self.completed(points, own, shares).gradient for own in (counts, 0 * counts))
        return float(log_likelihood[0]), of_prior[0] + (gradients - of_prior).sum(axis=0)
