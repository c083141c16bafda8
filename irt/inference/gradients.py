"""The three gradients that split HMC can follow, from the exact one to the cheapest."""

from dataclasses import replace

import numpy as np

from irt.inference.curvature import Surrogate, hessian_at, surrogate_at
from irt.inference.mode import Mode
from irt.inference.posterior import Posterior
from irt.inference.warp import Gradient, Transformed


def exact_gradient(posterior: Posterior, _: Mode) -> Gradient:
    return lambda _, moved: moved.backpropagate(posterior.exact(moved.points)[1])


def sampled_gradient(posterior: Posterior, mode: Mode) -> Gradient:
    """Starts from everyone's expected counts at the mode, and moves them as those of a sample move."""
    sample = replace(posterior, packed=posterior.sample or posterior.packed, sparse=None)

    def counts_at(points: np.ndarray) -> np.ndarray:
        return sample.expected_counts(posterior.curves(points).tables)

    rest = np.asarray(mode.counts) - counts_at(posterior.repeated(mode.point))

    def gradient(_: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, float]:
        return posterior.completed(points, rest + counts_at(points)).gradient, 0.0

    return _corrected(posterior, Surrogate(gradient, hessian_at(sample, mode.point, mode.root, mode.counts)))


def surrogate_gradient(posterior: Posterior, mode: Mode) -> Gradient:
    return _corrected(posterior, surrogate_at(posterior, mode.point, mode.root, mode.counts))


def _corrected(posterior: Posterior, surrogate: Surrogate) -> Gradient:
    """Adds a linear term that gives the surrogate the posterior's curvature. The potential stays exact."""
    surplus = surrogate.hessian - np.eye(len(surrogate.hessian))

    def gradient(position: np.ndarray, moved: Transformed) -> np.ndarray:
        by_point, by_position = surrogate.gradient(position, moved.points)
        return moved.backpropagate(by_point) + by_position - position @ surplus

    return gradient
