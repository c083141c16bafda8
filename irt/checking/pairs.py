"""Local dependence: Yen's Q3, taken at a posterior draw of each student's ability.

Under the model, answers are independent given such a draw, so these correlations centre on zero with a
known variance. At a point estimate they are biased by about -1 / (items - 1).
"""

import numpy as np
import pandas as pd

from irt.checking.moments import category_moments, upper_tail
from irt.scoring.posterior import Chunk, FittedGroup, draw_nodes

LEAST_STUDENTS = 30


class PairFit:
    def __init__(self, group: FittedGroup, rng: np.random.Generator) -> None:
        self.group, self.rng = group, rng
        self.moments = category_moments(group)
        self.sums = np.zeros((7, len(group.items), len(group.items)))

    def add(self, chunk: Chunk, weights: np.ndarray) -> None:
        nodes = draw_nodes(self.rng, weights)
        mean, variance, third, fourth = (
            table[chunk.columns].T.take(nodes, axis=0) * chunk.answered for table in self.moments
        )
        residual = np.maximum(chunk.categories, 0) - mean
        place = np.ix_(chunk.columns, chunk.columns)
        factors = chunk.answered, residual, variance, third, fourth, variance**2
        for sums, factor in zip(self.sums[:-1], factors, strict=True):
            sums[place] += factor.T @ factor
        self.sums[-1][place] += (residual**2).T @ chunk.answered

    def table(self) -> pd.DataFrame:
        """Every pair that enough students answered. `p` tests for positive dependence."""
        first, second = np.nonzero(np.triu(self.sums[0] >= LEAST_STUDENTS, 1))
        n, products, variance, third, fourth, variance_squared, squares = self.sums[:, first, second]
        item_ids = pd.Index(self.group.item_ids)
        with np.errstate(invalid="ignore", divide="ignore"):  # An item whose answers are certain.
            return pd.DataFrame(
                {
                    "item_1": item_ids[first],
                    "item_2": item_ids[second],
                    "n": n.astype(int),
                    "correlation": products / np.sqrt(squares * self.sums[-1, second, first]),
                    "p": upper_tail(products, variance, third, fourth - 3 * variance_squared),
                }
            )
