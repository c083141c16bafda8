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
    """float32[3, item, node]: the mean, the variance and the third central moment of the category."""
    category = group.cell_category[:, None].astype(float)
    mean = expectation(group, category)
    deviation = category - for_cells(group, mean)
    return np.array([mean, expectation(group, deviation**2), expectation(group, deviation**3)], np.float32)


def upper_tail(total: np.ndarray, variance: np.ndarray, third_moment: np.ndarray) -> np.ndarray:
    """P(at least `total`) for a sum with mean 0, by Wilson and Hilferty's cube root of a gamma variable.

    Rare answers skew such sums, and a normal tail would flag several times too many.
    """
    z = total / np.sqrt(variance)
    # A gamma variable skewed to the left has a largest value, which the sum can pass by chance.
    skewness = np.maximum(third_moment / variance**1.5, 0)
    root = np.cbrt(1 + skewness * np.maximum(z, 0) / 2)
    return ndtr(-(3 * z / (root**2 + root + 1) + skewness / 6))
