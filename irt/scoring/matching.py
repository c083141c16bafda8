"""Finds the same student in two waves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from irt.errors import InputError
from irt.linking.error import Group


def _positions(labels: pd.Series, order: Sequence[str]) -> np.ndarray:
    codes, found = pd.factorize(labels, use_na_sentinel=False)
    if unknown := [str(label) for label in found if str(label) not in order]:
        raise InputError(f"The order of {labels.name}s leaves out {', '.join(unknown)}.")
    return np.array([order.index(str(label)) for label in found], int)[codes]


@dataclass(frozen=True, eq=False)
class Matches:
    """Pairs of rows of `scores`: each scored sitting, and that student's next one."""

    scores: pd.DataFrame
    earlier: np.ndarray
    later: np.ndarray

    def values(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        values = self.scores[column].to_numpy(float, na_value=np.nan)
        return values[self.earlier], values[self.later]

    def labels(self) -> pd.DataFrame:
        ends = {"from": self.earlier, "to": self.later}
        return pd.DataFrame(
            {
                f"{end}_{name}": self.scores[name].array.take(rows)
                for name in ("wave", "grade")
                for end, rows in ends.items()
            }
        )

    def paths(self) -> Iterator[tuple[Group, Group, np.ndarray]]:
        """Yields each pair of groups that students moved between, and their places among the matches."""
        labels = self.labels()
        for key, places in labels.groupby(list(labels), observed=True, sort=False).indices.items():
            from_wave, to_wave, from_grade, to_grade = map(str, key)
            yield (from_wave, from_grade), (to_wave, to_grade), places


def match_students(scores: pd.DataFrame, waves: Sequence[str]) -> Matches:
    """The pairs are sorted by student and wave. A wave in which a student has no score is skipped.

    Students are known by a column `person` if there is one, and otherwise by their `student_id`.
    """
    scored = np.flatnonzero(scores["theta"].notna() & scores["student_id"].notna())
    student = pd.factorize(scores.get("person", scores["student_id"]).iloc[scored], sort=True)[0]
    wave = _positions(scores["wave"], waves)[scored]
    order = np.argsort(student * len(waves) + wave)
    same = np.diff(student[order]) == 0
    if (twice := same & (np.diff(wave[order]) == 0)).any():
        raise InputError(
            f"A student has two scores in wave {waves[wave[order][1:][twice][0]]}. Keep one of them."
        )
    return Matches(scores, scored[order][:-1][same], scored[order][1:][same])
