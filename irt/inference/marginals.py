"""Where the likelihood is computed: in NumPy while there is little of it, then compiled and on every core."""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import jax
import numpy as np

from irt.inference.blocks import Packed
from irt.inference.likelihood import compiled_marginal, marginal, precision_for
from irt.models.family import Array

# Work is counted in patterns. In NumPy a block costs a few hundred more than it holds.
_BLOCK_WORK = 300
_WORK_TO_COMPILE = 800_000
_WORK_TO_SHARE = 8000
# Horner's rule is unrolled, and on a long test it overflows.
_MOST_LINEAR_NODES = 64

_POOL = ThreadPoolExecutor(os.cpu_count(), "likelihood")


class Marginals:
    """Every choice follows from the data and the calls made, not a clock, so a seed repeats its draws."""

    def __init__(self, packed: Packed, linear: bool) -> None:
        self.packed, self.linear, self.precision = packed, linear, precision_for(packed)
        self._work = sum(int(stack.stop) * (stack.weight.shape[1] + _BLOCK_WORK) for stack in packed.stacks)
        self._calls: Counter[tuple] = Counter()

    @cached_property
    def _shares(self) -> list[Packed]:
        """XLA leaves a loop over small blocks on one core, so threads each take a range of them."""
        count = 2 ** int(np.clip(np.log(self._work / _WORK_TO_SHARE) // np.log(8) + 1, 0, 4))
        packed = jax.device_put(self.packed)
        return [jax.device_put(packed.share(number, count)) for number in range(count)]

    @np.errstate(invalid="ignore", over="ignore")
    def __call__(self, tables: Array, nodes: np.ndarray, with_counts: bool) -> tuple[np.ndarray, Array]:
        kind = tables.shape, with_counts
        self._calls[kind] += 1
        # One table belongs to a short search or a check, and a batch to the curvature or a chain.
        expected = 200 if len(tables) > 1 else 5
        if self._work * (self._calls[kind] + expected) < _WORK_TO_COMPILE:
            return marginal(np.asarray(tables), nodes, self.packed, self.precision, with_counts)
        if self.linear and len(nodes) <= _MOST_LINEAR_NODES:
            quick = self._compiled(tables, nodes, with_counts, linear=True)
            if np.isfinite(quick[0]).all():
                return quick
        return self._compiled(tables, nodes, with_counts, linear=False)

    def _compiled(
        self, tables: Array, nodes: Array, with_counts: bool, linear: bool
    ) -> tuple[np.ndarray, Array]:
        def run(share: Packed) -> tuple[np.ndarray, np.ndarray]:
            with jax.enable_x64(True):
                log_likelihood, counts = compiled_marginal(
                    (self.precision, with_counts, linear), tables, nodes, share
                )
            return np.asarray(log_likelihood), np.asarray(counts if with_counts else 0)

        first, *rest = self._shares
        kind = tables.shape, with_counts, linear
        self._calls[kind] += 1
        # The first call compiles, which one thread should do for all.
        others = (map if self._calls[kind] == 1 else _POOL.map)(run, rest)
        log_likelihood, counts = map(sum, zip(run(first), *others, strict=True))
        return np.asarray(log_likelihood), counts
