"""The marginal log-likelihood: each student's likelihood summed over a grid of abilities.

It sees only tables of log-probabilities, so it serves every family. All chains share one matrix product.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from irt.inference.blocks import Packed, Stack
from irt.inference.compiling import compiled
from irt.models.family import Array

Precision = Literal["float32", "float64"]

# float32 errs by about 2e-6 a pattern, and a pattern's error counts once for each student who gave it.
_MOST_SQUARED_WEIGHTS = 5e6
# float64 ends at exp(-708).
_MOST_LOG_RANGE = 600
# Far below this a float32 is subnormal, and NumPy's arithmetic many times slower.
_NEGLIGIBLE = -60.0


class Summed(NamedTuple):
    each: Array
    """[chain, pattern]: the log-likelihood."""
    spread: Callable[[], tuple[Array, Array]]
    """The expected students at each node: of those with each difference, and of all."""


def precision_for(packed: Packed) -> Precision:
    squared_weights = sum(np.square(stack.weight).sum() for stack in packed.stacks)
    return "float32" if squared_weights < _MOST_SQUARED_WEIGHTS else "float64"


def marginal(
    tables: Array, nodes: Array, packed: Packed, precision: Precision, with_counts: bool, linear: bool = False
) -> tuple[Array, Array]:
    """For tables[chain, cell, node], the log-likelihood of each chain and, if asked, its gradient.

    By Fisher's identity that gradient is the expected count of each cell's answer at each node. `linear` is a
    short cut for tables of linear families, which gives no finite value where a test is too long for it.
    It runs in NumPy too, without that short cut, since little work does not repay compilation.
    """
    xp = tables.__array_namespace__()
    log_weights = -(nodes**2) / 2 - xp.log(xp.exp(-(nodes**2) / 2).sum())
    by_cell = tables.transpose(1, 0, 2)
    offset = xp.broadcast_to(packed.offset[:, None, None] / len(nodes), by_cell.shape)

    def add(stack: Stack, summed: Callable[..., Array], block: Array, totals: Array) -> tuple[Array, Array]:
        differs, weight, given, usual, base_cells = (part[block] for part in stack[2:])
        base = by_cell[base_cells].sum(axis=0) + log_weights
        each, spread = summed(by_cell[given] - by_cell[usual], base, differs, weight, precision)
        if not with_counts:
            return totals[0] + each @ weight, None
        moved, everyone = spread()
        cells = xp.concatenate([given, usual, base_cells])
        gains = xp.concatenate([moved, -moved, xp.broadcast_to(everyone, (len(base_cells), *everyone.shape))])
        return totals[0] + each @ weight, _added(totals[1], cells, gains)

    totals: Array = ((offset * by_cell).sum(axis=(0, 2)), offset.copy() if with_counts else None)
    for stacks, summed in ((packed.booklets, _linear if linear else _general), (packed.ragged, _general)):
        for stack in stacks:
            if xp is np:
                for block in range(stack.start, stack.stop):
                    totals = add(stack, summed, block, totals)
            else:
                # A GPU would otherwise multiply float32 with ten bits of precision.
                with jax.default_matmul_precision("highest"):
                    totals = jax.lax.fori_loop(stack.start, stack.stop, partial(add, stack, summed), totals)
    log_likelihood, counts = totals
    return log_likelihood, counts.transpose(1, 0, 2) if with_counts else None


@compiled
def compiled_marginal(
    how: tuple[Precision, bool, bool], tables: Array, nodes: Array, packed: Packed
) -> Array:
    return marginal(tables, nodes, packed, *how)


def _added(counts: Array, cells: Array, gains: Array) -> Array:
    if isinstance(counts, np.ndarray):
        np.add.at(counts, cells, gains)
        return counts
    return counts.at[cells].add(gains)


def _totals(students: Array, differs: Array) -> Array:
    """[difference, chain, node]. With the operands the other way round, XLA takes three times as long."""
    chains, nodes, patterns = students.shape
    return (students.reshape(-1, patterns) @ differs.T).T.reshape(-1, chains, nodes)


def _general(changes: Array, base: Array, differs: Array, weight: Array, precision: Precision) -> Summed:
    """For changes[difference, chain, node] and base[chain, node]."""
    xp = changes.__array_namespace__()
    differs = differs.astype(precision)
    # The base is shared by the block's students, so its rounding error would add up rather than cancel.
    rounded = base[..., None].astype(precision)
    remainder = (base[..., None] - rounded).astype(precision)
    joint = xp.tensordot(changes.astype(precision).transpose(1, 2, 0), differs, 1) + rounded
    peak = joint.max(axis=1, keepdims=True)
    heights = xp.exp(xp.maximum(joint - peak + remainder, _NEGLIGIBLE))
    area = heights.sum(axis=1, keepdims=True)

    def spread() -> tuple[Array, Array]:
        students = heights * (weight.astype(precision) / area)
        return _totals(students, differs).astype(float), students.sum(axis=2).astype(float)

    return Summed((xp.log(area).astype(float) + peak)[:, 0], spread)


def _linear(changes: Array, base: Array, differs: Array, weight: Array, precision: Precision) -> Summed:
    """As `_general`, where each change is a line in the node's number, which makes the sum a polynomial."""
    last = base.shape[1] - 1
    differs = differs.astype(float)
    lines = jnp.stack([changes[..., 0].T, (changes[..., -1] - changes[..., 0]).T / last])
    start, rise = jnp.tensordot(lines, differs, 1)
    top = base.max(axis=1, keepdims=True)
    coefficients = jnp.where(top - base < _MOST_LOG_RANGE, jnp.exp(base - top), jnp.nan)
    log_area = jnp.log(jnp.polyval(coefficients.T[::-1, :, None], jnp.exp(rise), unroll=last + 1)) + top

    def spread() -> tuple[Array, Array]:
        """Only the total and the mean node of a difference's students matter, so the end nodes hold all."""
        number = jnp.arange(last + 1.0)[:, None]
        logs = base[..., None] + number * rise[:, None] - log_area[:, None]
        students = jnp.exp(logs.astype(precision)) * weight.astype(precision)
        height = (number / last).astype(precision)
        # XLA fuses this sum well for several chains, and takes six times as long over it for one.
        share = (height.T @ students)[:, 0] if len(base) == 1 else (students * height).sum(axis=1)
        ends = _totals(jnp.stack([weight - share, share], axis=1), differs)
        return jnp.zeros_like(changes).at[..., ::last].set(ends), students.sum(axis=2).astype(float)

    return Summed(start + log_area, spread)
