"""The normal ogive: P = Phi(z)."""

from irt.models.family import Array, Family


def _ogive(z: Array) -> Array:
    xp = z.__array_namespace__()
    if xp.__name__ == "numpy":
        from scipy.special import log_ndtr
    else:
        from jax.scipy.special import log_ndtr
    return log_ndtr(xp.concatenate([-z, z]))


FAMILIES = (Family("ogive", _ogive, logistic=False),)
