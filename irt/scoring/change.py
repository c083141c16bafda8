"""How a difference is reported: in scaled points, with its interval and a verdict."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irt.linking.error import Contrast
from irt.scoring.means import Variance

CONTRAST_COLUMNS = ["link_se", "df", "low", "high", "verdict"]
VERDICTS = ["lower", "no clear change", "higher"]


def verdicts(change: ArrayLike, margin: ArrayLike, words: Sequence[str] = VERDICTS) -> pd.Categorical:
    """Picks the first or last of three `words` for a change beyond its margin. NaN gets no verdict."""
    codes = 1 + np.where(np.abs(change) > np.asarray(margin), np.sign(change), 0).astype(int)
    return pd.Categorical.from_codes(np.where(np.isnan(np.add(change, margin)), -1, codes), list(words))


def with_sampling(contrast: Contrast, sampling: Variance) -> Contrast:
    """Adds sampling error, with its degrees of freedom, to the error that a contrast has."""
    total = Variance.of(contrast.se**2, contrast.df) + sampling
    return contrast._replace(se=float(total.se), df=float(total.df))


def reported(contrast: Contrast, points: float) -> tuple:
    """Returns the change, its standard error, and then the values of CONTRAST_COLUMNS."""
    change, margin = points * contrast.change, points * contrast.margin
    errors = points * contrast.se, points * contrast.link_se
    return change, *errors, contrast.df, change - margin, change + margin, verdicts([change], [margin])[0]
