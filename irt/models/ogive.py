"""The normal ogive: P = Phi(z)."""

import numpy as np

from irt.models.family import Array, Family


def _ogive(z: Array) -> Array:
    if isinstance(z, np.ndarray):
        from scipy.special import log_ndtr
    else:
        from jax.scipy.special import log_ndtr
    return log_ndtr(z.__array_namespace__().concatenate([-z, z]))


FAMILIES = (Family("ogive", _ogive),)
