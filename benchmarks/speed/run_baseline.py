"""The 1PL as it is usually written: abilities sampled by NUTS, in three chains of 500 + 1,500."""

import numpy as np
import numpyro

numpyro.set_host_device_count(3)

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpyro.distributions as dist  # noqa: E402
from numpyro.infer import MCMC, NUTS  # noqa: E402
from protocol import given, timed  # noqa: E402

group, answers, _, _ = given()


def model():
    slope = numpyro.sample("slope", dist.LogNormal(0.1, 0.6))
    intercept = numpyro.sample("intercept", dist.Normal(0, 2.5).expand([answers.shape[1]]))
    theta = numpyro.sample("standing", dist.Normal().expand([len(answers)]))
    if group.any():
        mean, sd = numpyro.sample("mean", dist.Normal(0, 2)), numpyro.sample("sd", dist.LogNormal(0, 0.4))
        theta = jnp.where(group > 0, mean + sd * theta, theta)
    right = dist.Bernoulli(logits=slope * theta[:, None] + intercept).mask(answers >= 0)
    numpyro.sample("answers", right, obs=np.maximum(answers, 0))


def slopes():
    run = MCMC(NUTS(model), num_warmup=500, num_samples=1500, num_chains=3, progress_bar=False)
    run.run(jax.random.key(0))
    return np.full(answers.shape[1], run.get_samples()["slope"].mean())


timed(slopes)
