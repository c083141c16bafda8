"""The mixture over item points, whose components are the fields.

Fields are round Gaussians with one variance v. Centres are N(0, v / CENTRE_PRECISION), v is inverse-gamma
and the weights are Dirichlet. All three integrate out, which leaves the points and their labels. So an empty
field has no parameters to wander, and a Gibbs sweep can open or close one in a single step.
"""

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln

from irt.models.family import Array

CONCENTRATION = 1.0
CENTRE_PRECISION = 0.02
VARIANCE_SHAPE, VARIANCE_SCALE = 1.0, 0.01


def totals(points: Array, labels: Array, fields: int) -> Array:
    """float[field, 3]: each field's number of items, and the sum of their points."""
    return jax.nn.one_hot(labels, fields).T @ jnp.insert(points, 0, 1.0, axis=1)


def centres(totals: Array) -> Array:
    return totals[:, 1:] / (totals[:, :1] + CENTRE_PRECISION)


def variance_posterior(points: Array, totals: Array) -> tuple[float, Array]:
    """The shape and scale of the inverse-gamma."""
    scatter = jnp.sum(points**2) - jnp.sum(centres(totals) * totals[:, 1:])
    return VARIANCE_SHAPE + len(points), VARIANCE_SCALE + scatter / 2


def log_density(points: Array, totals: Array) -> Array:
    """log p(points, labels), up to a constant that depends only on the number of items."""
    sizes, prior_size = totals[:, 0], CONCENTRATION * len(totals)
    shape, scale = variance_posterior(points, totals)
    labelling = jnp.sum(gammaln(sizes + CONCENTRATION) - gammaln(CONCENTRATION))
    labelling += gammaln(prior_size) - gammaln(prior_size + len(points))
    return labelling - jnp.sum(jnp.log1p(sizes / CENTRE_PRECISION)) - shape * jnp.log(scale)


def relabel(key: Array, points: Array, labels: Array, fields: int, sweeps: int) -> Array:
    """Gibbs sweeps over the labels, one item at a time."""
    rows = jnp.insert(points, 0, 1.0, axis=1)
    noise = jax.random.gumbel(key, (sweeps * len(points), fields))

    def step(turn: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        labels, sums = state
        item = turn % len(points)
        others = sums.at[labels[item]].add(-rows[item])
        precision = others[:, 0] + CENTRE_PRECISION
        shrink = precision / (precision + 1)
        shape, scale = variance_posterior(points, others)
        # `scale` still holds this item's square, which gives way to its distance from each centre.
        gaps = shrink * jnp.sum((points[item] - centres(others)) ** 2, axis=1) - jnp.sum(points[item] ** 2)
        odds = jnp.log((others[:, 0] + CONCENTRATION) * shrink) - shape * jnp.log(scale + gaps / 2)
        label = jnp.argmax(odds + noise[turn]).astype(labels.dtype)
        return labels.at[item].set(label), others.at[label].add(rows[item])

    return jax.lax.fori_loop(0, len(noise), step, (labels, totals(points, labels, fields)))[0]
