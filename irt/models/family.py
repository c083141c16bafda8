"""What an item family declares. Everything else derives from its curve."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

# A NumPy or a JAX array. Curves serve both, so that only the sampler pays for compilation.
Array = Any


@dataclass(frozen=True)
class Family:
    name: str
    curve: Callable[..., Array]
    """Maps z[step, ...] = a (theta - b_step), then the shape parameters, to log P[category, ...]."""
    slope: Literal["free", "common", "unit"] = "free"
    shape: tuple[str, ...] = ()
    """Which of c, d and e the curve takes."""
    polytomous: bool = False
    ordered: bool = False
    """The thresholds must rise."""
    linear: bool = False
    """log P(k) - log P(0) is k a theta plus a constant, which allows a faster likelihood."""
    logistic: bool = True
    """The slope is in logits, so a table of parameters divides it by D."""


def log_add_exp(first: Array, second: Array) -> Array:
    if second.__array_namespace__() is np:
        return np.logaddexp(first, second)
    from irt.models import series  # It loads JAX, which the caller has done already.

    return series.log_add_exp(first, second)


def log_sigmoid(z: Array) -> Array:
    return -log_add_exp(0.0, -z)
