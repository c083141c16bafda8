"""From theta to the published score: one linear map, one clip, one rounding, and the level that follows."""

import numpy as np
import pandas as pd

from irt.scoring.settings import PinnedScale


def rounded(points: np.ndarray, scale: PinnedScale) -> pd.api.extensions.ExtensionArray:
    """Rounds halves up. Whole scores become integers, so that no file shows `512.0`."""
    step = 10**scale.decimals
    # The inner rounding makes 2.675 count as a half, although it is stored as 2.67499...
    steps = np.floor(np.round(points * step, 8) + 0.5)
    return pd.array(steps / step, dtype="float64" if scale.decimals else "Int64")


def levels(score: np.ndarray, grades: pd.Series, scale: PinnedScale) -> pd.Categorical:
    scored = ~np.isnan(score)
    codes, labels = pd.factorize(grades[scored].astype(str))
    scale.check_grades(labels)
    cuts = np.array([scale.cuts[grade] for grade in labels]).reshape(len(labels), len(scale.levels) - 1)
    level = np.full(len(score), -1)
    level[scored] = (score[scored, None] >= cuts[codes]).sum(axis=1)
    return pd.Categorical.from_codes(level, list(scale.levels), ordered=True)


def scaled_scores(scores: pd.DataFrame, scale: PinnedScale) -> pd.DataFrame:
    """Adds `scaled_score`, `scaled_se` and any `level`, from `theta`, `theta_se` and `grade`."""
    theta = scores["theta"].to_numpy(float, na_value=np.nan)
    score = rounded(np.clip(scale.mean + scale.points * theta, scale.min, scale.max), scale)
    scores = scores.assign(scaled_score=score, scaled_se=scale.points * scores["theta_se"])
    if scale.levels:
        scores["level"] = levels(score.to_numpy(float, na_value=np.nan), scores["grade"], scale)
    return scores
