"""Sampling until the gate passes or the budget is spent. Every attempt is recorded, and none is reseeded."""

import logging
import math
import time
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt.gates import Gate, blocking
from irt.inference.convergence import convergence_gates, diagnose, ess_needed, r_hat
from irt.inference.mode import Mode
from irt.inference.options import MIN_CHAINS, Options
from irt.inference.parameters import Parameters
from irt.inference.posterior import Posterior
from irt.inference.result import Attempt
from irt.inference.split_hmc import Draw
from irt.inference.tuning import EXACT, SAMPLED, SURROGATE, tuned_chains

_NUTS_WARMUP = 300
_GROWTH = 1.3
_QUIET_SECONDS = 15

log = logging.getLogger("vertiscale")


class Sample(NamedTuple):
    draws: np.ndarray
    diagnostics: pd.DataFrame
    attempts: tuple[Attempt, ...]
    gates: list[Gate]


def sample(rng: np.random.Generator, posterior: Posterior, mode: Mode, options: Options) -> Sample:
    attempts: tuple[Attempt, ...] = ()
    spent: set[str] = set()
    for name, chains in _samplers(rng, posterior, mode, options, spent):
        latest = _run(name, chains, posterior, mode, options)
        attempts += latest.attempts
        if not blocking(latest.gates) or _out_of_reach(options):
            break
        if not attempts[-1].divergences:
            spent.add(name)
    return latest._replace(attempts=attempts)


def _samplers(
    rng: np.random.Generator, posterior: Posterior, mode: Mode, options: Options, spent: set[str]
) -> Iterator[tuple[str, Iterator[Draw]]]:
    """A divergence calls for smaller steps. A sampler in `spent` mixed too slowly, and gives way."""
    warmup = options.sampler.warmup
    if options.method == "mcmc":
        for name, chains in tuned_chains(rng, posterior, mode, warmup or 0):
            if name not in spent:
                yield name, chains
            if EXACT in spent:
                break
    from irt.inference.nuts import nuts_chains

    for acceptance in (0.8, 0.95, 0.99):
        if "NUTS" not in spent:
            yield (
                "NUTS",
                nuts_chains(rng, posterior, mode, _NUTS_WARMUP if warmup is None else warmup, acceptance),
            )


def _out_of_reach(options: Options) -> bool:
    """No sampler could pass, so one short run is enough to say so."""
    sampler = options.sampler
    most = sampler.chains * max(sampler.draws, sampler.max_draws)
    return sampler.chains < MIN_CHAINS or ess_needed(sampler.chains, options.limits) > most


def _run(name: str, chains: Iterator[Draw], posterior: Posterior, mode: Mode, options: Options) -> Sample:
    """Continues the same chains until they pass, diverge or use up the budget."""
    sampler, limits, parameters = options.sampler, options.limits, Parameters(posterior.design)
    budget: float = sampler.max_draws
    if name in (SURROGATE, SAMPLED):  # If these mix slowly, the exact gradient is the better remedy.
        budget = min(budget, 4 * max(sampler.draws, ess_needed(sampler.chains, limits) / 1.3))
    chains = _with_progress(name, chains)
    history: list[Draw] = []
    attempts, length = [], sampler.draws
    while True:
        history += islice(chains, length * sampler.thin - len(history))
        positions = np.stack([draw.position for draw in history[sampler.thin - 1 :: sampler.thin]], axis=1)
        draws = parameters.at(mode.point + positions[: sampler.chains] @ mode.root.T)
        divergences = int(np.sum([draw.diverged[: sampler.chains] for draw in history]))
        last = length >= budget or divergences > 0 or _out_of_reach(options)
        r_hats = r_hat(draws)
        ess, growth = math.nan, _GROWTH
        # ESS costs more than R-hat, and matters only once that passes.
        if last or (r_hats <= limits.max_r_hat).all():
            diagnostics = diagnose(draws, parameters.names, r_hats)
            gates = convergence_gates(diagnostics, sampler.chains, divergences, limits)
            ess = float(diagnostics[["ess_bulk", "ess_tail"]].to_numpy().min())
            last = last or not blocking(gates)
            growth = max(growth, 1.1 * ess_needed(sampler.chains, limits) / ess)
        steps = round(float(np.mean([draw.steps for draw in history])))
        acceptance = float(np.mean([draw.acceptance for draw in history]))
        attempts.append(Attempt(name, steps, length, acceptance, divergences, float(r_hats.max()), ess))
        if last:
            return Sample(draws, diagnostics, tuple(attempts), gates)
        length = math.ceil(min(length * growth, budget))


def _with_progress(name: str, chains: Iterator[Draw]) -> Iterator[Draw]:
    spoke = time.monotonic()
    for count, draw in enumerate(chains, 1):
        if time.monotonic() > spoke + _QUIET_SECONDS:
            log.info("Sampling by %s: %d draws a chain so far", name, count)
            spoke = time.monotonic()
        yield draw
