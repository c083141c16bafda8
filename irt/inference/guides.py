"""The gradients that split HMC can follow, in coordinates whitened at the mode."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from irt.inference.mode import Mode
from irt.inference.posterior import Posterior
from irt.inference.split_hmc import Guide
from irt.inference.surrogate import Surrogate, curvature, surrogate_at


def exact_guide(posterior: Posterior, mode: Mode) -> Guide:
    def guide(position: np.ndarray) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
        potential, gradient, _ = posterior.exact(mode.point + position @ mode.root.T)
        return gradient @ mode.root, lambda: potential

    return guide


def sampled_guide(posterior: Posterior, mode: Mode) -> Guide:
    """Starts from everyone's expected counts at the mode, and moves them as those of the sample move."""
    sample = replace(posterior, packed=posterior.sample or posterior.packed).marginals

    def counts_at(points: np.ndarray) -> np.ndarray:
        return np.asarray(sample(posterior.completed(points).tables, posterior.nodes, with_counts=True)[1])

    rest = np.asarray(mode.counts) - counts_at(posterior.repeated(mode.point))

    def gradient(position: np.ndarray) -> np.ndarray:
        points = mode.point + position @ mode.root.T
        return posterior.completed(points, rest + counts_at(points)).gradient @ mode.root

    return _corrected(
        posterior, mode, Surrogate(gradient, curvature(gradient, len(mode.point), posterior.width, 0.05))
    )


def surrogate_guide(posterior: Posterior, mode: Mode) -> Guide:
    return _corrected(posterior, mode, surrogate_at(posterior, mode.point, mode.root, mode.counts))


def _corrected(posterior: Posterior, mode: Mode, surrogate: Surrogate) -> Guide:
    """Reads all responses once a draw. A linear term gives the surrogate the posterior's own curvature."""
    surplus = surrogate.hessian - np.eye(len(mode.point))

    def guide(position: np.ndarray) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
        gradient = surrogate.gradient(position) - position @ surplus
        return gradient, lambda: posterior.potential(mode.point + position @ mode.root.T)

    return guide
