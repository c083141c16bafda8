"""The posterior's mode and its curvature there."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize

from irt.inference.curvature import hessian_at, surrogate_at
from irt.inference.posterior import Posterior
from irt.models.family import Array

_ROUNDS = 6
_LEAST_CURVATURE = 1e-6
# Newton's step from a reported mode is shorter than this many posterior SDs.
TOLERANCE = 0.01


class Mode(NamedTuple):
    point: np.ndarray
    root: np.ndarray
    """point + root @ u has the posterior's curvature when u is standard normal."""
    counts: Array
    """The expected counts at the mode, for each row of a batch."""
    remaining: float
    """The length of Newton's next step, in posterior SDs."""


def find_mode(posterior: Posterior, point: np.ndarray, root: np.ndarray | None = None) -> Mode:
    """Takes quasi-Newton steps, whitened by the surrogate's cheap curvature, and then Newton steps."""
    if root is None:
        students = sum(map(len, posterior.design.groups.values()))
        counts = posterior.exact(posterior.repeated(point))[2]
        scale = np.eye(len(point)) / np.sqrt(students)
        root = _whitened(scale, surrogate_at(posterior, point, scale, counts).hessian)
    for _ in range(_ROUNDS):
        point = _quasi_newton(posterior, point, root)
        root = _whitened(root, hessian_at(posterior, point, root))
        mode, moved = _newton(posterior, point, root)
        point = mode.point
        if moved < 0.5 and mode.remaining < TOLERANCE:
            break
    return mode


def _whitened(root: np.ndarray, hessian: np.ndarray) -> np.ndarray:
    """Away from the mode, or under flat priors, some curvatures can be negative or nil."""
    hessian = np.nan_to_num(hessian, posinf=0, neginf=0)
    with suppress(np.linalg.LinAlgError):  # Cholesky's factor takes a tenth of the time, where there is one.
        lower = np.linalg.cholesky(hessian)
        if np.diag(lower).min() ** 2 > _LEAST_CURVATURE:
            return solve_triangular(lower, root.T, lower=True).T
    values, vectors = np.linalg.eigh(hessian)
    # The root is symmetric because eigenvectors turn with the last bit of rounding, and so would the draws.
    return root @ (vectors / np.sqrt(np.maximum(np.abs(values), _LEAST_CURVATURE))) @ vectors.T


def _quasi_newton(posterior: Posterior, point: np.ndarray, root: np.ndarray) -> np.ndarray:
    def objective(u: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = posterior.exact_at(point + root @ u)
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            return 1e30, np.zeros_like(u)
        return value, gradient @ root

    options = {"gtol": 0.01, "ftol": 0, "maxcor": 30, "maxiter": 400, "maxls": 8}
    found = minimize(objective, np.zeros(len(point)), jac=True, method="L-BFGS-B", options=options)
    return point + root @ found.x


def _newton(posterior: Posterior, point: np.ndarray, root: np.ndarray) -> tuple[Mode, float]:
    """These steps need no potential, whose rounding hides the last stretch. Also returns their length."""
    best, moved = None, 0.0
    for _ in range(8):
        _, gradient, counts = posterior.exact(posterior.repeated(point))
        step = gradient[0] @ root
        here = Mode(point, root, counts, float(np.linalg.norm(step)))
        if best is not None and not here.remaining < best.remaining:
            break
        best, moved, point = here, moved + here.remaining, point - root @ step
        if here.remaining < TOLERANCE / 5:
            break
    assert best is not None
    return best, moved
