"""Finds columns that repeat another, as after a slip in copying. The item would count twice."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln

from data_checks.batches import BatchCells
from data_checks.gates import STRONG_EVIDENCE, placed
from irt.files.text import listing
from irt.gates import Gate, Scope, at_most
from irt.marking.group import Group

# Students of like ability agree more often, so chance is reckoned within sets of this many.
_STRATUM = 10


def copy_gates(group: Group, batches: list[BatchCells]) -> list[Gate]:
    """Blocks each set of equal columns in a file, or in the whole grade if no file alone is proof."""
    found = [gate for batch in batches for gate in _copies(group, *batch)]
    if not found and len(batches) > 1:
        found += _copies(group, Scope(grade=group.grade), np.arange(len(group)), np.arange(len(group.items)))
    return found or [at_most("copied_columns", 0, STRONG_EVIDENCE)]


def _copies(group: Group, scope: Scope, students: np.ndarray, items: np.ndarray) -> Iterator[Gate]:
    alike = defaultdict(list)
    for item in items[group.counted[items]]:
        alike[group.given[:, item][students].tobytes()].append(item)
    for equal in alike.values():
        if len(equal) > 1 and (evidence := _surprise(group, students, equal)) > STRONG_EVIDENCE:
            names = f"items {listing(group.items[item].item_id for item in equal)}"
            detail = "every student has the same answer in these columns, which is far beyond chance"
            part = f"{scope.part}, {names}" if scope.part else names
            yield from placed(
                [at_most("copied_columns", evidence, STRONG_EVIDENCE, detail)], scope._replace(part=part)
            )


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
