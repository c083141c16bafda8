"""Graded answers from the unfolding model, with known classes and fields."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.special import logsumexp, ndtr

PEAK, NOISE, TOP = 6.5, 1.0, 7
CLASS_SD, FIELD_SD, FIELD_RADIUS = 0.65, 0.25, 2.2


class Planted(NamedTuple):
    frame: pd.DataFrame
    """student_id, then ratings from 1 to 7."""
    classes: np.ndarray
    fields: np.ndarray
    class_centres: np.ndarray
    student_points: np.ndarray
    item_points: np.ndarray

    def best_classes(self) -> np.ndarray:
        """The Bayes classifier: from the answers, with every true parameter but the students' own points."""
        axis = np.linspace(-4.5, 4.5, 46)
        nodes = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
        cuts = np.r_[-np.inf, np.arange(1.5, TOP), np.inf][:, None, None]
        chances = np.diff(ndtr((cuts - PEAK + _distances(self.item_points, nodes)) / NOISE), axis=0)
        answers = self.frame.iloc[:, 1:].to_numpy().T - 1
        likelihood = sum(np.log(chances[:, item] + 1e-300)[column] for item, column in enumerate(answers))
        priors = -(_distances(self.class_centres, nodes) ** 2) / (2 * CLASS_SD**2)
        return np.argmax([logsumexp(likelihood + prior, axis=1) for prior in priors], axis=0)


def simulate_unfolding(
    *,
    students: int = 500,
    items: int = 25,
    classes: int = 3,
    fields: int = 4,
    separation: float = 1.23,
    seed: int = 0,
) -> Planted:
    """Equally likely classes on a circle of radius `separation`, inside a circle of fields.

    Answers are rounded and clipped like real ratings, which the fitted model does not know.
    """
    rng = np.random.default_rng(seed)
    class_of, field_of = rng.integers(classes, size=students), rng.permutation(items) % fields
    class_centres = _circle(classes, separation, rng)
    student_points = rng.normal(class_centres[class_of], CLASS_SD)
    item_points = rng.normal(_circle(fields, FIELD_RADIUS, rng)[field_of], FIELD_SD)
    answers = rng.normal(PEAK - _distances(student_points, item_points), NOISE).round().clip(1, TOP)
    frame = pd.DataFrame(answers.astype(int), columns=[f"item{number + 1}" for number in range(items)])
    frame.insert(0, "student_id", [f"S{number + 1}" for number in range(students)])
    return Planted(frame, class_of, field_of, class_centres, student_points, item_points)


class Agreement(NamedTuple):
    accuracy: float
    kappa: float
    """Cohen's."""


def agreement(truth: ArrayLike, found: ArrayLike) -> Agreement:
    """Of two partitions, once their labels are matched as well as they can be."""
    shares = pd.crosstab(np.asarray(truth), np.asarray(found), normalize=True).to_numpy()
    rows, columns = linear_sum_assignment(shares, maximize=True)
    accuracy, chance = shares[rows, columns].sum(), shares.sum(axis=1)[rows] @ shares.sum(axis=0)[columns]
    return Agreement(round(accuracy, 12), (accuracy - chance) / (1 - chance))


def _circle(count: int, radius: float, rng: np.random.Generator) -> np.ndarray:
    angles = 2 * np.pi * (np.arange(count) / count + rng.random())
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


def _distances(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.linalg.norm(rows[:, None] - columns, axis=-1)
