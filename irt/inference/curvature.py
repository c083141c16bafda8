"""Hessians by differences of gradients, in the coordinates u of point + root @ u."""

from collections.abc import Callable

import numpy as np

from irt.inference.posterior import Posterior

# The model is computed in float64, so it allows a step at which the Hessian does not change.
SMALL_STEP = 1e-4


def differences(gradient: Callable[[np.ndarray], np.ndarray], size: int, width: int) -> np.ndarray:
    """The Hessian at 0 by forward differences, `width` directions at a time."""
    points = SMALL_STEP * np.eye(-(-(size + 1) // width) * width, size)
    gradients = np.concatenate([gradient(batch) for batch in points.reshape(-1, width, size)])
    hessian = (gradients[:size] - gradients[size]) / SMALL_STEP
    return (hessian + hessian.T) / 2


def hessian_at(
    posterior: Posterior, point: np.ndarray, root: np.ndarray, counts: np.ndarray | None = None
) -> np.ndarray:
    """The potential's Hessian, with `counts` in place of the expected counts at the point if they are given.

    Those counts carry float32's rounding, so their change needs a long step. It is taken along the tangent to
    the curves, where the likelihood is nearly quadratic; the same step in a 3PL's parameters is far from it.
    """
    students = sum(map(len, posterior.design.groups.values()))
    # More students make the likelihood more nearly quadratic and its rounding errors larger.
    stretch = np.clip(np.sqrt(students) / 1000, 0.02, 0.5) / SMALL_STEP

    def counts_of(tables: np.ndarray) -> np.ndarray:
        return np.asarray(posterior.marginals(tables, posterior.nodes, with_counts=True)[1])

    tables = np.asarray(posterior.completed(posterior.repeated(point)).tables)
    own = counts_of(tables)
    # Rows of a batch are rounded differently, so each is compared with itself.
    start = (own if counts is None else np.asarray(counts))[0]

    def gradient(u: np.ndarray) -> np.ndarray:
        points = point + u @ root.T
        change = np.asarray(posterior.completed(points).tables) - tables
        moved = start + (counts_of(tables + stretch * change) - own) / stretch
        return posterior.completed(points, moved).gradient @ root

    return differences(gradient, len(point), posterior.width)
