"""An approximate gradient of the potential whose cost does not depend on the number of students.

The expected counts at one point are treated as data, as in EM, which keeps the whole shape of each item's
likelihood. That alone would pin the scale, since it forgets that abilities move when all items move. So each
group's abilities may also shift and stretch together, against their normal prior (parameter expansion; Liu,
Rubin and Wu, 1998), by the amount that is best to first order.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from irt.inference.posterior import Posterior
from irt.models.family import Array

Gradient = Callable[[np.ndarray], np.ndarray]


class Surrogate(NamedTuple):
    """In the coordinates u of point + root @ u."""

    gradient: Gradient
    hessian: np.ndarray


def surrogate_at(posterior: Posterior, point: np.ndarray, root: np.ndarray, counts: Array) -> Surrogate:
    size, students = len(point), np.array([len(test) for test in posterior.design.groups.values()])
    # Rows of a batch are rounded differently, which finite differences would magnify.
    counts = jax.device_put(np.broadcast_to(np.asarray(counts)[0], counts.shape))
    # The true posteriors cannot be bettered by moving them, which gives away their first two moments.
    first, second = -posterior.completed(posterior.repeated(point), counts).by_move[0] / students
    second = second + 1

    def joint(u: np.ndarray) -> np.ndarray:
        moves = u[:, size:].reshape(len(u), 2, -1) / np.sqrt(students)
        completed = posterior.completed(point + u[:, :size] @ root.T, counts, moves=moves)
        shift, stretch = moves[:, 0], np.exp(moves[:, 1])
        of_prior = np.stack(
            [shift + stretch * first, stretch * (shift * first + stretch * second) - 1], axis=1
        )
        by_move = (completed.by_move + students * of_prior) / np.sqrt(students)
        return np.hstack([completed.gradient @ root, by_move.reshape(len(u), -1)])

    hessian = curvature(joint, size + 2 * len(students), posterior.width, step=1e-4)
    best_moves = -np.linalg.solve(hessian[size:, size:], hessian[size:, :size]).T

    def gradient(u: np.ndarray) -> np.ndarray:
        both = joint(np.hstack([u, u @ best_moves]))
        return both[:, :size] + both[:, size:] @ best_moves.T

    return Surrogate(gradient, hessian[:size, :size] + best_moves @ hessian[size:, :size])


def curvature(gradient: Gradient, size: int, width: int, step: float) -> np.ndarray:
    """The Hessian at 0 by forward differences, `width` directions at a time."""
    points = step * np.eye(-(-(size + 1) // width) * width, size)
    gradients = np.concatenate([gradient(batch) for batch in points.reshape(-1, width, size)])
    hessian = (gradients[:size] - gradients[size]) / step
    return (hessian + hessian.T) / 2
