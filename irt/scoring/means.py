"""Weighted means of sets of students, with sampling errors that allow for schools.

Students of one school are alike, so a sample of schools says less than as many independent students would.
Errors are therefore linearised: each school contributes the square of its students' weighted residuals, with
Bell and McCaffrey's correction for small samples. Where the schools are no sample, each student contributes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import stdtrit

from irt.linking.error import CONFIDENCE

GROUP = ["wave", "grade"]
# Fewer schools than this are taken as the programme's own schools, and not as a sample of schools.
FEWEST_SAMPLED = 10


def ratio(above: ArrayLike, below: ArrayLike, otherwise: float = np.nan) -> np.ndarray:
    """Divides, and gives `otherwise` wherever the divisor is not positive."""
    above, below = np.broadcast_arrays(above, below)
    return np.divide(above, below, out=np.full(below.shape, otherwise, float), where=below > 0)


@dataclass(frozen=True, eq=False)
class Variance:
    """Estimated variances. Adding two combines their degrees of freedom by Satterthwaite's rule."""

    value: np.ndarray
    doubt: np.ndarray
    """The square of the value over its degrees of freedom, which adds up as the values do."""

    @classmethod
    def of(cls, value: ArrayLike, df: ArrayLike = np.inf) -> Self:
        return cls(np.asarray(value, float), np.square(value) / np.maximum(df, 1))

    def __add__(self, other: "Variance") -> "Variance":
        return Variance(self.value + other.value, self.doubt + other.doubt)

    def __mul__(self, factor: ArrayLike) -> "Variance":
        return Variance(self.value * factor, self.doubt * np.square(factor))

    def __getitem__(self, places: np.ndarray | int) -> "Variance":
        return Variance(self.value[places], self.doubt[places])

    @property
    def se(self) -> np.ndarray:
        return np.sqrt(self.value)

    @property
    def df(self) -> np.ndarray:
        return ratio(self.value**2, self.doubt, np.inf)

    def quantile(self, comparisons: ArrayLike = 1) -> np.ndarray:
        """Returns the t quantile of a 95% interval, widened by Bonferroni's rule for several comparisons."""
        return stdtrit(self.df, 1 - (1 - CONFIDENCE) / 2 / np.asarray(comparisons))

    @property
    def margin(self) -> np.ndarray:
        return self.quantile() * self.se


class Cells:
    """Students divided into cells: the students of one group who have the same values in the columns `by`.

    `students` has the columns `wave` and `grade`, and may have `school` (empty where unknown) and `weight`.
    """

    def __init__(self, students: pd.DataFrame, by: Sequence[str] = (), group: Sequence[str] = GROUP) -> None:
        grouped = students.groupby([*group, *by], observed=True, sort=False, dropna=False)
        self.of_student = grouped.ngroup().to_numpy()
        first = np.flatnonzero(~pd.Series(self.of_student).duplicated())
        self.labels = students[[*group, *by]].iloc[first].reset_index(drop=True).astype("str")
        self.group = self.labels.groupby(list(group), sort=False).ngroup().to_numpy()
        self.weights = students["weight"].fillna(1).to_numpy(float) if "weight" in students else 1.0
        school = np.full(len(students), -1)
        if "school" in students:
            school = pd.factorize(students["school"].mask(students["school"] == ""))[0]
        # A part is the students that a cell has in one school. School 0 holds those of no known school.
        self.schools = school.max(initial=-1) + 2
        self.part_of_student, parts = pd.factorize(self.of_student * self.schools + school + 1)
        self.part_cell, self.part_school = np.divmod(parts, self.schools)

    def __len__(self) -> int:
        return len(self.labels)

    def means(self, values: ArrayLike, weights: np.ndarray | float = 1.0) -> "Means":
        """Students whose value is NaN are left out. `weights` multiply the students' own."""
        values = np.asarray(values, float)
        known = ~np.isnan(values)
        return Means(self, np.where(known, values, 0), np.where(known, self.weights * weights, 0), known)


class Means:
    """Each cell's mean of one variable, and the errors of those means and of differences between them."""

    def __init__(self, cells: Cells, values: np.ndarray, weights: np.ndarray, known: np.ndarray) -> None:
        self.cells, self._values, self._weights = cells, values, weights
        self.n = self._by_cell(known).astype(int)
        self.weight = self._by_cell(weights)
        self.mean = ratio(self._by_cell(weights * values), self.weight)

    def _by_cell(self, of_students: np.ndarray) -> np.ndarray:
        return np.bincount(self.cells.of_student, of_students, len(self.cells))

    def _over_parts(self, of_parts: np.ndarray) -> np.ndarray:
        return np.bincount(self.cells.part_cell, of_parts, len(self.cells))

    @cached_property
    def _shares(self) -> np.ndarray:
        return self._weights * ratio(1, self.weight, 0)[self.cells.of_student]

    @cached_property
    def _residuals(self) -> np.ndarray:
        return self._values - np.nan_to_num(self.mean)[self.cells.of_student]

    @cached_property
    def effective_n(self) -> np.ndarray:
        """Kish's number of equally weighted students that would say as much."""
        return ratio(1, self._by_cell(self._shares**2))

    @property
    def sd(self) -> np.ndarray:
        squares = self._by_cell(self._shares * self._residuals**2)
        return np.sqrt(ratio(squares * self.effective_n, np.where(self.n > 1, self.effective_n - 1, 0)))

    @cached_property
    def _parts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each part's share of its cell, its total of residuals, and its students' sum of squared residuals.

        The first two are 0 unless the part is a known school among several in its cell.
        """
        cells, errors = self.cells, self._shares * self._residuals
        squares = ratio(errors**2, 1 - self._shares, 0)
        share, total, square = (
            np.bincount(cells.part_of_student, values, len(cells.part_cell))
            for values in (self._shares, errors, squares)
        )
        share = np.where(
            (cells.part_school > 0) & (self._over_parts(share > 0) > 1)[cells.part_cell], share, 0
        )
        total = ratio(total * (share > 0), np.sqrt(np.maximum(1 - share, 0)), 0)
        return share, total, square

    @cached_property
    def _sampled(self) -> np.ndarray:
        """bool[cell]: whether its group has enough schools to be a sample of schools."""
        cells = self.cells
        there = self._parts[0] > 0
        pairs = np.unique((cells.group[cells.part_cell] * cells.schools + cells.part_school)[there])
        return (np.bincount(pairs // cells.schools, minlength=len(cells)) >= FEWEST_SAMPLED)[cells.group]

    def _of_students(self, squares: np.ndarray, places: np.ndarray | slice = slice(None)) -> Variance:
        return Variance.of(np.where(self.n[places] > 1, squares, np.nan), self.effective_n[places] - 1)

    @cached_property
    def _split(self) -> tuple[Variance, np.ndarray, np.ndarray]:
        """The variance from independent students, each sampled school's total, and the schools' df."""
        share, total, square = self._parts
        as_school = (share > 0) & self._sampled[self.cells.part_cell]
        df = ratio(self._over_parts(share**2) ** 2, self._over_parts(share**4), 1) - 1
        return self._of_students(self._over_parts(square * ~as_school)), total * as_school, df

    @cached_property
    def variance(self) -> Variance:
        of_students, total, df = self._split
        return of_students + Variance.of(self._over_parts(total**2), df)

    def from_everyone(self) -> tuple[np.ndarray, Variance]:
        """Returns each cell's mean less its group's. It is NaN for a cell that is the whole group."""
        cells, (of_students, total, df) = self.cells, self._split

        def of_group(of_cells: np.ndarray) -> np.ndarray:
            return np.bincount(cells.group, np.nan_to_num(of_cells))[cells.group]

        share = ratio(self.weight, of_group(self.weight))
        others = Variance.of(
            np.maximum(of_group(share**2 * of_students.value) - share**2 * of_students.value, 0)
        )
        # Each school's total for the group overlaps its total for the cell, so the square is expanded.
        school, pairs = pd.factorize(cells.group[cells.part_cell] * cells.schools + cells.part_school)
        whole = np.bincount(school, np.nan_to_num(share)[cells.part_cell] * total)
        of_schools = np.bincount(pairs // cells.schools, whole**2)[cells.group]
        of_schools += self._over_parts(total * (total - 2 * whole[school]))
        variance = of_students * (1 - share) ** 2 + others + Variance.of(of_schools.clip(0), df)
        alone = np.where(self.n < of_group(self.n), 1, np.nan)
        return (self.mean - of_group(share * self.mean)) * alone, variance * alone

    def between(self, origins: np.ndarray, targets: np.ndarray) -> Variance:
        """Returns the variance of each target cell's mean less its origin's. The two share no students.

        A school in both cells counts once, with the difference of its totals, so that what it brings to both
        cancels. If only a few schools are in both, they are no sample, and their students count instead.
        """
        cells = self.cells
        places, shape = (cells.part_cell, cells.part_school), (len(cells), cells.schools)
        share, total, square = (csr_array((values, places), shape=shape) for values in self._parts)
        first, second = share[origins] > 0, share[targets] > 0
        both = first.multiply(second)
        fixed = both.multiply((both.sum(axis=1) < FEWEST_SAMPLED)[:, None])
        # Nor are a few schools a sample where nothing shows that they differ from one group to the other.
        alike = (cells.group[origins] == cells.group[targets]) | (first.sum(axis=1) * second.sum(axis=1) == 0)
        alike &= ~self._sampled[origins] & ~self._sampled[targets]
        fixed = fixed + (first + second).multiply(alike[:, None])
        outside = self._over_parts(self._parts[2] * (self._parts[0] == 0))
        before, after = (
            self._of_students(outside[ends] + square[ends].multiply(fixed).sum(axis=1), ends)
            for ends in (origins, targets)
        )
        totals = total[targets] - total[origins]
        sizes = share[origins].power(2) + share[targets].power(2)
        df = ratio(sizes.sum(axis=1) ** 2, sizes.power(2).sum(axis=1), 1) - 1
        return before + after + Variance.of((totals - totals.multiply(fixed)).power(2).sum(axis=1), df)
