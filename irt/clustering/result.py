"""A clustering with its labels: the tables that users read."""

from collections import Counter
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
# A field is named after the fewest domains that hold this share of its items, if three or fewer do.
_NAMED_SHARE, _MOST_DOMAINS = 2 / 3, 3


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
    domains: list[str] = field(repr=False)
    """The domain of each of `item_ids`, or empty text."""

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
        table = table.join(self.roll.drop(columns="student_id"))
        if solution.unfolded:
            return table
        members = np.eye(solution.items.shape[1])[solution.items.argmax(axis=1)]
        answered = np.isfinite(self.scores) @ members
        mastered = (np.nan_to_num(self.scores) @ members >= CAN_DO * answered - 1e-9) & (answered > 0)
        chances = np.where(mastered, np.nan, self._chances.T[solution.students.argmax(axis=1)])
        return table.join(self._study_next(chances).set_axis(self.rows))

    @property
    def _chances(self) -> np.ndarray:
        """float[field, class]: the profiles, with NaN for a field that has no items."""
        solution = self.passed()
        return np.where(sizes_of(solution.items)[:, None] > 0, solution.profiles, np.nan)

    @cached_property
    def field_names(self) -> list[str]:
        """Names each field by its items' domains. A field whose items have none is named by its number."""
        own = self.passed().items.argmax(axis=1)
        domains = np.array(self.domains, object)
        fields = range(self.solution.items.shape[1])
        names = [_named(domains[own == place].tolist()) or f"Field {place + 1}" for place in fields]
        # Fields are numbered from the easiest, so the same name twice means two steps of one domain.
        steps = [names[: place + 1].count(name) for place, name in enumerate(names)]
        return [
            f"{name} {step}" if names.count(name) > 1 else name
            for name, step in zip(names, steps, strict=True)
        ]

    def _study_next(self, chances: np.ndarray) -> pd.DataFrame:
        """Picks from chances[row, field] the field that is nearest to being mastered, if any is left."""
        open_ = chances < CAN_DO
        fields = pd.Series(np.where(open_, chances, -1).argmax(axis=1) + 1, dtype="Int64")
        fields = fields.where(open_.any(axis=1))
        names = fields.map(dict(enumerate(self.field_names, 1))).astype("str")
        return pd.DataFrame({"next_field": fields, "study_next": names})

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
        table = pd.concat([_numbered("class", self._chances), pd.Series(sizes, name="items")], axis=1)
        table.insert(0, "field", table.index + 1)
        table = table if solution.unfolded else table.join(field_indices(self._chances))
        return table.assign(name=self.field_names)

    @cached_property
    def classes(self) -> pd.DataFrame:
        """`expected_score`, over all items, is the test reference profile."""
        solution = self.passed()
        sizes = sizes_of(solution.items)
        table = pd.DataFrame(
            {
                "class": np.arange(solution.students.shape[1]) + 1,
                "students": sizes_of(solution.students),
                "membership": solution.students.sum(axis=0),
                "expected_score": sizes[sizes > 0] @ solution.profiles[sizes > 0],
            }
        )
        return table if solution.unfolded else table.join(self._study_next(self._chances.T))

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


def _named(domains: list[str]) -> str:
    commonest = Counter(filter(None, domains)).most_common(_MOST_DOMAINS)
    for count in range(1, len(commonest) + 1):
        if sum(items for _, items in commonest[:count]) >= _NAMED_SHARE * len(domains):
            return " + ".join(domain for domain, _ in commonest[:count])
    return "Mixed" if commonest else ""


def _numbered(prefix: str, values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values, columns=[f"{prefix}_{number + 1}" for number in range(values.shape[1])])


def _memberships(kind: str, memberships: np.ndarray) -> pd.DataFrame:
    table = _numbered("membership", memberships)
    table.insert(0, kind, pd.array(memberships.argmax(axis=1) + 1, dtype="Int64"))
    return table
