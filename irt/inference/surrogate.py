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

from irt.inference.curvature import differences
from irt.inference.posterior import Posterior
from irt.models.family import Array


class Surrogate(NamedTuple):
    gradient: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, Array]]
    """For positions and their points, its part in the points and its part in the positions."""
    hessian: np.ndarray
    """In the positions u of point + root @ u."""


def surrogate_at(posterior: Posterior, point: np.ndarray, root: np.ndarray, counts: Array) -> Surrogate:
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
        of_prior = np.stack(
            [shift + stretch * first, stretch * (shift * first + stretch * second) - 1], axis=1
        )
        by_move = (completed.by_move + students * of_prior) / np.sqrt(students)
        return completed.gradient, by_move.reshape(len(points), -1)

    def whitened(u: np.ndarray) -> np.ndarray:
        by_point, by_move = joint(point + u[:, :size] @ root.T, u[:, size:])
        return np.hstack([by_point @ root, by_move])

    hessian = differences(whitened, size + 2 * len(students), posterior.width)
    best_moves = -np.linalg.solve(hessian[size:, size:], hessian[size:, :size]).T

    def gradient(u: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        by_point, by_move = joint(points, u @ best_moves)
        return by_point, by_move @ best_moves.T

    return Surrogate(gradient, hessian[:size, :size] + best_moves @ hessian[size:, :size])
