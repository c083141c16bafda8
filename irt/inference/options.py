"""What a user can set about a calibration."""

from typing import Literal

from pydantic import Field, field_validator

from irt.inference.priors import Priors
from irt.settings import Settings

Method = Literal["mcmc", "nuts", "map"]

MIN_CHAINS = 4
REQUIRED_GATES = ("r_hat", "ess_bulk", "ess_tail", "chains", "divergences", "grid")
"""A fit that lacks any of these cannot be promoted."""


class ConvergenceLimits(Settings):
    """These can be made stricter, never looser."""

    max_r_hat: float = Field(1.01, gt=1, le=1.01)
    min_ess: float = Field(400, ge=400)


class Sampler(Settings):
    """Counts are for each chain."""

    chains: int = Field(MIN_CHAINS, ge=2, le=64)
    warmup: int | None = Field(None, ge=0)
    """By default warm-up lasts until the number of steps has settled, or for 300 draws of NUTS."""
    draws: int = Field(200, ge=10)
    """How many are kept before the gate is first tried."""
    max_draws: int = Field(5000, ge=10)
    """The budget of each sampler: chains that fail the gate are continued up to this length."""
    thin: int = Field(1, ge=1)


class Options(Settings):
    """`method` is split HMC with NUTS to fall back on, NUTS alone, or the mode, which is not gated."""

    method: Method = "mcmc"
    item_estimates: Literal["eap", "map"] = "eap"
    """Posterior means, or the mode of a posterior that is still sampled and gated."""
    priors: Priors = Priors()
    sampler: Sampler = Sampler()
    limits: ConvergenceLimits = ConvergenceLimits()
    seed: int | None = Field(None, ge=0)
    """By default the seed derives from the inputs."""

    @field_validator("priors", mode="before")
    @classmethod
    def _by_name(cls, priors: object) -> object:
        named = {"default": Priors(), "flat": Priors.flat()}
        return named.get(priors, priors) if isinstance(priors, str) else priors
