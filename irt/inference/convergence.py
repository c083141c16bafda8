"""The convergence gate: ArviZ's diagnostics for every free parameter, and their verdicts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpyro.diagnostics import split_gelman_rubin

from irt.gates import Gate, at_least, at_most
from irt.inference.arviz_loader import az
from irt.inference.options import MIN_CHAINS, ConvergenceLimits

MIN_ESS_A_CHAIN = 100


def r_hat(draws: np.ndarray) -> np.ndarray:
    """Rank-normalised, folded split R-hat of draws[chain, draw, parameter], unrounded."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.array([az.rhat(series, method="rank") for series in np.moveaxis(draws, -1, 0)], float)


def suspects(draws: np.ndarray) -> np.ndarray:
    """The parameters most likely to have the worst R-hat, by a version without ranks that costs far less."""
    folded = np.abs(draws - np.median(draws, axis=(0, 1)))
    return np.argsort(np.maximum(split_gelman_rubin(draws), split_gelman_rubin(folded)))[-10:]


def diagnose(draws: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
    """r_hat, ess_bulk and ess_tail of draws[chain, draw, parameter], one row a parameter."""
    series = np.ascontiguousarray(np.moveaxis(draws, -1, 0))
    ess = {f"ess_{kind}": [az.ess(one, method=kind) for one in series] for kind in ("bulk", "tail")}
    return pd.DataFrame({"r_hat": r_hat(draws), **ess}, pd.Index(names, name="parameter"), dtype=float)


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
