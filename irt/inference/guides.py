"""The gradients that split HMC can follow, in any frame that has about the mode's curvature."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from irt.inference.curvature import hessian_at
from irt.inference.mode import Mode
from irt.inference.posterior import Posterior
from irt.inference.split_hmc import Guidance, Guide
from irt.inference.surrogate import Surrogate, surrogate_at
from irt.inference.warp import Frame, Mapped

Force = Callable[[np.ndarray, Mapped], Guidance]


def guide_in(frame: Frame, force: Force) -> Guide:
    return lambda position: force(position, frame(position))


def exact_force(posterior: Posterior, _: Mode) -> Force:
    def force(_: np.ndarray, mapped: Mapped) -> Guidance:
        potential, gradient, _ = posterior.exact(mapped.points)
        return mapped.pull(gradient), lambda: potential - mapped.log_volume

    return force


def sampled_force(posterior: Posterior, mode: Mode) -> Force:
    """Starts from everyone's expected counts at the mode, and moves them as those of the sample move."""
    sample = replace(posterior, packed=posterior.sample or posterior.packed)

    def counts_at(points: np.ndarray) -> np.ndarray:
        tables = posterior.completed(points).tables
        return np.asarray(sample.marginals(tables, posterior.nodes, with_counts=True)[1])

    rest = np.asarray(mode.counts) - counts_at(posterior.repeated(mode.point))

    def gradient(points: np.ndarray) -> np.ndarray:
        return posterior.completed(points, rest + counts_at(points)).gradient

    hessian = hessian_at(sample, mode.point, mode.root, mode.counts)
    return _corrected(posterior, Surrogate(lambda _, points: (gradient(points), 0.0), hessian))


def surrogate_force(posterior: Posterior, mode: Mode) -> Force:
    return _corrected(posterior, surrogate_at(posterior, mode.point, mode.root, mode.counts))


def _corrected(posterior: Posterior, surrogate: Surrogate) -> Force:
    """Reads all responses once a draw. A linear term gives the surrogate the posterior's own curvature."""
    surplus = surrogate.hessian - np.eye(len(surrogate.hessian))

    def force(position: np.ndarray, mapped: Mapped) -> Guidance:
        by_point, by_position = surrogate.gradient(position, mapped.points)
        gradient = mapped.pull(by_point) + by_position - position @ surplus
        return gradient, lambda: posterior.potential(mapped.points) - mapped.log_volume

    return force
