"""The gradients that split HMC can follow, in coordinates whitened at the mode."""

from collections.abc import Callable

import numpy as np

from irt.inference.mode import Mode
from irt.inference.posterior import Posterior
from irt.inference.split_hmc import Guide
from irt.inference.surrogate import surrogate_at


def exact_guide(posterior: Posterior, mode: Mode) -> Guide:
    def guide(position: np.ndarray) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
        potential, gradient, _ = posterior.exact(mode.point + position @ mode.root.T)
        return gradient @ mode.root, lambda: potential

    return guide


def surrogate_guide(posterior: Posterior, mode: Mode) -> Guide:
    """Reads the responses once a draw. A linear term gives the surrogate the posterior's own curvature."""
    surrogate = surrogate_at(posterior, mode.point, mode.root, mode.counts)
    surplus = surrogate.hessian - np.eye(len(mode.point))

    def guide(position: np.ndarray) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
        gradient = surrogate.gradient(position) - position @ surplus
        return gradient, lambda: posterior.potential(mode.point + position @ mode.root.T)

    return guide
