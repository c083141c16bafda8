"""Model comparison by leaving out one student at a time, with abilities integrated out.

Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry, 2017) stands in for the refits.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from irt.checking.tables import by_group
from irt.errors import InputError
from irt.inference.result import Fit
from irt.progress import with_progress
from irt.responses import Responses
from irt.scoring.posterior import FittedGroup, fitted_groups, spread_draws

_UNRELIABLE_SHAPE = 0.7
_LEAST_DRAWS = 100
_HELD = 2**24
"""The most log-likelihoods in memory at once."""


class Loo(NamedTuple):
    elpd: float
    """The expected log predictive density of the students, summed. Higher is better."""
    se: float
    effective_parameters: float
    unreliable: int
    """Students whose Pareto shape is above 0.7. Their terms, and so the sum, cannot be trusted."""
    students: pd.DataFrame
    """group, position, elpd, pareto_k"""


def loo(groups: Mapping[str, Responses], fit: Fit, *, draws: int = 1000) -> Loo:
    """Estimates how well `fit` predicts a new student of its `groups`, from at most `draws` of its draws."""
    if fit.draws is None:
        raise InputError("PSIS-LOO needs posterior draws, and a map fit has none. Fit with mcmc.")
    chosen = np.unique(spread_draws(fit, draws))
    if len(chosen) < _LEAST_DRAWS:
        raise InputError(f"PSIS-LOO needs at least {_LEAST_DRAWS} draws, not {len(chosen)}.")
    # Thinning takes out autocorrelation, up to the point where the draws are independent.
    efficiency = min(1.0, float(fit.diagnostics["ess_bulk"].mean()) / len(chosen))
    # A rejected move repeats a draw. It is computed once, or rounding would break a tie at the tail's edge.
    pooled = fit.draws.reshape(-1, fit.draws.shape[-1])
    _, first, repeats = np.unique(pooled[chosen], axis=0, return_index=True, return_inverse=True)
    table = by_group(
        {own.label: _students(own, chosen[first], repeats, efficiency) for own in fitted_groups(groups, fit)}
    )
    fitted, elpd = table.pop("fitted").sum(), table["elpd"].sum()
    unreliable = int((~(table["pareto_k"] <= _UNRELIABLE_SHAPE)).sum())
    return Loo(float(elpd), _se_of_sum(table["elpd"]), float(fitted - elpd), unreliable, table)


def compare(groups: Mapping[str, Responses], fits: Mapping[str, Fit], *, draws: int = 1000) -> pd.DataFrame:
    """Ranks the named `fits` of the same responses, `groups`, best first, from at most `draws` draws each.

    The column `difference` is a model's elpd less the best one's, paired by student.
    """
    answered = {key for responses in groups.values() for key, n in responses.answered.items() if n}
    if len({frozenset(answered & fit.items.keys()) for fit in fits.values()}) != 1:
        raise InputError("Models can be compared only on the same answers, so give fits of the same items.")
    results = {name: loo(groups, fit, draws=draws) for name, fit in fits.items()}
    best = max(results.values(), key=lambda result: result.elpd)
    rows = [
        {
            "model": name,
            "elpd": result.elpd,
            "se": result.se,
            "effective_parameters": result.effective_parameters,
            "difference": result.elpd - best.elpd,
            "difference_se": _se_of_sum(result.students["elpd"] - best.students["elpd"]),
            "unreliable": result.unreliable,
        }
        for name, result in results.items()
    ]
    return pd.DataFrame(rows).sort_values("elpd", ascending=False, ignore_index=True)


def _se_of_sum(terms: pd.Series) -> float:
    return float(np.sqrt(len(terms)) * terms.std(ddof=0))


def _students(group: FittedGroup, draws: np.ndarray, repeats: np.ndarray, efficiency: float) -> pd.DataFrame:
    # Equal patterns are neighbours, and need computing once.
    new = np.append(True, (group.categories[1:] != group.categories[:-1]).any(axis=1))
    parts = np.array_split(np.flatnonzero(new), -(-new.sum() * len(repeats) // _HELD))
    told = with_progress(parts, f"Leaving out the students of group {group.label}, in parts", len(parts))
    terms = np.hstack(
        [_smoothed(_log_likelihoods(group, part, draws)[:, repeats], efficiency) for part in told]
    )
    elpd, shape, fitted = terms[:, np.cumsum(new) - 1]
    return pd.DataFrame(
        {"position": group.rows, "elpd": elpd, "pareto_k": shape, "fitted": fitted}
    ).sort_values("position")


def _log_likelihoods(group: FittedGroup, students: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """[student, draw]"""
    part = group.of_students(students)
    values = np.empty((len(part), len(draws)), np.float32)
    for columns, tables in part.log_table_batches(draws):
        for chunk in part.chunks(tables[0].size):
            values[chunk.students, columns] = part.posterior(chunk, tables)[1]
    return values


def _smoothed(log_likelihoods: np.ndarray, efficiency: float) -> np.ndarray:
    """[3, student]: the log predictive density when left out, the Pareto shape, and the density when in."""
    from irt.inference.arviz_loader import az

    terms = []
    for start in range(0, len(log_likelihoods), 1000):
        values = log_likelihoods[start : start + 1000].astype(float)
        log_weights, shape = az.psislw(-values, efficiency)
        fitted = logsumexp(values, axis=1) - np.log(values.shape[1])
        # A constant (fixed items, a fixed group) has no tail, and needs no reweighting.
        terms.append(
            [logsumexp(log_weights + values, axis=1), np.where(np.ptp(values, axis=1), shape, 0), fitted]
        )
    return np.hstack(terms)
