"""The curvature of the posterior and of a cheap surrogate, in the coordinates u of point + root @ u."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from irt.inference.posterior import Posterior
from irt.models.family import Array

# The model is computed in float64, so it allows a step at which the Hessian does not change.
_SMALL_STEP = 1e-4


def _differences(gradient: Callable[[np.ndarray], np.ndarray], size: int, width: int) -> np.ndarray:
    """The Hessian at 0 by forward differences, `width` directions at a time."""
    points = _SMALL_STEP * np.eye(-(-(size + 1) // width) * width, size)
    gradients = np.concatenate([gradient(batch) for batch in points.reshape(-1, width, size)])
    hessian = (gradients[:size] - gradients[size]) / _SMALL_STEP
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
    stretch = np.clip(np.sqrt(students) / 1000, 0.02, 0.5) / _SMALL_STEP
    tables = np.asarray(posterior.completed(posterior.repeated(point)).tables)
    own = posterior.expected_counts(tables)
    # Rows of a batch are rounded differently, so each is compared with itself.
    start = (own if counts is None else np.asarray(counts))[0]

    def gradient(u: np.ndarray) -> np.ndarray:
        points = point + u @ root.T
        change = np.asarray(posterior.completed(points).tables) - tables
        moved = start + (posterior.expected_counts(tables + stretch * change) - own) / stretch
        return posterior.completed(points, moved).gradient @ root

    return _differences(gradient, len(point), posterior.width)


class Surrogate(NamedTuple):
    gradient: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, Array]]
    """Takes positions and their points. Returns the gradient's part in each of the two."""
    hessian: np.ndarray
    """In the positions u of point + root @ u."""


def surrogate_at(posterior: Posterior, point: np.ndarray, root: np.ndarray, counts: Array) -> Surrogate:
    """An approximate gradient whose cost does not depend on the number of students.

    The expected counts at one point are treated as data, as in EM. That alone would pin the scale, since it
    forgets that abilities move when all items move. So each group's abilities may also shift and stretch
    together, by the amount that is best to first order (parameter expansion; Liu, Rubin and Wu, 1998).
    """
    size, students = len(point), np.array([len(test) for test in posterior.design.groups.values()])
    # Rows of a batch are rounded differently, which finite differences would magnify.
    counts = jax.device_put(np.broadcast_to(np.asarray(counts)[0], counts.shape))
    # The true posteriors cannot be bettered by moving them, which gives away their first two moments.
    first, second = -posterior.completed(posterior.repeated(point), counts).by_move[0] / students
    second = second + 1

    def joint(points: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moves = moves.reshape(len(points), 2, -1) / np.sqrt(students)
        completed = posterior.completed(points, counts, moves=moves)
        shift, stretch = moves[:, 0], np.exp(moves[:, 1])
        of_prior = np.stack([shift + stretch * first, stretch * (shift * first + stretch * second) - 1], 1)
        by_move = (completed.by_move + students * of_prior) / np.sqrt(students)
        return completed.gradient, by_move.reshape(len(points), -1)

    def whitened(u: np.ndarray) -> np.ndarray:
        by_point, by_move = joint(point + u[:, :size] @ root.T, u[:, size:])
        return np.hstack([by_point @ root, by_move])

    hessian = _differences(whitened, size + 2 * len(students), posterior.width)
    best_moves = -np.linalg.solve(hessian[size:, size:], hessian[size:, :size]).T

    def gradient(u: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        by_point, by_move = joint(points, u @ best_moves)
        return by_point, by_move @ best_moves.T

    return Surrogate(gradient, hessian[:size, :size] + best_moves @ hessian[size:, :size])
