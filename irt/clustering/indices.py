"""Shojima's indices: of fit, of each field's profile, and of a student's odds of changing rank."""

import numpy as np
import pandas as pd

# This keeps the logarithm finite where a profile is 0 or 1.
FLOOR = 1e-15


def log_chances(right: np.ndarray) -> np.ndarray:
    """Returns the log probabilities of a right and of a wrong answer, stacked on a new first axis."""
    return np.log(np.array([right, np.maximum(1 - right, 0)]) + FLOOR)


def fit_indices(scores: np.ndarray, model: float, parameters: float) -> dict[str, float]:
    """Compares the log-likelihood `model` with those of a benchmark and a null model.

    The benchmark has a rate for each item and number right, and the null one for each item.
    Indices that need degrees of freedom are NaN where the model has as many parameters as the benchmark.
    """
    right, wrong = scores == 1, scores == 0
    totals = right.sum(axis=1)
    counts = np.array([pd.DataFrame(part).groupby(totals).sum() for part in (right, wrong)])
    benchmark, null = _saturated(counts), _saturated(counts.sum(axis=1))
    students, items = scores.shape
    chi, null_chi = 2 * (benchmark - model), 2 * (benchmark - null)
    df, null_df = (size if size > 0 else np.nan for size in counts[0].size - np.array([parameters, items]))
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = {
            "nfi": 1 - chi / null_chi,
            "rfi": 1 - (chi / df) / (null_chi / null_df),
            "ifi": 1 - (chi - df) / (null_chi - df),
            "tli": 1 - (chi / df - 1) / (null_chi / null_df - 1),
            "cfi": 1 - (chi - df) / (null_chi - null_df),
        }
    indices = {
        "log_likelihood": model,
        "benchmark_log_likelihood": benchmark,
        "null_log_likelihood": null,
        "chi_square": chi,
        "df": df,
        "null_chi_square": null_chi,
        "null_df": null_df,
        **{name: np.clip(share, 0, 1) for name, share in shares.items()},
        "rmsea": np.sqrt(np.maximum(chi - df, 0) / (df * (students - 1))),
        "aic": chi - 2 * df,
        "caic": chi - df * (np.log(students) + 1),
        "bic": chi - df * np.log(students),
    }
    return {name: float(value) for name, value in indices.items()}


def _saturated(counts: np.ndarray) -> np.floating:
    return np.sum(counts * log_chances(counts[0] / np.maximum(counts.sum(axis=0), 1)))


def field_indices(profiles: np.ndarray) -> pd.DataFrame:
    """Each field's largest step and the rank it starts from; its value nearest 0.5 and that rank."""
    steps = np.diff(profiles, axis=1, append=np.nan)
    steepest = np.nan_to_num(steps, nan=-np.inf).argmax(axis=1)
    nearest = np.nan_to_num(np.abs(profiles - 0.5), nan=np.inf).argmin(axis=1)
    table = pd.DataFrame()
    for name, values, places in (("slope", steps, steepest), ("location", profiles, nearest)):
        table[name] = values[np.arange(len(profiles)), places]
        table[f"{name}_rank"] = pd.Series(places + 1, dtype="Int64").where(table[name].notna())
    return table


def rank_odds(students: np.ndarray) -> dict[str, np.ndarray]:
    """The membership of the rank above, and of the one below, over that of the student's own."""
    padded = np.pad(students, ((0, 0), (1, 1)), constant_values=np.nan)
    below, own, above = np.take_along_axis(padded, students.argmax(axis=1)[:, None] + np.arange(3), axis=1).T
    return {"rank_up_odds": above / own, "rank_down_odds": below / own}
