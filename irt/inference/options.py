"""What a user can set about a calibration."""

from typing import Literal

from pydantic import Field

from irt.settings import Settings

Method = Literal["mcmc", "nuts", "map"]


class ConvergenceLimits(Settings):
    max_r_hat: float = Field(1.01, gt=1, le=1.01)
    min_ess: float = Field(400, ge=400)


class Priors(Settings):
    pass


class Sampler(Settings):
    chains: int = Field(4, ge=1)


class Options(Settings):
    method: Method = "mcmc"
    item_estimates: Literal["eap", "map"] = "eap"
    priors: Priors = Priors()
    sampler: Sampler = Sampler()
    limits: ConvergenceLimits = ConvergenceLimits()
    seed: int | None = Field(None, ge=0)
    """None derives it from the inputs' fingerprint."""
