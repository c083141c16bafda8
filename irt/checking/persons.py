"""Person fit: the standardised log-likelihood lz, with Snijders' correction for an estimated ability.

The correction removes from the log-likelihood its regression on the score function, which leaves a sum
of independent terms that hardly depends on where ability is put.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from irt.checking.moments import expectation, for_cells, upper_tail
from irt.checking.tables import by_group
from irt.inference.result import Fit
from irt.responses import Responses
from irt.scoring.posterior import Chunk, FittedGroup, fitted_groups

_LEAST_ANSWERS = 5
_POWERS = (2, 0), (1, 1), (0, 2), (3, 0), (2, 1), (1, 2), (0, 3)


class PersonFit:
    def __init__(self, group: FittedGroup) -> None:
        self.group = group
        surprise = for_cells(group, expectation(group, group.log_table)) - group.log_table.astype(float)
        score = np.concatenate([item.derivatives(group.theta)[1] for item in group.items])
        score = np.nan_to_num(score, nan=0, posinf=0, neginf=0)
        moments = [for_cells(group, expectation(group, surprise**i * score**j)) for i, j in _POWERS]
        self.terms = np.array([np.ones_like(score), surprise, score, *moments], np.float32).T.copy()
        self.sums = np.empty((len(group), self.terms.shape[-1]))
        self.eap, self.variance = np.empty((2, len(group)))
        """The mean and variance of each student's posterior, in the group's standard units."""

    def add(self, chunk: Chunk, weights: np.ndarray) -> None:
        nodes = self.group.nodes
        eap, second = (weights @ np.vander(nodes, 3)[:, 1::-1].astype(np.float32)).T
        self.eap[chunk.students], self.variance[chunk.students] = eap, second - eap**2
        nearest = np.rint((eap - nodes[0]) / (nodes[1] - nodes[0])).astype(int)
        for node in np.unique(nearest):
            there = nearest == node
            self.sums[chunk.students][there] = chunk.chosen[there] @ self.terms[node, chunk.cells]

    def table(self) -> pd.DataFrame:
        """Rows are in the group's order. lz is NaN where all patterns with that score are equally likely."""
        answered, surprise, score, m20, m11, m02, m30, m21, m12, m03 = self.sums.T
        slope = m11 / np.maximum(m02, 1e-12)
        total = surprise - slope * score
        variance = m20 - slope * m11
        variance = np.where((answered >= _LEAST_ANSWERS) & (variance > 1e-4 * (1 + m20)), variance, np.nan)
        third = m30 - slope * (3 * m21 - slope * (3 * m12 - slope * m03))
        lz, p = -total / np.sqrt(variance), upper_tail(total, variance, third)
        return pd.DataFrame({"position": self.group.rows, "answered": answered.astype(int), "lz": lz, "p": p})


def person_fit(groups: Mapping[str, Responses], fit: Fit) -> pd.DataFrame:
    """Judges each student of `groups` under `fit`: group, position (in its responses), answered, lz and p.

    A negative lz with a small p marks answers that are less likely than the student's ability explains.
    """
    tables = {}
    for group in fitted_groups(groups, fit):
        persons = PersonFit(group)
        for chunk in group.chunks():
            persons.add(chunk, group.posterior(chunk, group.log_table)[0])
        tables[group.label] = persons.table().sort_values("position")
    return by_group(tables)
