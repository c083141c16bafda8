"""The posterior as NumPy functions of the free coordinates, evaluated for several points at once.

The potential is minus the log posterior. The model and the likelihood are separate small programs. The
mode, the curvature and split HMC all call these, rather than each compiling a copy of its own.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from irt.inference.compiling import compiled
from irt.inference.design import Arrays, Design, Structure
from irt.inference.likelihood import Marginals
from irt.inference.packing import Packed, Sparse
from irt.models.family import Array


class Completed(NamedTuple):
    """The complete-data potential: as if the students' abilities were known to be spread as `counts` says."""

    prior: Array
    """Minus the log prior alone."""
    gradient: Array
    by_move: Array
    """[2, group]: the gradient in a shift and a log stretch of each group's nodes."""
    tables: Array


@compiled
def _completed(
    structure: Structure, arrays: Arrays, as_stated: Array, nodes: Array, inputs: Array, counts: Array
) -> Array:
    """Each row of `inputs` is a padded vector and then the moves; one array is quicker to pass than two."""
    # A cached program is never traced, so it needs no NumPyro.
    with jax.ensure_compile_time_eval():
        from irt.inference.model import potential

    def evaluate(inputs: Array, nodes: Array, counts: Array) -> tuple[Array, Array]:
        def likelihood(table: Array) -> Array:
            return (counts * (table - jax.lax.stop_gradient(table))).sum()

        vector, moves = inputs[: -2 * structure.groups], inputs[-2 * structure.groups :].reshape(2, -1, 1)
        return potential(
            structure, arrays, moves[0] + jnp.exp(moves[1]) * nodes, likelihood, as_stated, vector
        )

    return jax.vmap(jax.value_and_grad(evaluate, has_aux=True))(inputs, nodes, counts)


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
    def _on_device(self) -> tuple[Arrays, Array, Array, Array]:
        nothing = np.zeros((self.width, self.design.cell_count, len(self.nodes)))
        nodes = np.tile(self.nodes, (self.width, 1))
        return jax.device_put((self.design.arrays, nodes, np.float64(self.as_stated), nothing))

    def completed(
        self, points: np.ndarray, counts: Array = None, nodes: Array = None, moves: Array = 0
    ) -> Completed:
        arrays, own_nodes, as_stated, nothing = self._on_device
        nodes, counts = own_nodes if nodes is None else nodes, nothing if counts is None else counts
        structure, free = self.design.structure, self.design.free_slots
        inputs = np.zeros((self.width, structure.starts[-1] + 2 * structure.groups))
        inputs[:, free], inputs[:, self._move_slots] = points, moves
        (prior, tables), gradient = _completed(structure, arrays, as_stated, nodes, inputs, counts)
        gradient = np.asarray(gradient)
        return Completed(np.asarray(prior), gradient[:, free], gradient[:, self._move_slots], tables)

    def expected_counts(self, tables: Array) -> np.ndarray:
        return np.asarray(self.marginals(tables, self.nodes, with_counts=True)[1])

    def potential(self, points: np.ndarray) -> np.ndarray:
        prior, _, _, tables = self.completed(points)
        return prior - self.marginals(tables, self.nodes, with_counts=False)[0]

    def exact(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, Array]:
        """The potential, its gradient, and the expected counts."""
        prior, _, _, tables = self.completed(points)
        log_likelihood, counts = self.marginals(tables, self.nodes, with_counts=True)
        return prior - log_likelihood, self.completed(points, counts).gradient, counts

    def exact_at(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The potential and its gradient at one point, which reads the responses for one row only."""
        points = self.repeated(point)
        prior, _, _, tables = self.completed(points)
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
        _, of_prior, _, tables = self.completed(points, nodes=shares)
        log_likelihood, counts = self.marginals(np.hstack(list(np.asarray(tables)))[None], nodes, True)
        counts = np.stack(np.hsplit(np.asarray(counts)[0], self.width))
        gradients = self.completed(points, counts, shares).gradient
        return float(log_likelihood[0]), of_prior[0] + (gradients - of_prior).sum(axis=0)
