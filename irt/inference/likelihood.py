"""The marginal log-likelihood: each student's likelihood summed over a grid of abilities.

It sees only tables of log-probabilities, so it serves every family. All chains share one matrix product.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from irt.inference.blocks import Packed, Stack
from irt.models.family import Array

# float32 errs by about 2e-6 a pattern, and a pattern's error counts once for each student who gave it.
_MOST_SQUARED_WEIGHTS = 5e6


def precision_for(packed: Packed) -> str:
    squared_weights = sum(np.square(stack.weight).sum() for stack in packed.stacks)
    return "float32" if squared_weights < _MOST_SQUARED_WEIGHTS else "float64"


@partial(jax.jit, static_argnames=("precision", "with_counts"))
def marginal(
    tables: Array, nodes: Array, packed: Packed, precision: str, with_counts: bool
) -> tuple[Array, Array]:
    """For tables[chain, cell, node], the log-likelihood of each chain and, if asked, its gradient.

    By Fisher's identity that gradient is the expected count of each cell's answer at each node.
    """
    log_weights = jax.nn.log_softmax(-(nodes**2) / 2)
    by_cell = tables.transpose(1, 0, 2)
    offset = jnp.broadcast_to(packed.offset[:, None, None] / len(nodes), by_cell.shape)
    totals = ((offset * by_cell).sum(axis=(0, 2)), offset if with_counts else None)
    for stack in packed.stacks:
        totals = jax.lax.fori_loop(
            0, stack.used, partial(_add_block, by_cell, log_weights, stack, precision), totals
        )
    log_likelihood, counts = totals
    return log_likelihood, counts.transpose(1, 0, 2) if with_counts else None


def _add_block(
    by_cell: Array,
    log_weights: Array,
    stack: Stack,
    precision: str,
    block: Array,
    totals: tuple[Array, Array],
) -> tuple[Array, Array]:
    log_likelihood, counts = totals
    differs, weight, given, usual, base_cells = (part[block] for part in stack[1:])
    differs = differs.astype(precision)
    changes = (by_cell[given] - by_cell[usual]).astype(precision)
    base = (by_cell[base_cells].sum(axis=0) + log_weights)[..., None]
    # The base is shared by the block's students, so its rounding error would add up rather than cancel.
    rounded = base.astype(precision)
    remainder = (base - rounded).astype(precision)
    # [chain, node, pattern]. A GPU would otherwise multiply float32 with ten bits of precision.
    joint = jnp.tensordot(changes.transpose(1, 2, 0), differs, 1, precision="highest") + rounded
    peak = joint.max(axis=1, keepdims=True)
    heights = jnp.exp(joint - peak + remainder)
    area = heights.sum(axis=1, keepdims=True)
    log_likelihood += (jnp.log(area).astype(float) + peak)[:, 0] @ weight
    if counts is not None:
        students = heights * (weight.astype(precision) / area)
        moved = jnp.tensordot(differs, students, (1, 2), precision="highest").astype(float)
        everyone = jnp.broadcast_to(students.sum(axis=2).astype(float), (len(base_cells), *moved.shape[1:]))
        cells = jnp.concatenate([given, usual, base_cells])
        counts = counts.at[cells].add(jnp.concatenate([moved, -moved, everyone]))
    return log_likelihood, counts
