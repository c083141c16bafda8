"""The curvature of the posterior and of a cheap surrogate, in the coordinates u of point + root @ u."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from irt.inference.louis import missing_information, suits_louis
from irt.inference.posterior import Posterior
from irt.models.family import Array

# The model is computed in float64, so it allows a step at which the Hessian does not change.
_SMALL_STEP = 1e-5


def _slopes(function: Callable[[np.ndarray], Array], directions: np.ndarray, width: int) -> np.ndarray:
    """Derivatives at 0 along each of `directions`, by forward differences, `width` of them at a time."""
    count, size = directions.shape
    steps = np.pad(_SMALL_STEP * directions, ((0, -count % width), (0, 0))).reshape(-1, width, size)
    # Rows of a batch are rounded differently, so each is compared with itself.
    start = np.asarray(function(np.zeros((width, size))))
    return np.concatenate([np.asarray(function(batch)) - start for batch in steps])[:count] / _SMALL_STEP


def _directions(bundles: np.ndarray, size: int) -> np.ndarray:
    """One direction for each row of bundles[place, item], and then one for each of the other coordinates."""
    rows = [*bundles, *np.setdiff1d(np.arange(size), bundles)]
    return np.array([np.isin(np.arange(size), row) for row in rows], float)


def _complete_hessian(
    gradient: Callable[[np.ndarray], np.ndarray], bundles: np.ndarray, size: int, width: int
) -> np.ndarray:
    """Given the expected counts, no two items interact. So one difference serves a coordinate of them all."""
    slopes = np.pad(_slopes(gradient, _directions(bundles, size), width), ((0, 0), (0, 1)))
    hessian, shared = np.zeros((size + 1, size + 1)), np.setdiff1d(np.arange(size), bundles)
    hessian[bundles[:, None], bundles] = slopes[: len(bundles), bundles]
    hessian[shared], hessian[:, shared] = slopes[len(bundles) :], slopes[len(bundles) :].T
    return hessian[:size, :size]


def _symmetric(hessian: np.ndarray) -> np.ndarray:
    return (hessian + hessian.T) / 2


def hessian_at(
    posterior: Posterior, point: np.ndarray, root: np.ndarray, counts: np.ndarray | None = None
) -> np.ndarray:
    """The potential's Hessian, with `counts` in place of the expected counts at the point if they are given.

    Those counts carry float32's rounding, so their change needs a long step. It is taken along the tangent to
    the curves, where the likelihood is nearly quadratic; the same step in a 3PL's parameters is far from it.
    """
    design, width = posterior.design, posterior.width
    tables = np.asarray(posterior.curves(posterior.repeated(point)).tables)
    own = posterior.expected_counts(tables)
    start = (own if counts is None else np.asarray(counts))[0]
    directions = _directions(design.bundles, len(point))
    if counts is None and suits_louis(design, len(directions)):
        held = np.tile(start, (width, 1, 1))
        complete = _complete_hessian(
            lambda step: posterior.completed(point + step, held).gradient, design.bundles, len(point), width
        )
        tangents = _slopes(lambda step: posterior.curves(point + step).tables, directions, width)
        missing = missing_information(design, posterior.nodes, tables[0], tangents)
        return _symmetric(root.T @ (complete - missing) @ root)

    # More students make the likelihood more nearly quadratic and its rounding errors larger.
    stretch = np.clip(np.sqrt(sum(map(len, design.groups.values()))) / 1000, 0.02, 0.5) / _SMALL_STEP

    def gradient(step: np.ndarray) -> np.ndarray:
        change = np.asarray(posterior.curves(point + step).tables) - tables
        moved = start + (posterior.expected_counts(tables + stretch * change) - own) / stretch
        return posterior.completed(point + step, moved).gradient

    return _symmetric(_slopes(gradient, root.T, width) @ root)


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

    def together(step: np.ndarray) -> np.ndarray:
        return np.hstack(joint(point + step[:, :size], step[:, size:]))

    hessian = _complete_hessian(together, posterior.design.bundles, size + 2 * len(students), posterior.width)
    coupling = root.T @ hessian[:size, size:]
    best_moves = -np.linalg.solve(hessian[size:, size:], coupling.T).T

    def gradient(u: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        by_point, by_move = joint(points, u @ best_moves)
        return by_point, by_move @ best_moves.T

    return Surrogate(gradient, _symmetric(root.T @ hessian[:size, :size] @ root + best_moves @ coupling.T))
