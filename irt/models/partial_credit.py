"""Muraki's generalised partial credit model: P(k) is proportional to exp(z_1 + ... + z_k)."""

from functools import reduce
from itertools import accumulate

from irt.models.family import Array, Family, log_add_exp


def _partial_credit(z: Array) -> Array:
    xp = z.__array_namespace__()
    logits = list(accumulate(z, initial=xp.zeros_like(z[0])))
    return xp.stack(logits) - reduce(log_add_exp, logits)


FAMILIES = (Family("gpcm", _partial_credit, polytomous=True, linear=True),)
