"""XLA takes logarithms of float64 one at a time. It sums a series, which is as exact, for many at once."""

from functools import reduce

import jax
import jax.numpy as jnp

from irt.models.family import Array


@jax.custom_jvp
def log_add_exp(first: Array, second: Array) -> Array:
    ratio = jnp.exp(-jnp.abs(first - second))
    # log(1 + ratio) = 2 artanh(x), where x is at most 1/3.
    x: Array = ratio / (2 + ratio)
    series = reduce(lambda total, odd: total * x**2 + 1 / odd, range(29, 0, -2), 1 / 31)
    return jnp.maximum(first, second) + 2 * x * series


@log_add_exp.defjvp
def _with_derivative(values: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    first, second = values
    ratio = jnp.exp(-jnp.abs(first - second))
    larger = 1 / (1 + ratio)
    of_first, of_second = (
        jnp.where(wins, larger, ratio * larger) for wins in (first > second, first <= second)
    )
    return log_add_exp(first, second), of_first * tangents[0] + of_second * tangents[1]
