"""Peaks of the posterior: climbing to them, their curvature, and a grid fine enough around them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from irt.clustering.unfolding.model import Problem, classes_of, disc, log_likelihood, potential
from irt.models.family import Array

GRID_SIZES = (256, 512, 1024, 2048, 4096)
MAX_GRID_ERROR = 0.25
# This distance is in SDs of the answers. Optimisers that reach one peak agree far better than this.
SAME_PLACE = 0.25

_value_and_gradient = jax.jit(jax.value_and_grad(potential))


class LocalMode(NamedTuple):
    problem: Problem
    vector: np.ndarray
    labels: np.ndarray
    height: float
    """The log posterior, up to a constant."""

    @property
    def points(self) -> np.ndarray:
        return self.vector[: self.problem.bearing.size].reshape(-1, 2)


def climb(problem: Problem, vector: np.ndarray, labels: np.ndarray) -> LocalMode:
    problem = jax.device_put(replace(problem, bearing=vector[: problem.bearing.size].reshape(-1, 2)))

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = _value_and_gradient(vector, problem, labels)
        return float(value), np.asarray(gradient)

    options = {"ftol": 1e-9, "maxcor": 30, "maxfun": 1000}
    found = minimize(objective, vector, jac=True, method="L-BFGS-B", options=options)
    return LocalMode(problem, found.x, labels, float(np.nan_to_num(-found.fun, nan=-np.inf)))


def whitening(mode: LocalMode) -> np.ndarray:
    """A root of the inverse Hessian. No direction is given more room than the priors would give it."""

    def gradient(vector: np.ndarray) -> np.ndarray:
        return np.asarray(_value_and_gradient(vector, mode.problem, mode.labels)[1])

    step = 0.01  # Wide, because the students' terms are float32.
    shifts = step * np.eye(len(mode.vector))
    hessian = np.array([gradient(mode.vector + shift) - gradient(mode.vector - shift) for shift in shifts])
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / (4 * step))
    return axes / np.sqrt(np.maximum(np.abs(curvatures), 1))


def distinct(modes: Iterable[LocalMode], within: float) -> list[LocalMode]:
    """Returns the modes that come `within` the best, best first, leaving out mere rotations."""
    ranked = sorted(modes, key=lambda mode: -mode.height)
    kept: list[LocalMode] = []
    for mode in ranked:
        if mode.height >= ranked[0].height - within and not any(same_map(mode, other) for other in kept):
            kept.append(mode)
    return kept


def same_map(one: LocalMode, other: LocalMode) -> bool:
    """Every item, and every class of each, has its counterpart nearby once the maps are turned to agree."""
    turn = orthogonal_procrustes(one.points, other.points)[0]
    items = np.linalg.norm(one.points @ turn - other.points, axis=1)
    ours, theirs = (np.asarray(_class_centres(mode.vector, mode.problem)) for mode in (one, other))
    classes = cdist(ours @ turn, theirs)
    return bool(max(items.max(), classes.min(axis=0).max(), classes.min(axis=1).max()) < SAME_PLACE)


@jax.jit
def _class_centres(vector: Array, problem: Problem) -> Array:
    parameters = problem.unpack(vector)
    return classes_of(parameters).centres * jax.numpy.exp(parameters.log_reach)


def log_mass(mode: LocalMode) -> float:
    """Laplace's approximation. It holds the field labels fixed, so it is a guide and no more."""
    return mode.height + float(np.linalg.slogdet(whitening(mode))[1])


@jax.jit
def _log_likelihood(vector: Array, problem: Problem, grid: np.ndarray) -> Array:
    return log_likelihood(problem.unpack(vector), problem.answers, grid)


def grid_error(problem: Problem, vectors: np.ndarray) -> float:
    """The SD over `vectors` of the change in log-likelihood on a finer and wider grid.

    To first order, that grid would move no posterior mean by more than this many posterior SDs.
    """
    grids = problem.grid, disc(4 * len(problem.grid))
    coarse, fine = (np.array([_log_likelihood(one, problem, grid) for one in vectors]) for grid in grids)
    return float(np.std(fine - coarse))


def on_adequate_grid(mode: LocalMode, rng: np.random.Generator) -> LocalMode:
    """The same peak on the smallest grid that leaves the gate a margin, or else on the largest."""
    for size in GRID_SIZES:
        mode = climb(replace(mode.problem, grid=disc(size)), mode.vector, mode.labels)
        nearby = mode.vector + rng.normal(size=(40, len(mode.vector))) @ whitening(mode).T
        if grid_error(mode.problem, nearby) < 0.6 * MAX_GRID_ERROR:
            break
    return mode
