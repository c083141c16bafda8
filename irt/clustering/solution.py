"""What every method finds, as anonymous arrays, and the arithmetic that the methods share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt.gates import Gate

# A profile that rests on less than half an answer is left blank.
LEAST_EVIDENCE = 0.5


class Unfolded(NamedTuple):
    """The joint map, in the units of the answers, and how it was sampled."""

    student_points: np.ndarray
    item_points: np.ndarray
    mode_points: np.ndarray
    """float[mode, item, 2]: the items in each mode that the chains stayed in. One mode if they mixed."""
    mode_centres: np.ndarray
    peaks: pd.DataFrame
    """The peaks that the search found near the best, with their log mass relative to it."""
    diagnostics: pd.DataFrame
    attempts: pd.DataFrame
    seed: int


class Solution(NamedTuple):
    students: np.ndarray
    """float[student, class]: memberships."""
    items: np.ndarray
    """float[item, field]: memberships."""
    profiles: np.ndarray
    """float[field, class]: the reference matrix."""
    statistics: dict[str, float]
    gates: list[Gate]
    candidates: pd.DataFrame
    """classes, fields and criterion (lower is better) of each size that was tried."""
    unfolded: Unfolded | None = None
    notes: Sequence[str] = ()


def sizes_of(memberships: np.ndarray) -> np.ndarray:
    """How many members are most likely in each class or field."""
    return np.bincount(memberships.argmax(axis=1), minlength=memberships.shape[1])


def representatives(scores: np.ndarray, most: int) -> np.ndarray:
    """Picks at most `most` rows, evenly spaced by mean score. The order of the file has no effect."""
    # Equal means are ordered by a fixed projection, since sorting on the items would favour the first ones.
    projection = np.random.default_rng(0).integers(2**20, size=scores.shape[1])
    ties = np.sin(np.einsum("si,i->s", np.nan_to_num(scores, nan=-1), projection.astype(float)))
    order = np.lexsort((ties, np.nanmean(scores, axis=1)))
    count = min(most, len(scores))
    return order[((np.arange(count) + 0.5) * len(scores) / count).astype(int)]


def mean_profiles(scores: np.ndarray, students: np.ndarray, items: np.ndarray) -> np.ndarray:
    """float[field, class]: the mean answer, weighted by both memberships."""
    totals, counts = (items.T @ (part.T @ students) for part in (np.nan_to_num(scores), np.isfinite(scores)))
    return totals / np.where(counts < LEAST_EVIDENCE, np.nan, counts)


def falling_fields(items: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Orders the fields from the highest mean answer down, with the empty ones last."""
    modal = np.eye(items.shape[1])[items.argmax(axis=1)]
    sizes = modal.sum(axis=0)
    return np.lexsort((-np.nanmean(scores, axis=0) @ modal / np.maximum(sizes, 1), sizes == 0))
