"""Arranging a table before it is shown."""

import numpy as np
import pandas as pd


def without_blank(frame: pd.DataFrame) -> pd.DataFrame:
    """Drops the columns that say nothing: empty ones, and the wave or grade of data that has none."""
    blank = [name for name in frame if frame[name].isna().all()]
    labels = frame.columns.intersection(["wave", "grade", "from_grade", "to_grade", "fit", "detail"])
    return frame.drop(columns=blank + [name for name in labels if frame[name].isin(["", "all"]).all()])


def newest_first(frame: pd.DataFrame, column: str = "wave") -> pd.DataFrame:
    if column not in frame:
        return frame
    return frame.iloc[np.argsort(-pd.factorize(frame[column])[0], kind="stable")]
