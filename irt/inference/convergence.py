"""The convergence gate: ArviZ's diagnostics for every free parameter, and their verdicts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from irt.gates import Gate, at_least, at_most
from irt.inference.options import MIN_CHAINS, ConvergenceLimits

MIN_ESS_A_CHAIN = 100
_TAILS = (0.05, 0.95)


@np.errstate(invalid="ignore", divide="ignore")
def r_hat(draws: np.ndarray) -> np.ndarray:
    """Rank-normalised, folded split R-hat of draws[chain, draw, parameter], unrounded."""
    return array_stats.rhat(np.moveaxis(draws, -1, 0), method="rank")


@np.errstate(invalid="ignore", divide="ignore")
def suspects(draws: np.ndarray) -> np.ndarray:
    """The parameters most likely to have the worst R-hat, by a version without ranks that costs far less."""
    half = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :half], draws[:, -half:]])
    both = np.stack([halves, np.abs(halves - np.median(halves, axis=(0, 1)))])
    between_over_within = both.mean(axis=2).var(axis=1) / both.var(axis=2).mean(axis=1)
    return np.argsort(between_over_within.max(axis=0))[-10:]


def diagnose(draws: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
    """r_hat, ess_bulk and ess_tail of draws[chain, draw, parameter], one row a parameter."""
    series = np.ascontiguousarray(np.moveaxis(draws, -1, 0))
    columns = {
        "r_hat": r_hat(draws),
        "ess_bulk": array_stats.ess(series, method="bulk"),
        "ess_tail": array_stats.ess(series, method="tail", prob=_TAILS),
    }
    return pd.DataFrame(columns, pd.Index(names, name="parameter"), dtype=float)


def ess_needed(chains: int, limits: ConvergenceLimits) -> float:
    return max(limits.min_ess, MIN_ESS_A_CHAIN * chains)


def convergence_gates(
    diagnostics: pd.DataFrame, chains: int, divergences: int, limits: ConvergenceLimits
) -> list[Gate]:
    r_hat_value, r_hat_detail = _worst(diagnostics["r_hat"], sign=1)
    gates = [at_most("r_hat", r_hat_value, limits.max_r_hat, r_hat_detail)]
    for name in ("ess_bulk", "ess_tail"):
        value, detail = _worst(diagnostics[name], sign=-1)
        gates.append(at_least(name, value, ess_needed(chains, limits), detail))
    detail = f"{chains} chains were run, and `chains` must be {MIN_CHAINS} or more."
    gates.append(at_least("chains", chains, MIN_CHAINS, detail))
    return [
        *gates,
        at_most("divergences", divergences, 0, f"{divergences} of the kept transitions diverged."),
    ]


def _worst(column: pd.Series, sign: int) -> tuple[float, str]:
    """A value that is not finite is the worst of all, where pandas' own max would skip it."""
    if column.empty:
        return np.nan, "No parameter was diagnosed."
    values = column.to_numpy(float)
    place = int(np.argmax(np.where(np.isfinite(values), sign * values, np.inf)))
    return values[place], f"The worst of {len(values)} parameters is {column.index[place]}."
