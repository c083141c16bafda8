"""The connected parts of a graph. SciPy's routine would load its linear algebra, which takes far longer."""

import numpy as np


def connected_parts(nodes: int, ends: np.ndarray) -> np.ndarray:
    """Gives each node the lowest node that the edges ends[2, edge] tie it to."""
    part = np.arange(nodes)
    while not np.array_equal(*(joined := part[ends])):
        np.minimum.at(part, joined.max(axis=0), joined.min(axis=0))
        while not np.array_equal(part, lower := part[part]):
            part = lower
    return part
