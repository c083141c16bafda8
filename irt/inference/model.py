"""The one NumPyro model: for one group, several groups and fixed items, with abilities summed out."""

import threading
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.distributions.transforms import ExpTransform, PowerTransform, SigmoidTransform
from numpyro.infer.util import log_density

from irt.inference.coordinates import Values, constrain, on_common_scale, place_groups, tie_slopes
from irt.inference.design import SCALARS, Arrays, Bucket, ItemArrays, Structure
from irt.inference.priors import TYPICAL_LOGIT_C, Prior
from irt.models.family import Array

# NumPyro keeps its handlers in one global stack, so two threads must not run a model at once.
_HANDLERS = threading.RLock()

Likelihood = Callable[[Array], Array]

# Each kind of prior is a distribution, and perhaps a transform from the quantity that it is stated for.
_DISTRIBUTIONS = {
    "flat": (partial(dist.ImproperUniform, dist.constraints.real, (), ()), None),
    "lognormal": (dist.LogNormal, None),
    "half-normal": (dist.HalfNormal, None),
    "half-cauchy": (dist.HalfCauchy, None),
    "beta": (dist.Beta, None),
    "logit-normal": (dist.Normal, SigmoidTransform()),
    "inverse-gamma": (dist.InverseGamma, PowerTransform(0.5)),
}


def model(
    structure: Structure, arrays: Arrays, nodes: Array, likelihood: Likelihood, as_stated: Array = 0.0
) -> None:
    """The priors, and the table [cell, node] of log-probabilities that `likelihood` takes.

    Nodes are abilities in each group's own standard units. With `as_stated` = 1 each prior is a density in
    the quantity it was stated for (logit c, the slope's square, a difficulty), as a reported mode needs.
    """
    groups = arrays.groups
    shift = numpyro.sample("shift", dist.Normal(0, 2).mask(groups.shift_free & structure.group_priors))
    ratio_prior = dist.Normal(0, groups.ratio_scale).mask(groups.ratio_free & structure.group_priors)
    ratio = numpyro.sample("log_sd_ratio", ratio_prior)
    mean, sd = place_groups(groups, shift * groups.shift_free, ratio * groups.ratio_free)
    numpyro.deterministic("groups", jnp.stack([mean, sd]))
    centre = numpyro.sample("centre", dist.Normal(0.1, 0.75))
    c_centre = numpyro.sample("c_centre", dist.Normal(TYPICAL_LOGIT_C, 1)) if structure.c.estimated else None
    common = jnp.asarray(arrays.common_slope)
    if any(bucket.family.slope == "common" for bucket in structure.buckets):
        drawn = _sample("common_slope", structure.slope, arrays.common_free, as_stated, centre=0.1)
        common = jnp.where(arrays.common_free, drawn, common)

    theta = mean[:, None] + sd[:, None] * nodes
    tables = []
    for bucket, own in zip(structure.buckets, arrays.items, strict=True):
        site = _prefix(bucket)
        own_slope = bucket.family.slope == "free"
        slope = _sample(f"{site}slope", structure.slope, own.free, as_stated, centre) if own_slope else None
        (slope,) = tie_slopes(bucket, own, [slope], common, sd)
        home = mean[own.home] / sd[own.home], sd[own.home]
        intercepts = _sample_intercepts(bucket, own, slope, *home, as_stated)
        shapes = bucket.family.shape
        shape = [
            _sample(site + name, getattr(structure, name), own.free, as_stated, c_centre) for name in shapes
        ]
        vectors = jnp.stack(on_common_scale(bucket, own, [slope, *intercepts, *shape], mean, sd))
        numpyro.deterministic(f"{site}vectors", vectors)
        pairs = vectors[:, own.pair_item, None]
        z = pairs[0] * theta[own.pair_group] + pairs[1 : bucket.categories]
        tables.append(bucket.family.curve(z, *pairs[bucket.categories :]).reshape(-1, nodes.shape[-1]))
    table = jnp.concatenate([*tables, jnp.zeros((1, nodes.shape[-1]))])
    numpyro.factor("responses", likelihood(numpyro.deterministic("table", table)))


def _prefix(bucket: Bucket) -> str:
    return f"{bucket.model}-{bucket.categories}/"


def _sample(name: str, prior: Prior, free: Array, as_stated: Array, centre: Array = None) -> Array:
    arguments = (centre, *prior.arguments) if prior.estimated else prior.arguments
    make, stated_in = _DISTRIBUTIONS[prior.kind]
    if prior.estimated and prior.kind == "lognormal":
        # This is a normal prior on the log slope. As a density in the slope, its mode would flatten every
        # anchor, and so stretch each grade's scale beyond the last.
        make, stated_in = dist.Normal, ExpTransform()
    distribution = make(*arguments)
    if stated_in is not None:
        distribution = dist.TransformedDistribution(distribution, stated_in)
    value = numpyro.sample(name, distribution.expand(jnp.shape(free)).mask(free))
    if stated_in is not None:
        change = stated_in.log_abs_det_jacobian(stated_in.inv(value), value)
        numpyro.factor(f"{name} as stated", as_stated * jnp.where(free, change, 0))
    return value


def _sample_intercepts(
    bucket: Bucket, own: ItemArrays, slope: Array, home_mean_in_sds: Array, home_sd: Array, as_stated: Array
) -> Array:
    """A normal prior on a difficulty is, given the slope, a normal prior on the intercept."""
    stretch = jnp.where(own.on_difficulty, -slope / jnp.where(own.on_common_scale, home_sd, 1), 1)
    centre = stretch * own.location_mean + own.on_common_scale * slope * home_mean_in_sds
    proper = own.free & (own.location_sd > 0)
    spread = jnp.where(proper, jnp.abs(stretch) * own.location_sd, 1)
    name = f"{_prefix(bucket)}intercepts"
    numpyro.factor(f"{name} as stated", as_stated * jnp.log(spread))
    return numpyro.sample(name, dist.Normal(centre, spread).mask(proper))


def _sites(structure: Structure, values: Values) -> dict[str, Array]:
    sites = values._asdict()
    for bucket, (slope, *rest) in zip(structure.buckets, values.items, strict=True):
        steps = bucket.categories - 1
        named = {"slope": slope, "intercepts": jnp.stack(rest[:steps])}
        named.update(zip(bucket.family.shape, rest[steps:], strict=True))
        sites.update({_prefix(bucket) + name: value for name, value in named.items()})
    return sites


def potential(
    structure: Structure,
    arrays: Arrays,
    nodes: Array,
    likelihood: Likelihood,
    as_stated: Array,
    vector: Array,
) -> tuple[Array, Array]:
    """Minus the log posterior at a padded vector of coordinates, and the table behind it."""
    values = constrain(structure, arrays, vector)
    with _HANDLERS, dist.distribution.validation_enabled(False):
        arguments = structure, arrays, nodes, likelihood, as_stated
        density, trace = log_density(model, arguments, {}, _sites(structure, values))
    return -density - (1 - as_stated) * values.log_jacobian, trace["table"]["value"]


@partial(jax.jit, static_argnums=0)
@partial(jax.vmap, in_axes=(None, None, 0))
def prior_draws(structure: Structure, arrays: Arrays, key: Array) -> Array:
    """Runs the model forwards once for each key. Returns padded vectors of values on the fit's scale."""
    with _HANDLERS:
        seeded = numpyro.handlers.seed(model, key)
        trace = numpyro.handlers.trace(seeded).get_trace(structure, arrays, jnp.zeros(1), lambda _: 0.0)
    parts = [jnp.zeros(SCALARS), trace["groups"]["value"]]
    for bucket in structure.buckets:
        vectors = trace[f"{_prefix(bucket)}vectors"]["value"]
        if bucket.family.ordered:
            # Independent thresholds, given that they are in order, are sorted ones.
            vectors = vectors.at[1:].set(jnp.sort(vectors[1:], axis=0, descending=True))
        parts.append(vectors)
    return jnp.concatenate([part.ravel() for part in parts])
