"""Testlets: the sets of anchors that move together, because they share a passage or a place in booklets."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from irt.graphs import connected_parts
from irt.patterns import booklets
from irt.responses import MISSING, Responses

# Two items are in one block if, of the students who answered either, this share answered both. Neighbouring
# blocks of a rotation reach a half at most, and a few unreached answers do not split a block.
_OVERLAP = 2 / 3
_MOST_PATTERNS = 5000


class Testlet(NamedTuple):
    name: str
    rotated: bool = False
    """Whether it is a block of items that only some booklets hold."""


def find_testlets(anchors: Responses, passages: Mapping[str, str]) -> dict[str, Testlet]:
    """Returns the testlet of each anchor that has one. A block takes in the passages that lie in it."""
    testlets = {key: Testlet(f"passage {passages[key]}") for key in anchors.item_ids if passages.get(key)}
    # The patterns come in the order of their hashes, so the first are a fair sample.
    patterns, students, _ = (part[:_MOST_PATTERNS] for part in booklets(anchors.categories != MISSING))
    both = (patterns.T * students.astype(float)) @ patterns
    either = both.diagonal() + both.diagonal()[:, None] - both
    block_of = connected_parts(len(both), np.argwhere(both > _OVERLAP * either).T)
    for block in np.unique(block_of):
        ids = [anchors.item_ids[column] for column in np.flatnonzero(block_of == block)]
        if 1 < len(ids) < len(block_of):
            testlets |= dict.fromkeys(ids, Testlet(f"block of {min(ids)}", rotated=True))
    return testlets
