"""Draws from the prior, by running the model forwards."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers

from irt.errors import InputError
from irt.inference.design import Arrays, Design, Layout
from irt.inference.model import HANDLERS, model, prefix
from irt.models.family import Array


def prior_draws(design: Design, seed: int, draws: int) -> np.ndarray:
    """[draw, slot]: values on the fit's scale, laid out like the padded vector."""
    layout = design.layout
    if "flat" in (layout.slope.kind, layout.location.kind) or not layout.group_priors:
        raise InputError("A flat prior cannot be drawn from. State proper priors.")
    return np.asarray(_draws(layout, design.arrays, jax.random.split(jax.random.key(seed), draws)))


@partial(jax.jit, static_argnums=0)
@partial(jax.vmap, in_axes=(None, None, 0))
def _draws(layout: Layout, arrays: Arrays, key: Array) -> Array:
    with HANDLERS:
        trace = handlers.trace(handlers.seed(model, key)).get_trace(
            layout, arrays, jnp.zeros(1), lambda _: 0.0
        )
    parts = [jnp.zeros(2), trace["groups"]["value"]]
    for bucket in layout.buckets:
        vectors = trace[f"{prefix(bucket)}vectors"]["value"]
        if bucket.family.ordered:
            # Independent thresholds, given that they are in order, are sorted ones.
            vectors = vectors.at[1:].set(jnp.sort(vectors[1:], axis=0, descending=True))
        parts.append(vectors)
    return jnp.concatenate([part.ravel() for part in parts])
