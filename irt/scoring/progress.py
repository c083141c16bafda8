"""A student's later score beside those of the others who went from the same group to the same group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from irt.scoring.matching import match_students
from irt.scoring.means import ratio

# Among fewer students, neither a rank nor a regression on the earlier score means much.
FEWEST_PEERS = 30
_BAND = 100
_MOST_BANDS = 50
_LEAST_RELIABILITY = 0.3


def percentiles(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Ranks each later score from 1 to 99 among students with the same earlier score (Betebenner, 2009).

    Students are ranked within narrow bands of the earlier score, which allows for a curve and for a spread
    that changes along it. Ranking residuals from a line allows for the slope within a band.
    """
    if len(before) < FEWEST_PEERS:
        return np.full(len(before), np.nan)
    (spread, shared), _ = np.cov(before, after)
    bands = np.clip(len(before) // _BAND, 1, _MOST_BANDS)
    band = np.floor((pd.Series(before).rank() - 0.5) * bands / len(before))
    residuals = pd.Series(after - ratio(shared, spread, 0) * before).groupby(band)
    return np.round(100 * (residuals.rank() - 0.5) / residuals.transform("size")).clip(1, 99).to_numpy()


def beyond_intake(students: pd.DataFrame, waves: Sequence[str]) -> pd.Series:
    """Returns each later theta less what the student's earlier ability predicts. Only its means are used.

    Error in the earlier score flattens an ordinary regression, which then credits a strong intake.
    The slope is therefore divided by that score's reliability. The reliability comes from the columns
    `posterior_mean` and `posterior_variance`, because scores' own errors are far too large at the extremes.
    """
    matches = match_students(students, waves)
    before, after = matches.values("theta")
    mean, variance = (matches.values(name)[0] for name in ("posterior_mean", "posterior_variance"))
    weights = (
        np.nan_to_num(matches.values("weight")[1], nan=1) if "weight" in students else np.ones(len(after))
    )
    residuals = np.full(len(after), np.nan)
    for _, _, own in matches.paths():
        if np.count_nonzero(weights[own]) >= FEWEST_PEERS and not np.isnan(mean[own]).any():
            moments = np.cov([before[own], after[own], mean[own]], aweights=weights[own])
            of_ability = moments[2, 2] + np.average(variance[own], weights=weights[own])
            true = max(moments[0, 2] ** 2 / of_ability, _LEAST_RELIABILITY * moments[0, 0])
            residuals[own] = after[own] - ratio(moments[0, 1], true, 0) * before[own]
            residuals[own] -= np.average(residuals[own], weights=weights[own])
    return pd.Series(residuals, students.index[matches.later])
