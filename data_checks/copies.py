"""Finds columns that repeat another, as after a slip in copying. The item would count twice."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln

from data_checks.batches import Batch
from data_checks.checks import STRONG_EVIDENCE
from data_checks.summaries import Row
from irt.files.text import listing
from irt.marking.group import Group

# Students of like ability agree more often, so chance is reckoned within sets of this many.
_STRATUM = 10


def copy_rows(group: Group, batches: list[Batch]) -> list[Row]:
    """A row for each set of equal columns in a file, or in the whole grade if no file alone is proof."""
    found = [row for batch in batches for row in _copies(group, batch.about, batch.students, batch.items)]
    about = f"grade {group.grade}"
    if not found and len(batches) > 1:
        found = list(_copies(group, about, np.arange(len(group)), np.arange(len(group.items))))
    return found or [{"about": about, "copied_columns": 0}]


def _copies(group: Group, about: str, students: np.ndarray, items: np.ndarray) -> Iterator[Row]:
    alike = defaultdict(list)
    for item in items[group.counted[items]]:
        alike[group.given[:, item][students].tobytes()].append(item)
    for equal in alike.values():
        if len(equal) > 1 and (evidence := _surprise(group, students, equal)) > STRONG_EVIDENCE:
            names = listing(group.items[item].item_id for item in equal)
            yield {"about": f"{about}, items {names}", "copied_columns": evidence}


def _surprise(group: Group, students: np.ndarray, equal: list[int]) -> float:
    """Minus the log of the chance that a column, shuffled among students of like score, stays as it is."""
    students = students[group.outcomes[students, equal[0]] >= 0]
    if len(students) < _STRATUM:
        return 0.0
    rest = np.maximum(np.delete(group.outcomes[students], equal, axis=1), 0).sum(axis=1)
    answers = group.given[students, equal[0]][np.argsort(rest, kind="stable")]
    strata = np.arange(len(answers)) // _STRATUM
    _, counts = np.unique(strata * len(group.vocabulary) + answers, return_counts=True)
    return float(gammaln(np.bincount(strata) + 1).sum() - gammaln(counts + 1).sum())
