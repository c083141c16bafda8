"""The shapes that the checks' tables share."""

from collections.abc import Mapping

import numpy as np
import pandas as pd


def by_group(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One table, with each part's label in a first column `group`."""
    return pd.concat(tables, names=["group"]).reset_index("group").reset_index(drop=True)


def band(observed: np.ndarray, replicated: np.ndarray) -> dict[str, np.ndarray]:
    """A statistic beside the mean and the central 95% of its replicates[draw, ...]."""
    low, high = np.quantile(replicated, [0.025, 0.975], axis=0)
    return {"observed": observed, "expected": replicated.mean(axis=0), "low": low, "high": high}
