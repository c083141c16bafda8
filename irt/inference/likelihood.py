"""The marginal log-likelihood: each student's likelihood summed over a grid of abilities.

It sees only tables of log-probabilities, so it serves every family. All chains share one matrix product.
"""

from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np

from irt.inference.blocks import Packed, Stack
from irt.models.family import Array

Precision = Literal["float32", "float64"]

# float32 errs by about 2e-6 a pattern, and a pattern's error counts once for each student who gave it.
_MOST_SQUARED_WEIGHTS = 5e6
# float64 ends at exp(-708).
_MOST_LOG_RANGE = 600


def precision_for(packed: Packed) -> Precision:
    squared_weights = sum(np.square(stack.weight).sum() for stack in (*packed.booklets, *packed.ragged))
    return "float32" if squared_weights < _MOST_SQUARED_WEIGHTS else "float64"


@partial(jax.jit, static_argnames=("precision", "with_counts", "linear"))
def marginal(
    tables: Array, nodes: Array, packed: Packed, precision: Precision, with_counts: bool, linear: bool = False
) -> tuple[Array, Array]:
    """For tables[chain, cell, node], the log-likelihood of each chain and, if asked, its gradient.

    By Fisher's identity that gradient is the expected count of each cell's answer at each node. `linear` is a
    short cut for tables of linear families, which gives no finite value where a test is too long for it.
    """
    log_weights = jax.nn.log_softmax(-(nodes**2) / 2)
    by_cell = tables.transpose(1, 0, 2)
    offset = jnp.broadcast_to(packed.offset[:, None, None] / len(nodes), by_cell.shape)

    def add(stack: Stack, summed: Array, block: Array, totals: tuple[Array, Array]) -> tuple[Array, Array]:
        differs, weight, given, usual, base_cells = (part[block] for part in stack[1:])
        base = by_cell[base_cells].sum(axis=0) + log_weights
        each, moved, everyone = summed(by_cell[given] - by_cell[usual], base, differs, weight, precision)
        if not with_counts:
            return totals[0] + each @ weight, None
        everyone = jnp.broadcast_to(everyone, (len(base_cells), *everyone.shape))
        cells = jnp.concatenate([given, usual, base_cells])
        return totals[0] + each @ weight, totals[1].at[cells].add(jnp.concatenate([moved, -moved, everyone]))

    totals = ((offset * by_cell).sum(axis=(0, 2)), offset if with_counts else None)
    for stacks, summed in ((packed.booklets, _linear if linear else _general), (packed.ragged, _general)):
        for stack in stacks:
            totals = jax.lax.fori_loop(0, stack.used, partial(add, stack, summed), totals)
    log_likelihood, counts = totals
    return log_likelihood, counts.transpose(1, 0, 2) if with_counts else None


def _general(changes: Array, base: Array, differs: Array, weight: Array, precision: Precision) -> Array:
    """For changes[difference, chain, node] and base[chain, node]: each pattern's log-likelihood, the expected
    students at each node with each difference, and all students at each node."""
    differs = differs.astype(precision)
    # The base is shared by the block's students, so its rounding error would add up rather than cancel.
    rounded = base[..., None].astype(precision)
    remainder = (base[..., None] - rounded).astype(precision)
    # [chain, node, pattern]. A GPU would otherwise multiply float32 with ten bits of precision.
    joint = (
        jnp.tensordot(changes.astype(precision).transpose(1, 2, 0), differs, 1, precision="highest") + rounded
    )
    peak = joint.max(axis=1, keepdims=True)
    heights = jnp.exp(joint - peak + remainder)
    area = heights.sum(axis=1, keepdims=True)
    students = heights * (weight.astype(precision) / area)
    moved = jnp.tensordot(differs, students, (1, 2), precision="highest")
    return (jnp.log(area).astype(float) + peak)[:, 0], moved.astype(float), students.sum(axis=2).astype(float)


def _linear(changes: Array, base: Array, differs: Array, weight: Array, precision: Precision) -> Array:
    """As `_general`, where each change is a line in the node's number, which makes the sum a polynomial.

    Only the total and the mean node of a difference's students matter, so the two end nodes hold them all.
    """
    last = base.shape[1] - 1
    differs = differs.astype(float)
    lines = jnp.stack([changes[..., 0].T, (changes[..., -1] - changes[..., 0]).T / last])
    start, rise = jnp.tensordot(lines, differs, 1)
    top = base.max(axis=1, keepdims=True)
    coefficients = jnp.where(top - base < _MOST_LOG_RANGE, jnp.exp(base - top), jnp.nan)
    log_area = jnp.log(jnp.polyval(coefficients.T[::-1, :, None], jnp.exp(rise), unroll=last + 1)) + top
    number = jnp.arange(last + 1.0)[:, None]
    logs = base[..., None] + number * rise[:, None] - log_area[:, None]
    students = jnp.exp(logs.astype(precision)) * weight.astype(precision)
    share = (students * (number / last).astype(precision)).sum(axis=1)
    ends = jnp.tensordot(differs, jnp.stack([weight - share, share], axis=1), (1, 2))
    moved = jnp.zeros_like(changes).at[..., ::last].set(ends)
    return start + log_area, moved, students.sum(axis=2).astype(float)
