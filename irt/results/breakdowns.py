"""The sets of students that get results: everyone, each school, each class and each value of an attribute.

Every table here is made from one frame, `students`. It has the rows of scores.csv, with `school`, `class`,
`weight` and the attributes where they are known. An empty label is unknown.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from irt.labels import natural_sorted
from irt.linking.error import LinkingError
from irt.scoring.change import verdicts
from irt.scoring.means import GROUP, Cells, Variance

KEY = ["wave", "grade", "by", "value", "n", "school"]
EVERYONE = "all"
PLACES = ["school", "class"]
COMPARISONS = ["below", "no clear difference", "above"]
# Fewer students can have nearly equal scores by chance, which would make their error look tiny.
FEWEST_JUDGED = 5


@dataclass(frozen=True, eq=False)
class Breakdown:
    """One way to divide every group. Students with no value form a cell that is not published."""

    by: str
    cells: Cells
    waves: Sequence[str]

    @cached_property
    def labels(self) -> pd.DataFrame:
        """Has a row for each cell, with the columns of KEY but `n`."""
        labels = self.cells.labels.fillna("")
        value = EVERYONE if self.by == EVERYONE else labels[self.by]
        return labels[GROUP].assign(by=self.by, value=value, school=labels.get("school", ""))

    def earlier(self, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each cell's counterpart in the previous and in the first wave that counted it, or -1."""
        order = self.labels["wave"].map(self.waves.index)
        cells = self.labels[counted].assign(cell=np.flatnonzero(counted), order=order).sort_values("order")
        same = cells.groupby(["grade", "school", "value"])["cell"]
        previous = same.shift()
        ends = previous, same.transform("first").where(previous.notna())
        previous, first = (end.reindex(order.index).fillna(-1).to_numpy(int) for end in ends)
        return previous, first

    def link_variance(
        self, errors: LinkingError, origins: np.ndarray, targets: np.ndarray, theta: np.ndarray
    ) -> Variance:
        """Gives the linking error, in theta, of the change between pairs of cells that stand at `theta`."""
        se, df = np.zeros(len(origins)), np.ones(len(origins))
        groups = self.labels[GROUP].to_numpy()
        pairs = pd.DataFrame({"origin": self.cells.group[origins], "target": self.cells.group[targets]})
        for places in pairs.groupby(list(pairs)).indices.values():
            origin, target = tuple(groups[origins[places[0]]]), tuple(groups[targets[places[0]]])
            before, after = theta[origins[places]], theta[targets[places]]
            se[places] = errors.link_se(origin, target, before, after)
            df[places] = errors.contrast(origin, target, before.mean(), after.mean(), 0).df
        return Variance.of(se**2, df)


class Breakdowns:
    """Divides `students` in every way that its columns allow.

    Args:
        students: One row for each student and wave.
        attributes: The columns to divide by, besides `school` and `class`.
        waves, grades: Their orders.
    """

    def __init__(
        self, students: pd.DataFrame, attributes: Iterable[str], waves: Sequence[str], grades: Sequence[str]
    ) -> None:
        self.students, self.waves, self.grades = students, list(waves), list(grades)
        self.attributes = list(attributes)
        known = [name for name in PLACES if name in students]
        columns: dict[str, list[str]] = {EVERYONE: []}
        columns |= {name: known[: place + 1] for place, name in enumerate(known)}
        columns |= {name: [name] for name in self.attributes}
        labels = (
            students.filter([*GROUP, *known, *self.attributes])
            .astype("category")
            .join(students.filter(["weight"]))
        )
        self.each = [Breakdown(by, Cells(labels, own), self.waves) for by, own in columns.items()]

    def table(self, parts: Iterable[pd.DataFrame], columns: Sequence[str]) -> pd.DataFrame:
        """Stacks the cells' rows in order, without the empty cells and those of students with no value."""
        table = pd.concat([*parts] or [pd.DataFrame(columns=KEY)], ignore_index=True)
        table = table[(table["n"] > 0) & (table["value"] != "")]
        orders = {"wave": self.waves, "grade": self.grades, "by": [each.by for each in self.each]}
        orders |= {name: natural_sorted(table[name].unique()) for name in ("school", "value")}
        table = table.sort_values(list(orders), key=lambda labels: _places(labels, orders), kind="stable")
        return table.reindex(columns=columns).reset_index(drop=True)


def _places(labels: pd.Series, orders: dict[str, list[str]]) -> pd.Series:
    return pd.Series(pd.Index(orders[labels.name], "str").get_indexer(labels))


def judged(
    name: str, figure: np.ndarray, variance: Variance, n: np.ndarray, words: Sequence[str]
) -> dict[str, object]:
    """Returns three columns: a difference, its standard error, and whether its interval excludes 0."""
    verdict = verdicts(figure, np.where(n >= FEWEST_JUDGED, variance.margin, np.nan), words)
    return {name: figure, f"{name}_se": variance.se, f"{name}_verdict": verdict}
