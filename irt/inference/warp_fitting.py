"""Fits a warp's weights so that the posterior is as nearly standard normal in its positions as it can be.

The objective is the variational bound, with the gradient of Roeder, Wu and Duvenaud (2017), whose noise
vanishes as the fit gets good. A poor fit only slows the sampler, since the Metropolis test is exact.
"""

import numpy as np

from irt.inference.guides import Force
from irt.inference.warp import Warp

_STEPS, _RATE = 150, 0.06
# One wild draw must not undo the rest.
_MOST_FORCE = 5.0
# RMSProp, damped so that small gradients take small steps.
_MEMORY, _DAMPING = 0.95, 0.3


@np.errstate(invalid="ignore", over="ignore", divide="ignore")
def fit_warp(rng: np.random.Generator, warp: Warp, force: Force, width: int) -> None:
    unmix = np.linalg.inv(warp.mix)
    squares = [np.zeros_like(weights) for weights in warp.weights]
    for step in range(1, _STEPS + 1):
        half = rng.standard_normal((-(-width // 2), len(warp.centre)))
        position = np.vstack([half, -half])[:width]
        mapped = warp(position)
        residual = warp.in_blocks((force(position, mapped)[0] - position) @ unmix)
        residual /= np.maximum(np.linalg.norm(residual, axis=0) / _MOST_FORCE, 1)
        rate = _RATE * (1 - step / (_STEPS + 1))
        for weights, square, gradient in zip(warp.weights, squares, mapped.by_weights(residual), strict=True):
            gradient = np.nan_to_num(gradient, posinf=0, neginf=0)
            square += (1 - _MEMORY) * (gradient**2 - square)
            weights -= rate * gradient / (np.sqrt(square / (1 - _MEMORY**step)) + _DAMPING)
