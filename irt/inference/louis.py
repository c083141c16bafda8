"""Louis's (1982) formula for the curvature, for a large bank of which each student sees a little.

The curvature is what it would be if abilities were known, less the missing information: the sum over students
of the covariance of their score vector, under their posterior for ability. That vector is 0 outside the items
that the student answered, so the cost follows the square of the test's length, and not the size of the bank.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from irt.inference.design import Design
from irt.inference.packing import cell_table, patterns_of
from irt.responses import MISSING

# Finite differences spend as long on each parameter and cell as this formula does on this many products.
_PRODUCTS_A_CELL = 40
# These bound the memory of the tangents, and of a batch of students.
_MAX_TANGENT_ROWS, _BATCH_PRODUCTS = 1_000_000, 1_000_000


def suits_louis(design: Design, directions: int) -> bool:
    """Whether it is quicker than one gradient for each parameter, given how many tangents it needs."""
    depth, tests = len(design.bundles), design.groups.values()
    products = sum(
        np.square(depth * (test.categories != MISSING).sum(axis=1) + directions).sum() for test in tests
    )
    by_differences = _PRODUCTS_A_CELL * len(design.free_slots) * design.cell_count
    return products < by_differences and directions * design.cell_count <= _MAX_TANGENT_ROWS


def missing_information(
    design: Design, nodes: np.ndarray, table: np.ndarray, tangents: np.ndarray
) -> np.ndarray:
    """[free coordinate, free coordinate], for the log-probabilities table[cell, node].

    tangents[direction, cell, node] are the table's derivatives: first in each row of `design.bundles`, and
    then in each of the other coordinates.
    """
    size, depth = len(design.free_slots), len(design.bundles)
    shared = np.setdiff1d(np.arange(size), design.bundles)
    by_cell = np.ascontiguousarray(tangents.swapaxes(0, 1))
    # The sums of fixed parameters go to a last row and column, which are dropped.
    information = np.zeros((size + 1) ** 2)
    for cells, own, weight in _batches(design):
        count = len(cells)
        posterior = softmax(table[cells].sum(axis=1) - nodes**2 / 2, axis=1)[:, None]
        of_items = by_cell[cells, :depth].reshape(count, -1, len(nodes))
        scores = np.hstack([of_items, by_cell[cells, depth:].sum(axis=1)])
        scores -= scores @ posterior.mT
        covariances = (scores * (weight[:, None, None] * posterior)) @ scores.mT
        places = np.hstack([own.reshape(count, -1), np.tile(shared, (count, 1))]) % (size + 1)
        np.add.at(
            information, (places[..., None] * (size + 1) + places[:, None]).ravel(), covariances.ravel()
        )
    return information.reshape(size + 1, size + 1)[:size, :size]


def _batches(design: Design) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Patterns of one length: their cells[pattern, answer], those items' coordinates, and their weights."""
    bundle = dict(zip(design.specs, design.bundles.T, strict=True))
    for test, own in zip(design.groups.values(), design.cells, strict=True):
        cells, coordinates = cell_table(design, own), np.array([bundle[item_id] for item_id in test.item_ids])
        categories, weight = patterns_of(test)
        lengths = (categories != MISSING).sum(axis=1)
        for length in np.unique(lengths):
            same = np.flatnonzero(lengths == length)
            size = 1 + _BATCH_PRODUCTS // (len(design.bundles) * length) ** 2
            for rows in np.split(same, range(size, len(same), size)):
                items = np.nonzero(categories[rows] != MISSING)[1].reshape(len(rows), length)
                yield cells[items, categories[rows[:, None], items]], coordinates[items], weight[rows]
