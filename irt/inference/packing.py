"""Responses packed for the likelihood, so that its cost follows the answers given.

A tile is a slice of one group's distinct response patterns. Each pattern is stored as its differences from
the tile's most common answers, with a missing answer as one more category. Items that nobody in a tile saw
therefore cost nothing. A cell is a row of the table of log-probabilities: one group, item and category.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from irt.inference.design import Design, padded
from irt.models.family import Array
from irt.patterns import booklets, distinct_rows
from irt.responses import MISSING, Responses

_TILE_SIZES = (16, 64, 256, 512, 1024, 2048)
# Fetching a tile's rows of the table takes about as long as this many of its students.
_FETCH_COST = 100
# A booklet with fewer patterns shares its tiles with other booklets.
_OWN_TILES = 32
# An answer in a sparse matrix takes about as long as this many entries of a tile.
_SPARSE_COST = 25


class Stack(NamedTuple):
    """Tiles of one shape. Padding has weight 0 and points at the table's row of zeros."""

    start: Array
    stop: Array
    differs: Array
    """int8[tile, difference, pattern]"""
    weight: Array
    """[tile, pattern]: how many students."""
    given: Array
    """[tile, difference]: the cell of the answer that was given."""
    usual: Array
    """[tile, difference]: the cell of the tile's most common answer to that item."""
    base: Array
    """[tile, item]: the cells of the most common answers."""


class Packed(NamedTuple):
    booklets: tuple[Stack, ...]
    """At most one stack, in each tile of which all students saw the same items."""
    ragged: tuple[Stack, ...]
    offset: Array
    """[cell]: answers left over by collapsing to raw scores, whose effect does not depend on ability."""

    @property
    def stacks(self) -> tuple[Stack, ...]:
        return (*self.booklets, *self.ragged)

    def share(self, number: int, count: int) -> "Packed":
        """One of `count` parts, whose log-likelihoods add up to the whole."""

        def part(stack: Stack) -> Stack:
            start, stop = (np.int32(int(stack.stop) * end // count) for end in (number, number + 1))
            return stack._replace(start=start, stop=stop)

        offset = np.asarray(self.offset) / count
        return Packed(tuple(map(part, self.booklets)), tuple(map(part, self.ragged)), offset)


class Sparse(NamedTuple):
    answers: csr_array
    """[pattern, cell]: 1 for each answer."""
    weight: np.ndarray


class Patterns(NamedTuple):
    categories: np.ndarray
    weight: np.ndarray


class _Run(NamedTuple):
    patterns: Patterns
    cells: np.ndarray
    """[item, category], where the last category is MISSING."""


def patterns_of(responses: Responses) -> Patterns:
    return Patterns(*distinct_rows(responses.categories)[:2])


def cell_table(design: Design, own: Sequence[np.ndarray]) -> np.ndarray:
    """One group's cells as [item, category], where the last category is MISSING."""
    cells = np.full((len(own), max(map(len, own)) + 1), design.cell_count - 1)
    for row, item_cells in zip(cells, own, strict=True):
        row[: len(item_cells)] = item_cells
    return cells


def pack(design: Design, groups: Sequence[Patterns]) -> Packed:
    zero = design.cell_count - 1
    offset = np.zeros(design.cell_count)
    regular, ragged = [], []
    for test, patterns, own in zip(design.groups.values(), groups, design.cells, strict=True):
        cells = cell_table(design, own)
        if _has_one_slope(design, test):
            patterns, surplus = _by_raw_score(patterns)
            offset[cells[:, 1]], offset[cells[:, 0]] = surplus, -surplus
        _, sizes, booklet = booklets(patterns.categories != MISSING)
        order = np.argsort(booklet, kind="stable")
        rows = np.split(order, np.cumsum(sizes)[:-1])
        large = (sizes >= _OWN_TILES) | (len(sizes) == 1)
        regular += [_run(patterns, rows[number], cells) for number in np.flatnonzero(large)]
        if not large.all():
            rest = order[~large[booklet[order]]]
            similar_together = np.lexsort(np.packbits(patterns.categories[rest] != MISSING, axis=1).T)
            ragged.append(_run(patterns, rest[similar_together], cells))
    booklet_stacks, ragged_stacks = ((_stack(runs, zero),) if runs else () for runs in (regular, ragged))
    return Packed(booklet_stacks, ragged_stacks, offset)


def pack_sparse(design: Design, groups: Sequence[Patterns], packed: Packed) -> Sparse | None:
    """The patterns as a sparse matrix, or None if the tiles of `packed` are full enough to be quicker."""
    answers = sum(np.count_nonzero(group.categories != MISSING) for group in groups)
    in_tiles = sum(stack.differs[: stack.stop].size for stack in packed.stacks)
    if not packed.ragged or in_tiles < _SPARSE_COST * answers:
        return None
    parts = []
    for (categories, _), own in zip(groups, design.cells, strict=True):
        pattern, item = np.nonzero(categories != MISSING)
        places = pattern, cell_table(design, own)[item, categories[pattern, item]]
        parts.append(
            csr_array((np.ones(len(item), np.float32), places), (len(categories), design.cell_count))
        )
    return Sparse(vstack(parts), np.concatenate([group.weight for group in groups]))


def pack_sample(design: Design, groups: Sequence[Patterns]) -> Packed | None:
    """A weighted sample, or None if it would save little. Patterns are sorted by hash, so at random."""
    sizes = [min(max(len(group.weight) // 10, 2048), 4096, len(group.weight)) for group in groups]
    if 3 * sum(sizes) > sum(len(group.weight) for group in groups):
        return None
    sample = [
        Patterns(categories[:size], weight[:size] * weight.sum() / weight[:size].sum())
        for (categories, weight), size in zip(groups, sizes, strict=True)
    ]
    return pack(design, sample)


def _run(patterns: Patterns, rows: np.ndarray, cells: np.ndarray) -> _Run:
    categories = patterns.categories[rows]
    seen = (categories != MISSING).any(axis=0)
    return _Run(Patterns(categories[:, seen], patterns.weight[rows]), cells[seen])


def _has_one_slope(design: Design, test: Responses) -> bool:
    """Whether the raw score is all that a pattern says about ability."""
    common = "estimated" if design.arrays.common_free else float(design.arrays.common_slope)
    slopes = set()
    for item_id in test.item_ids:
        spec = design.specs[item_id]
        if spec.categories > 2 or not spec.family.linear:
            return False
        tied = {"unit": 1.0, "common": common, "free": (item_id,)}[spec.family.slope]
        slopes.add(design.fixed[item_id].slope if item_id in design.fixed else tied)
    return len(slopes) == 1


def _by_raw_score(patterns: Patterns) -> tuple[Patterns, np.ndarray]:
    """Moves each student's right answers to their first items. Also returns how many each item lost."""
    right, presented = patterns.categories == 1, patterns.categories != MISSING
    moved = presented & (np.cumsum(presented, axis=1, dtype=np.int16) <= right.sum(axis=1, keepdims=True))
    rows, _, inverse = distinct_rows(np.where(presented, moved.view(np.int8), np.int8(MISSING)))
    surplus = np.einsum("p,pi->i", patterns.weight, right.view(np.int8) - moved.view(np.int8))
    return Patterns(rows, np.bincount(inverse, patterns.weight)), surplus


def _stack(runs: Sequence[_Run], zero: int) -> Stack:
    size = min(_TILE_SIZES, key=lambda size: _cost(runs, size))
    tiles = [
        _tile(run, slice(at, at + size)) for run in runs for at in range(0, len(run.patterns.weight), size)
    ]
    count = padded(len(tiles), least=4)
    width, items = (padded(max(len(tile[part]) for tile in tiles)) for part in (2, 4))
    stack = Stack(
        np.int32(0),
        np.int32(len(tiles)),
        np.zeros((count, width, size), np.int8),
        np.zeros((count, size)),
        *(np.full((count, length), zero, np.int32) for length in (width, width, items)),
    )
    for number, tile in enumerate(tiles):
        for whole, part in zip(stack[2:], tile, strict=True):
            whole[(number, *map(slice, part.shape))] = part
    return stack


def _cost(runs: Sequence[_Run], size: int) -> int:
    """Judges by the first tile of each run, since smaller tiles of a ragged run span fewer items."""
    width = max((run.patterns.categories[:size] != MISSING).any(axis=0).sum() for run in runs)
    return sum(-(-len(run.patterns.weight) // size) for run in runs) * width * (size + _FETCH_COST)


def _tile(run: _Run, rows: slice) -> tuple[np.ndarray, ...]:
    categories = run.patterns.categories[rows].T
    options = np.array([*range(run.cells.shape[1] - 1), MISSING], np.int8)
    counts = np.stack([np.count_nonzero(categories == option, axis=1) for option in options], axis=1)
    common = counts.argmax(axis=1)
    counts[np.arange(len(common)), common] = 0
    item, option = np.nonzero(counts)
    base = run.cells[np.arange(len(common)), common]
    differs = categories[item] == options[option, None]
    cells = run.cells[item, option], base[item], base[options[common] != MISSING]
    return differs, run.patterns.weight[rows], *cells
