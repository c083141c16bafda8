"""Running the chains until they pass the convergence gate, prove to lie in different modes, or run out."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from irt.clustering.unfolding.alignment import Aligned, align, describe, named_series
from irt.clustering.unfolding.modes import LocalMode
from irt.clustering.unfolding.sampler import WARM_UP, Chain, Draws
from irt.gates import Gate, blocking
from irt.inference.convergence import convergence_gates, diagnose
from irt.inference.options import MIN_CHAINS, ConvergenceLimits

log = logging.getLogger("vertiscale")

MAX_ITERATIONS = 13_000
"""The limit for each chain, which counts its warm-up and its abandoned attempts."""
FIRST_DRAWS = 500
TARGET_ACCEPTANCES = (0.85, 0.95, 0.99)
# Chains this many within-chain SDs apart on some quantity do not overlap.
APART = 4.0
# A chain whose halves differ by this many of its SDs is still travelling.
DRIFT = 1.0


class MapPosterior(NamedTuple):
    """The draws so far, with their diagnostics and gates."""

    draws: Draws
    """The chains one after another."""
    aligned: Aligned
    diagnostics: pd.DataFrame
    gates: list[Gate]
    chain_modes: np.ndarray
    """int[chain]: chains that overlap share a number."""


def sample(
    modes: Sequence[LocalMode], item_ids: Sequence[str], rng: np.random.Generator
) -> tuple[MapPosterior, pd.DataFrame]:
    """Chains start at `modes` in turn. Returns the last posterior, and a row for each time it was judged."""
    attempts: list[dict] = []
    spent = 0
    for target in TARGET_ACCEPTANCES:
        chains = [Chain(modes[number % len(modes)], target, rng) for number in range(MIN_CHAINS)]
        spent += WARM_UP
        for length in _lengths(MAX_ITERATIONS - spent):
            posterior = _judge(chains, length, item_ids)
            attempts.append(_attempt(posterior, length, spent + length))
            log.info("Unfolding: %s draws a chain, R-hat %.3f", length, attempts[-1]["r_hat"])
            apart = posterior.chain_modes.any() and length > FIRST_DRAWS
            if apart or posterior.draws.diverged.any() or not blocking(posterior.gates):
                break
        spent += length
        if apart or not posterior.draws.diverged.any() or spent + WARM_UP + FIRST_DRAWS > MAX_ITERATIONS:
            break
    return posterior, pd.DataFrame(attempts)


def _lengths(most: int) -> list[int]:
    return [*(FIRST_DRAWS << step for step in range(most.bit_length()) if FIRST_DRAWS << step < most), most]


def _judge(chains: list[Chain], length: int, item_ids: Sequence[str]) -> MapPosterior:
    draws = Draws.joined([segment for chain in chains for segment in chain.extend_to(length)])
    aligned = align(jax.device_get(describe(draws.vectors, draws.labels, chains[0].mode.problem)))
    series = named_series(aligned.maps, item_ids)
    stacked = np.column_stack(list(series.values())).reshape(len(chains), -1, len(series))
    diagnostics = diagnose(stacked, list(series))
    gates = convergence_gates(diagnostics, len(chains), int(draws.diverged.sum()), ConvergenceLimits())
    return MapPosterior(draws, aligned, diagnostics, gates, chain_modes(stacked))


def chain_modes(draws: np.ndarray) -> np.ndarray:
    """Numbers the groups of overlapping chains in draws[chain, draw, quantity].

    Slow chains differ too, so none is said to be in a mode of its own until all have settled.
    """
    means, variances = draws.mean(axis=1), draws.var(axis=1)
    first, second = (half.mean(axis=1) for half in np.array_split(draws, 2, axis=1))
    if np.any((first - second) ** 2 > DRIFT**2 * variances):
        return np.zeros(len(draws), int)
    near = (means[:, None] - means) ** 2 <= APART**2 * (variances[:, None] + variances) / 2
    return connected_components(near.all(axis=-1))[1]


def _attempt(posterior: MapPosterior, length: int, iterations: int) -> dict:
    values = {gate.name: gate.value for gate in posterior.gates}
    return {
        "sampler": "nuts",
        "iterations": iterations,
        "draws": length,
        "steps": posterior.draws.gradients.mean(),
        "acceptance": posterior.draws.acceptance.mean(),
        "divergences": int(values["divergences"]),
        "r_hat": values["r_hat"],
        "ess": min(values["ess_bulk"], values["ess_tail"]),
    }
