"""Item fit. Each answer is compared with its prediction from the student's other answers.

Such residuals have mean zero and a known variance whatever the family, the length of the test or the
pattern of missing answers. Residuals from an ability that used the answer itself have neither.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from irt.checking.moments import category_moments, for_cells
from irt.models.item import Item
from irt.scoring.posterior import Chunk, FittedGroup

_BINS, _BIN_REACH = 64, 3.2
_SCORE_GROUPS = 10
_LEAST_STUDENTS = 10
# A score group whose answers vary less is too far from normal for the chi-square's far tail.
_LEAST_VARIANCE = 8


class ItemFit:
    """Sums over blocks of students, by item and by narrow bins of the ability that the other answers show."""

    def __init__(self, group: FittedGroup) -> None:
        self.group = group
        self.mean, variance, *_ = category_moments(group)
        # Dividing a posterior by the probability of one answer takes that answer out of it.
        factors = 1, group.nodes, for_cells(group, self.mean), for_cells(group, variance + self.mean**2)
        self.without = np.array([factor * np.exp(-group.log_table) for factor in factors], np.float32)
        self.binned = np.zeros((5, len(group.items), _BINS))
        self.squares = np.zeros((2, len(group.items)))
        self.counts = np.zeros(group.log_table.shape)

    def add(self, chunk: Chunk, weights: np.ndarray) -> None:
        self.counts[chunk.cells] += chunk.chosen.T @ weights
        categories = np.maximum(chunk.categories, 0)
        given = np.arange(len(weights))[:, None] * len(chunk.cells) + chunk.first_cell + categories
        total, *sums = ((weights @ table[chunk.cells].T).take(given) for table in self.without)
        ability, expected, second = (part / total for part in sums)
        variance = np.maximum(second - expected**2, 1e-6)
        square = chunk.answered * (categories - expected) ** 2
        self.squares[:, chunk.columns] += square.sum(axis=0), (square / variance).sum(axis=0)

        bins = np.clip((ability + _BIN_REACH) * (_BINS / 2 / _BIN_REACH), 0, _BINS - 1).astype(np.intp)
        bins += np.arange(len(chunk.columns)) * _BINS
        for binned, values in zip(self.binned, (1, ability, categories, expected, variance), strict=True):
            added = np.bincount(bins.ravel(), (values * chunk.answered).ravel(), len(chunk.columns) * _BINS)
            binned[chunk.columns] += added.reshape(-1, _BINS)

    def table(self) -> pd.DataFrame:
        n, _, observed, expected, variance = self.binned.sum(axis=2)
        score_groups = _merged(self.binned, 4, _LEAST_VARIANCE)
        chi_square, df = np.transpose(
            [self._chi_square(item, score_groups[:, column]) for column, item in enumerate(self.group.items)]
        )
        return pd.DataFrame(
            {
                "n_checked": n.astype(int),
                **self._deviations(),
                "infit": self.squares[0] / variance,
                "outfit": self.squares[1] / n,
                "chi_square": chi_square,
                "df": df,
                "residual": observed - expected,
                "variance": variance,
            }
        )

    def _deviations(self) -> dict[str, np.ndarray]:
        """The gap between the answers and the curve, each student spread over their posterior, as in PISA."""
        group = self.group
        n = np.add.reduceat(self.counts, group.first_cell)
        observed = np.add.reduceat(self.counts * group.cell_category[:, None], group.first_cell) / n
        gap = (observed - self.mean) / (group.sizes - 1)[:, None]
        return {
            "mean_deviation": np.average(gap, axis=1, weights=n),
            "rmsd": np.sqrt(np.average(gap**2, axis=1, weights=n)),
        }

    def _chi_square(self, item: Item, score_groups: np.ndarray) -> tuple[float, float]:
        """Returns the chi-square and its degrees of freedom, or NaN where the answers are too few."""
        n, ability, observed, expected, variance = score_groups[:, score_groups[0] > 0]
        if variance.sum() < _LEAST_VARIANCE:
            return np.nan, np.nan
        z = (observed - expected) / np.sqrt(variance)
        # An error in the parameters moves the residuals in these directions: level, tilt, then bends.
        directions = (2 if item.family.slope == "free" else 1) + len(item.family.shape) / 2
        basis, _ = np.linalg.qr(np.sqrt(variance)[:, None] * np.vander(ability / n, int(np.ceil(directions))))
        if item.item_id not in self.group.fit.fixed:
            # Fitting absorbed them, as far as the item's answers came from this group.
            df = len(z) - directions * n.sum() / max(item.n, n.sum())
            return (z @ z, df) if df >= 1 else (np.nan, np.nan)
        # A banked item brings the sampling error of its own calibration, which is not misfit.
        from_bank = n.sum() / (n.sum() + item.n) if item.n else 0
        return z @ z - from_bank * ((z @ basis) ** 2).sum(), len(z)

    def curves(self) -> pd.DataFrame:
        """Observed and expected proportions of the top score, in score groups of about equal size."""
        score_groups = _merged(self.binned, 0, 2 * _LEAST_STUDENTS)
        columns, places = np.nonzero(score_groups[0] >= _LEAST_STUDENTS)
        n, ability, observed, expected, variance = score_groups[:, columns, places]
        most = n * (self.group.sizes[columns] - 1)
        return pd.DataFrame(
            {
                "item_id": np.array(self.group.item_ids)[columns],
                "theta": self.group.population.mean + self.group.population.sd * ability / n,
                "n": n.astype(int),
                "observed": observed / most,
                "expected": expected / most,
                "se": np.sqrt(variance) / most,
            }
        )


def with_p_values(items: pd.DataFrame, fixed: Collection[str]) -> pd.DataFrame:
    """Takes all groups' rows together, since a free item that groups share is also tested for a shift.

    Fitting splits such a shift among the groups, which leaves too little of it for their chi-squares.
    """
    own = items[["residual", "variance"]]
    pooled = own.groupby(items["item_id"]).transform("sum")
    share = own["variance"] / pooled["variance"]
    variance = own["variance"] * (1 - share)
    variance = variance.where((variance >= _LEAST_VARIANCE) & ~items["item_id"].isin(fixed))
    shift = chdtrc(1, (own["residual"] - share * pooled["residual"]) ** 2 / variance)
    tests = pd.concat([chdtrc(items["df"], items["chi_square"]), shift], axis=1)
    p = (tests.min(axis=1) * tests.count(axis=1)).clip(upper=1)
    return items.drop(columns=own.columns).assign(p=p)


def _merged(binned: np.ndarray, by: int, least: float) -> np.ndarray:
    """[sum, item, score group]: bins joined into equal shares, of about `least` or more, of sum `by`."""
    weight = binned[by]
    total = weight.sum(axis=1, keepdims=True)
    count = np.clip(total // least, 1, _SCORE_GROUPS)
    place = np.minimum((np.cumsum(weight, axis=1) - weight / 2) / total * count, count - 1).astype(int)
    return np.einsum("sib,ibg->sig", binned, np.eye(_SCORE_GROUPS)[place])
