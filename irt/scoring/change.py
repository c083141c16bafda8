"""How a difference is reported: in scaled points, with its interval and a verdict."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irt.linking.error import Contrast

CONTRAST_COLUMNS = ["link_se", "df", "low", "high", "verdict"]
VERDICTS = ["lower", "no clear change", "higher"]


def verdicts(change: ArrayLike, margin: ArrayLike) -> pd.Categorical:
    clear = np.abs(change) > np.asarray(margin)
    return pd.Categorical.from_codes(1 + np.where(clear, np.sign(change), 0).astype(int), VERDICTS)


def reported(contrast: Contrast, points: float) -> tuple:
    """Returns the change, its standard error, and then the values of CONTRAST_COLUMNS."""
    change, margin = points * contrast.change, points * contrast.margin
    errors = points * contrast.se, points * contrast.link_se
    return change, *errors, contrast.df, change - margin, change + margin, verdicts([change], [margin])[0]
