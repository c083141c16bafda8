"""Which students of a very large group the routine checks look at.

A Rasch fit costs the same for any number of students, so checks that read everybody would soon cost more.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from irt.responses import MISSING, Responses
from irt.scoring.posterior import fitted_columns

# An item keeps about this share of the sample's size in answers, or all that it has.
_LEAST_FOR_AN_ITEM = 0.1


class Sample(NamedTuple):
    responses: Responses
    at_random: np.ndarray
    """[row]: part of the simple random sample. The others are there for an item that few students saw."""
    of: int
    """The students who answered anything."""


def sample(responses: Responses, item_ids: Collection[str], size: int, seed: int) -> Sample:
    """Draws the same answers whatever the order of rows and columns. Only the `item_ids` count."""
    rng = np.random.default_rng(seed)
    columns = fitted_columns(responses, item_ids)
    # Equal rows get equal keys, and others all but surely do not, so sorting forgets the file's order.
    factors = np.zeros(len(responses.items), np.int64)
    factors[columns] = rng.integers(2**63, size=len(columns))
    keys = np.einsum("ij,j->i", responses.categories, factors)
    rows = np.flatnonzero(keys != (MISSING * factors).sum())
    if len(rows) <= size:
        return Sample(responses, np.ones(len(responses), bool), len(rows))
    turn = np.full(len(responses), np.inf)
    turn[rows[np.argsort(keys[rows])]] = rng.permutation(len(rows))
    last_turn = _LEAST_FOR_AN_ITEM * size * len(rows) / np.take(list(responses.answered.values()), columns)
    rare = last_turn > size
    needed = responses.categories.take(np.compress(rare, columns), axis=1) != MISSING
    needed &= turn[:, None] < last_turn[rare]
    chosen = (turn < size) | needed.any(axis=1)
    return Sample(responses.of_students(chosen), turn[chosen] < size, len(rows))
