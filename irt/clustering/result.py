"""A clustering with its labels: the tables that users read."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from irt.clustering.indices import field_indices, rank_odds
from irt.clustering.settings import Method
from irt.clustering.solution import Solution, sizes_of
from irt.errors import Blocked
from irt.gates import blocking, gates_table

CAN_DO, PARTLY = 0.8, 0.5


@dataclass(frozen=True, eq=False, kw_only=True)
class Clustering:
    """What `cluster` returns. Classes and fields count from 1. If it is blocked, its tables raise Blocked."""

    method: Method
    solution: Solution = field(repr=False)
    scores: np.ndarray = field(repr=False)
    """float[student, item]. Like the solution, it covers only the students and items that have answers."""
    roll: pd.DataFrame = field(repr=False)
    rows: np.ndarray = field(repr=False)
    """The rows of `roll` that have answers."""
    all_item_ids: list[str] = field(repr=False)
    item_ids: list[str] = field(repr=False)

    @property
    def gates(self) -> pd.DataFrame:
        return gates_table(self.solution.gates)

    @property
    def notes(self) -> list[str]:
        return list(self.solution.notes)

    @property
    def candidates(self) -> pd.DataFrame:
        return self.solution.candidates

    @property
    def refusal(self) -> str:
        """Says why the clustering is blocked. It is empty if no gate blocks."""
        failed = {gate.name: gate for gate in blocking(self.solution.gates)}
        if "modes" in failed:
            return failed["modes"].detail
        found = "; ".join(
            f"{name} is {gate.value:.5g} (limit {gate.limit:g})" for name, gate in failed.items()
        )
        return found and f"The unfolding cannot be trusted: {found}. Try fewer classes or fields."

    def passed(self) -> Solution:
        if self.refusal:
            raise Blocked(self.refusal, self.solution.gates)
        return self.solution

    @property
    def statistics(self) -> dict[str, float]:
        return self.passed().statistics

    @cached_property
    def students(self) -> pd.DataFrame:
        """Every student, in the order given. One without answers has no class."""
        solution = self.passed()
        found = _memberships("class", solution.students)
        if self.method == "ranklustering":
            found = found.assign(**rank_odds(solution.students))
        if solution.unfolded:
            found[["x", "y"]] = solution.unfolded.student_points
        found["answered"] = np.isfinite(self.scores).sum(axis=1)
        table = self.roll[["student_id"]].join(found.set_axis(self.rows))
        table["answered"] = table["answered"].fillna(0).astype(int)
        return table.join(self.roll.drop(columns="student_id"))

    @cached_property
    def items(self) -> pd.DataFrame:
        solution = self.passed()
        found = _memberships("field", solution.items).assign(mean=np.nanmean(self.scores, axis=0))
        if solution.unfolded:
            found[["x", "y"]] = solution.unfolded.item_points
        return found.set_axis(self.item_ids).reindex(self.all_item_ids).reset_index(names="item_id")

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """Each field's row holds each class's chance of a right answer, or its mean answer."""
        solution = self.passed()
        sizes = sizes_of(solution.items)
        values = np.where(sizes[:, None] > 0, solution.profiles, np.nan)
        table = pd.concat([_numbered("class", values), pd.Series(sizes, name="items")], axis=1)
        table.insert(0, "field", table.index + 1)
        return table if self.method == "unfolding" else table.join(field_indices(values))

    @cached_property
    def classes(self) -> pd.DataFrame:
        """`expected_score`, over all items, is the test reference profile."""
        solution = self.passed()
        sizes = sizes_of(solution.items)
        return pd.DataFrame(
            {
                "class": np.arange(solution.students.shape[1]) + 1,
                "students": sizes_of(solution.students),
                "membership": solution.students.sum(axis=0),
                "expected_score": sizes[sizes > 0] @ solution.profiles[sizes > 0],
            }
        )

    @cached_property
    def can_do(self) -> pd.DataFrame | None:
        """A row for each class and field. None for unfolding, whose answers are not right or wrong."""
        if self.method == "unfolding":
            return None
        profiles = self.profiles.set_index("field").filter(like="class_")
        table = profiles.set_axis(self.classes["class"], axis=1).unstack().rename("probability").reset_index()
        bands = [-np.inf, PARTLY, CAN_DO, np.inf]
        status = pd.cut(table["probability"], bands, right=False, labels=["not yet", "partly", "can do"])
        return table.assign(status=status.astype("str")).dropna().reset_index(drop=True)

    def write(self, folder: str | Path, title: str = "Clustering") -> Path:
        """Writes the tables and a report headed `title` into `folder`, and returns the report's path."""
        from irt.clustering.output import write

        return write(self, Path(folder), title)


def _numbered(prefix: str, values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values, columns=[f"{prefix}_{number + 1}" for number in range(values.shape[1])])


def _memberships(kind: str, memberships: np.ndarray) -> pd.DataFrame:
    table = _numbered("membership", memberships)
    table.insert(0, kind, pd.array(memberships.argmax(axis=1) + 1, dtype="Int64"))
    return table
