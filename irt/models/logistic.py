"""Right-or-wrong items: P = c + (d - c) logistic(z)^e and its special cases."""

from irt.models.family import Array, Family, log_add_exp, log_sigmoid


def _logistic(z: Array) -> Array:
    right = log_sigmoid(z)
    return z.__array_namespace__().concatenate([right - z, right])


def _with_asymptotes(z: Array, c: Array, d: Array = None, e: Array = None) -> Array:
    xp = z.__array_namespace__()
    right = log_sigmoid(z)
    wrong = right - z
    if e is not None:
        right = e * right
        wrong = xp.log(-xp.expm1(xp.minimum(right, -1e-300)))
    if d is None:
        log_range = xp.log1p(-c)
        wrong = log_range + wrong
    else:
        log_range = xp.log(d - c)
        wrong = log_add_exp(xp.log1p(-d), log_range + wrong)
    return xp.concatenate([wrong, log_add_exp(xp.log(c), log_range + right)])


FAMILIES = (
    Family("rasch", _logistic, slope="unit", linear=True),
    Family("1pl", _logistic, slope="common", linear=True),
    Family("2pl", _logistic, linear=True),
    Family("3pl", _with_asymptotes, shape=("c",)),
    Family("4pl", _with_asymptotes, shape=("c", "d")),
    Family("5pl", _with_asymptotes, shape=("c", "d", "e")),
)
