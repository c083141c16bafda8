"""Moments of answers at each ability, and the tail of a sum of them."""

import numpy as np
from scipy.special import ndtr

from irt.scoring.posterior import FittedGroup


def expectation(group: FittedGroup, values: np.ndarray) -> np.ndarray:
    """[item, node]: the mean of `values`[cell, node] over each item's categories."""
    return np.add.reduceat(np.exp(group.log_table) * values, group.first_cell)


def for_cells(group: FittedGroup, of_items: np.ndarray) -> np.ndarray:
    return np.repeat(of_items, group.sizes, axis=0)


def category_moments(group: FittedGroup) -> np.ndarray:
    """float32[4, item, node]: the mean of the category, and its second to fourth central moments."""
    category = group.cell_category[:, None].astype(float)
    mean = expectation(group, category)
    deviation = category - for_cells(group, mean)
    return np.array([mean, *(expectation(group, deviation**power) for power in (2, 3, 4))], np.float32)


def upper_tail(
    total: np.ndarray, variance: np.ndarray, third: np.ndarray, fourth: np.ndarray | float = 0
) -> np.ndarray:
    """P(at least `total`) for a sum with mean 0 and these cumulants, as for a gamma variable.

    Rare answers skew such sums, and a normal tail would flag several times too many. The cube root is
    Wilson and Hilferty's.
    """
    z = total / np.sqrt(variance)
    # A gamma variable skewed to the left has a largest value, which the sum can pass by chance.
    skewness = np.maximum(third / variance**1.5, 0)
    # Kurtosis beyond the gamma's own counts as the skewness that moves this quantile as far (Cornish-Fisher).
    far = np.maximum(z, np.sqrt(3))
    excess = np.maximum(fourth / variance**2 - 1.5 * skewness**2, 0)
    skewness = skewness + excess * far * (far**2 - 3) / (4 * (far**2 - 1))
    root = np.cbrt(1 + skewness * np.maximum(z, 0) / 2)
    return ndtr(-(3 * z / (root**2 + root + 1) + skewness / 6))
