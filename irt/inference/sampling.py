"""Sampling until the gate passes or the budget is spent. Every attempt is recorded, and none is reseeded."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt.gates import Gate, blocking
from irt.inference.convergence import convergence_gates, diagnose, ess_needed, r_hat, suspects
from irt.inference.mode import Mode
from irt.inference.options import MIN_CHAINS, Options
from irt.inference.parameters import Parameters
from irt.inference.posterior import Posterior
from irt.inference.result import Attempt
from irt.inference.split_hmc import Draw
from irt.inference.tuning import SAMPLED, SURROGATE, Tuner
from irt.inference.unit import unit_gates
from irt.progress import with_progress

_NUTS_WARMUP = 300
_GROWTH = 1.25
# A chain that accepts less than this over a stretch has met something too narrow for its steps.
_STUCK = 0.6


class SamplerRun(NamedTuple):
    draws: np.ndarray
    means: np.ndarray
    """Of each chain, in the sampler's coordinates."""
    diagnostics: pd.DataFrame
    attempts: tuple[Attempt, ...]
    gates: list[Gate]
    needs_smaller_steps: bool


def sample(
    rng: np.random.Generator, posterior: Posterior, mode: Mode, options: Options, cannot_pass: bool
) -> SamplerRun:
    """A fit that cannot pass, whatever is drawn, gets one short run to show in the report."""
    sampler = options.sampler
    most = sampler.chains * max(sampler.draws, sampler.max_draws)
    cannot_pass |= sampler.chains < MIN_CHAINS or ess_needed(sampler.chains, options.limits) > most
    attempts: tuple[Attempt, ...] = ()
    spent: set[str] = set()
    for name, chains in _samplers(Tuner(rng, posterior, mode), options, spent):
        budget = sampler.draws if cannot_pass else _budget(name, options)
        told = with_progress(chains, f"Draws a chain by {name}")
        latest = _run(name, told, budget, Parameters(posterior.design), options)
        attempts += latest.attempts
        of_unit = unit_gates(posterior.design, mode, latest.means)
        # No other sampler would mend a posterior that lies elsewhere.
        if cannot_pass or blocking(of_unit) or not blocking(latest.gates):
            break
        if not latest.needs_smaller_steps:
            spent.add(name)
    return latest._replace(attempts=attempts, gates=[*latest.gates, *of_unit])


def _samplers(tuner: Tuner, options: Options, spent: set[str]) -> Iterator[tuple[str, Iterator[Draw]]]:
    """Yields each sampler with ever smaller steps, until the caller adds it to `spent` for mixing slowly."""
    warmup = options.sampler.warmup
    if options.method == "mcmc":
        yield from tuner.rungs(warmup or 0, spent)
    from irt.inference.nuts import nuts_chains

    for acceptance in (0.8, 0.95):
        if "NUTS" not in spent:
            yield "NUTS", nuts_chains(tuner, _NUTS_WARMUP if warmup is None else warmup, acceptance)


def _budget(name: str, options: Options) -> int:
    sampler = options.sampler
    if name not in (SURROGATE, SAMPLED):
        return sampler.max_draws
    # If these mix slowly, the exact gradient is the better remedy.
    needed = math.ceil(ess_needed(sampler.chains, options.limits))
    return min(sampler.max_draws, 3 * max(sampler.draws, needed))


def _run(
    name: str, chains: Iterator[Draw], budget: int, parameters: Parameters, options: Options
) -> SamplerRun:
    """Continues the same chains until they pass, diverge or stick, or cannot pass within the budget."""
    sampler, limits = options.sampler, options.limits
    history: list[Draw] = []
    attempts, length = [], sampler.draws
    while True:
        history += (stretch := list(islice(chains, length * sampler.thin - len(history))))
        kept = history[sampler.thin - 1 :: sampler.thin]
        points = np.stack([draw.state.point[: sampler.chains] for draw in kept], axis=1)
        draws = parameters.at(points)
        worst = float(r_hat(draws[..., suspects(draws)]).max())
        divergences = int(np.sum([draw.diverged[: sampler.chains] for draw in history]))
        rough = divergences > 0 or np.mean([draw.acceptance for draw in stretch], axis=0).min() < _STUCK
        # The excess of R-hat over 1 is inversely proportional to the length.
        hopeless = length * (worst - 1) / (limits.max_r_hat - 1) > 2 * budget
        last = length >= budget or rough or hopeless
        ess, growth = math.nan, _GROWTH
        # A few parameters are enough to fail the gate. Passing it takes all of them.
        if last or not worst > limits.max_r_hat:
            diagnostics = diagnose(draws, parameters.names)
            worst = float(diagnostics["r_hat"].to_numpy().max())
            gates = convergence_gates(diagnostics, sampler.chains, divergences, limits)
            ess = float(diagnostics[["ess_bulk", "ess_tail"]].to_numpy().min())
            last = last or not blocking(gates)
            growth = max(growth, 1.1 * ess_needed(sampler.chains, limits) / ess)
        steps = round(float(np.mean([draw.steps for draw in history])))
        acceptance = float(np.mean([draw.acceptance for draw in history]))
        attempts.append(Attempt(name, steps, length, acceptance, divergences, worst, ess))
        if last:
            return SamplerRun(draws, points.mean(axis=1), diagnostics, tuple(attempts), gates, rough)
        length = math.ceil(min(length * growth, budget))
