"""The marginal log-likelihood: each student's likelihood summed over a grid of abilities.

It sees only tables of log-probabilities, so it serves every family. All chains share one matrix product.
"""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial, reduce
from itertools import accumulate
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import log_softmax

from irt.inference.compiling import compiled
from irt.inference.packing import Packed, Sparse, Stack
from irt.models.family import Array

Precision = Literal["float32", "float64"]

# float32 errs by about 2e-6 a pattern, and a pattern's error counts once for each student who gave it.
_MAX_SQUARED_WEIGHTS = 5e6
# float64 underflows at exp(-708).
_MAX_LOG_RANGE = 600
# Far below this a float32 is subnormal, and NumPy's arithmetic many times slower.
_NEGLIGIBLE = -60.0
# Work is counted in patterns. In NumPy a tile costs a few hundred more than it holds.
_TILE_WORK = 300
_WORK_TO_COMPILE = 800_000
_WORK_TO_SHARE = 8000
# Horner's rule is unrolled, and on a long test it overflows.
_MAX_LINEAR_NODES = 64
# In float32, multiples of this add up exactly as long as they stay below 256.
_QUANTUM = 2.0**-16

_POOL = ThreadPoolExecutor(os.cpu_count(), "likelihood")


class Summed(NamedTuple):
    total: Array
    """[chain]: the log-likelihood."""
    spread: Callable[[], tuple[Array, Array]]
    """The expected students at each node: of those with each difference, and of all."""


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

    def add(stack: Stack, summed: Callable[..., Array], tile: Array, totals: Array) -> tuple[Array, Array]:
        differs, weight, given, usual, base_cells = (part[tile] for part in stack[2:])
        base = by_cell[base_cells].sum(axis=0) + log_weights
        total, spread = summed(by_cell[given] - by_cell[usual], base, differs, weight, precision)
        if not with_counts:
            return totals[0] + total, None
        moved, everyone = spread()
        cells = xp.concatenate([given, usual, base_cells])
        gains = xp.concatenate([moved, -moved, xp.broadcast_to(everyone, (len(base_cells), *everyone.shape))])
        return totals[0] + total, _added(totals[1], cells, gains)

    totals: Array = ((offset * by_cell).sum(axis=(0, 2)), offset.copy() if with_counts else None)
    for stacks, summed in ((packed.booklets, _linear if linear else _general), (packed.ragged, _general)):
        for stack in stacks:
            if xp is np:
                for tile in range(stack.start, stack.stop):
                    totals = add(stack, summed, tile, totals)
            else:
                # A GPU would otherwise multiply float32 with ten bits of precision.
                with jax.default_matmul_precision("highest"):
                    totals = jax.lax.fori_loop(stack.start, stack.stop, partial(add, stack, summed), totals)
    log_likelihood, counts = totals
    return log_likelihood, counts.transpose(1, 0, 2) if with_counts else None


@compiled
def _jitted(how: tuple[Precision, bool, bool], tables: Array, nodes: Array, packed: Packed) -> Array:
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
    # The base is shared by the tile's students, so its rounding error would add up rather than cancel.
    rounded = base[..., None].astype(precision)
    remainder = (base[..., None] - rounded).astype(precision)
    joint = xp.tensordot(changes.astype(precision).transpose(1, 2, 0), differs, 1) + rounded
    peak = joint.max(axis=1, keepdims=True)
    heights = xp.exp(xp.maximum(joint - peak + remainder, _NEGLIGIBLE))
    area = heights.sum(axis=1, keepdims=True)

    def spread() -> tuple[Array, Array]:
        students = heights * (weight.astype(precision) / area)
        return _totals(students, differs).astype(float), students.sum(axis=2).astype(float)

    return Summed((xp.log(area).astype(float) + peak)[:, 0] @ weight, spread)


def _linear(changes: Array, base: Array, differs: Array, weight: Array, precision: Precision) -> Summed:
    """As `_general`, where each change is a line in the node's number, which makes the sum a polynomial."""
    last = base.shape[1] - 1
    differs = differs.astype(precision)
    start = (differs @ weight.astype(precision)) @ changes[..., 0]
    slopes = (changes[..., -1] - changes[..., 0]).T / last
    # A slope's rounding error would add up over its students, so its leading bits are summed apart, exactly.
    coarse = jnp.round(slopes / _QUANTUM) * _QUANTUM
    parts = jnp.tensordot(jnp.stack([coarse, slopes - coarse]).astype(precision), differs, 1).astype(float)
    top = base.max(axis=1, keepdims=True)
    coefficients = jnp.where(top - base < _MAX_LOG_RANGE, jnp.exp(base - top), jnp.nan)
    ratio = jnp.exp(parts[0] + parts[1])
    area = _polynomial(coefficients, ratio)
    # XLA takes logarithms of float64 one at a time.
    mantissa, exponent = jnp.frexp(area)
    log_area = jnp.log(mantissa.astype(precision)) + exponent * np.log(2)

    def spread() -> tuple[Array, Array]:
        """Only the total and the mean node of a difference's students matter, so the end nodes hold all."""
        share = weight / area * _polynomial(coefficients * jnp.arange(last + 1) / last, ratio)
        ends = _totals(jnp.stack([weight - share, share], axis=1).astype(precision), differs)
        powers = accumulate([ratio] * last, jnp.multiply, initial=weight / area)
        everyone = coefficients * jnp.stack([power.sum(axis=1) for power in powers], axis=1)
        return jnp.zeros_like(changes).at[..., ::last].set(ends), everyone

    each = jnp.where(log_area < _MAX_LOG_RANGE, log_area + top, jnp.nan)
    return Summed(start + each @ weight, spread)


def _polynomial(coefficients: Array, x: Array) -> Array:
    """For coefficients[chain, power]. Horner's rule runs on four parts that the CPU works on side by side."""

    def horner(terms: Sequence[Array], x: Array) -> Array:
        return reduce(lambda total, term: total * x + term, terms[::-1])

    terms = list(coefficients.T[..., None])
    return horner([horner(terms[part::4], x**4) for part in range(4)], x)


def _sparse_marginal(
    sparse: Sparse, nodes: np.ndarray, with_counts: bool, tables: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As `marginal` in NumPy, in the precision of `tables`."""
    shape = -1, len(tables), len(nodes)
    joint = (sparse.answers @ np.hstack(list(tables))).reshape(shape)
    joint += log_softmax(-(nodes**2) / 2).astype(joint.dtype)
    peak = joint.max(axis=2, keepdims=True)
    heights = np.exp(np.maximum(joint - peak, _NEGLIGIBLE))
    area = heights.sum(axis=2, keepdims=True)
    log_likelihood = sparse.weight @ (np.log(area).astype(float) + peak)[..., 0]
    if not with_counts:
        return log_likelihood, np.zeros(0)
    heights *= (sparse.weight[:, None, None] / area).astype(area.dtype)
    counts = sparse.answers.T @ heights.reshape(len(heights), -1)
    return log_likelihood, counts.reshape(shape).swapaxes(0, 1).astype(float)


class Marginals:
    """Computes the likelihood in NumPy while there is little work, and then compiled, on every core.

    Each choice follows from the data and the calls made, never from a clock, so a seed repeats its draws.
    """

    def __init__(self, packed: Packed, linear: bool, sparse: Sparse | None) -> None:
        self.packed, self.linear, self.sparse = packed, linear, sparse
        squared_weights = sum(np.square(stack.weight).sum() for stack in packed.stacks)
        self.precision: Precision = "float32" if squared_weights < _MAX_SQUARED_WEIGHTS else "float64"
        self._work = sum(int(stack.stop) * (stack.weight.shape[1] + _TILE_WORK) for stack in packed.stacks)
        self._calls: Counter[tuple] = Counter()

    @cached_property
    def _shares(self) -> list[Packed]:
        """XLA leaves a loop over small tiles on one core, so threads each take a range of them."""
        count = 2 ** int(np.clip(np.log(self._work / _WORK_TO_SHARE) // np.log(8) + 1, 0, 4))
        packed = jax.device_put(self.packed)
        return [jax.device_put(packed.share(number, count)) for number in range(count)]

    @np.errstate(invalid="ignore", over="ignore")
    def __call__(self, tables: Array, nodes: np.ndarray, with_counts: bool) -> tuple[np.ndarray, Array]:
        if self.sparse:
            halves = np.array_split(np.asarray(tables).astype(self.precision), min(len(tables), 2))
            parts = _POOL.map(partial(_sparse_marginal, self.sparse, nodes, with_counts), halves)
            log_likelihood, counts = map(np.concatenate, zip(*parts, strict=True))
            return log_likelihood, counts
        kind = tables.shape, with_counts
        self._calls[kind] += 1
        # One table belongs to a short search or a check, and a batch to the curvature or a chain.
        expected = 200 if len(tables) > 1 else 5
        if self._work * (self._calls[kind] + expected) < _WORK_TO_COMPILE:
            return marginal(np.asarray(tables), nodes, self.packed, self.precision, with_counts)
        if self.linear and len(nodes) <= _MAX_LINEAR_NODES:
            quick = self._compiled(tables, nodes, with_counts, linear=True)
            if np.isfinite(quick[0]).all():
                return quick
        return self._compiled(tables, nodes, with_counts, linear=False)

    def _compiled(self, tables: Array, nodes: Array, with_counts: bool, linear: bool) -> tuple[Array, Array]:
        def run(share: Packed) -> tuple[np.ndarray, np.ndarray]:
            with jax.enable_x64(True):
                log_likelihood, counts = _jitted((self.precision, with_counts, linear), tables, nodes, share)
            return np.asarray(log_likelihood), np.asarray(counts if with_counts else 0)

        first, *rest = self._shares
        kind = tables.shape, with_counts, linear
        self._calls[kind] += 1
        # The first call compiles, which one thread should do for all.
        others = (map if self._calls[kind] == 1 else _POOL.map)(run, rest)
        log_likelihood, counts = map(sum, zip(run(first), *others, strict=True))
        return np.asarray(log_likelihood), counts
