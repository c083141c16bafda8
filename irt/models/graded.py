"""Samejima's graded response model: P(Y >= k) = logistic(z_k)."""

from irt.models.family import Array, Family, log_sigmoid


def _graded(z: Array) -> Array:
    xp = z.__array_namespace__()
    above = log_sigmoid(z)
    below = above - z
    # logistic(x) - logistic(y) = logistic(x) logistic(-y) (1 - exp(y - x)), exact in the tails.
    between = above[:-1] + below[1:] + xp.log(-xp.expm1(z[1:] - z[:-1]))
    return xp.concatenate([below[:1], between, above[-1:]])


FAMILIES = (Family("grm", _graded, polytomous=True, ordered=True),)
