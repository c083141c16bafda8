"""NumPyro's NUTS on the warped posterior, for shapes that split HMC cannot follow."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer import NUTS

from irt.inference.likelihood import marginal
from irt.inference.model import potential
from irt.inference.split_hmc import ChainState, Draw
from irt.inference.tuning import EXACT, Tuner
from irt.models.family import Array


def nuts_chains(tuner: Tuner, warmup: int, acceptance: float) -> Iterator[Draw]:
    posterior, transform = tuner.posterior, tuner.transform(EXACT, True)
    design = posterior.design
    arrays, nodes, packed = jax.device_put((design.arrays, posterior.nodes, posterior.packed))

    def likelihood(table: Array) -> Array:
        held = jax.lax.stop_gradient(table)
        value, counts = marginal(held[None], nodes, packed, posterior.marginals.precision, with_counts=True)
        return value[0] + (counts[0] * (table - held)).sum()

    def whitened(position: Array) -> Array:
        moved = transform(position[None])
        vector = jnp.zeros(design.structure.starts[-1]).at[design.free_slots].set(moved.points[0])
        return potential(design.structure, arrays, nodes, likelihood, 0.0, vector)[0] - moved.log_volume[0]

    kernel = NUTS(None, jax.jit(whitened), step_size=0.3, target_accept_prob=acceptance, max_tree_depth=8)
    keys = jax.random.split(jax.random.key(tuner.rng.integers(2**32)), posterior.width)
    state = kernel.init(keys, warmup, tuner.start(transform))
    advance = jax.jit(lambda state: kernel.sample(state, (), {}))
    for _ in range(warmup):
        state = advance(state)
    while True:
        state = advance(state)
        position, accepted, diverged = map(np.asarray, (state.z, state.accept_prob, state.diverging))
        reached = ChainState(position, np.asarray(state.potential_energy), transform(position).points)
        yield Draw(reached, accepted, diverged, int(state.num_steps.max()))
