"""Biclustering and ranklustering of right and wrong answers: choosing a size and a start, then fitting."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import logsumexp

from irt.clustering import em
from irt.clustering.indices import fit_indices
from irt.clustering.solution import LEAST_EVIDENCE, Solution, falling_fields, representatives, sizes_of
from irt.files.text import listing
from irt.gates import Gate, at_most

MOST_CLASSES = MOST_FIELDS = 10
"""Sizes up to these are tried when the user names no number."""
CHOOSING_STUDENTS = 2000
CHOOSING_TOLERANCE = 1e-5
# Shojima's start is the published method, so the other must beat it clearly: by this much of the
# criterion for each answer, and by the least amount in all.
MARGIN_AN_ANSWER, LEAST_MARGIN = 0.02, 10


class Candidate(NamedTuple):
    criterion: float
    start: em.FirstGuess
    by_likeness: bool


class Trial:
    """A sample of the students, on which sizes and starts are compared."""

    def __init__(self, scores: np.ndarray) -> None:
        self.rates = np.nanmean(scores, axis=0)
        sample = scores[representatives(scores, CHOOSING_STUDENTS)]
        self.marks = em.marks_of(sample)
        # The leading components hold the classes and fields, and the rest is mostly noise.
        left, sizes, right = np.linalg.svd(
            np.where(np.isnan(sample), self.rates, sample), full_matrices=False
        )
        self._trees = [linkage((side * sizes)[:, :MOST_FIELDS], "ward") for side in (left, right.T)]

    def by_difficulty(self, classes: int, fields: int, monotone: bool) -> em.FirstGuess:
        """Returns Shojima's start: equal fields by falling proportion correct, and rising profiles."""
        places = np.argsort(np.argsort(-self.rates, kind="stable")) + 1
        items = np.eye(fields)[(places * fields - 1) // len(places)]
        profiles = (fields - np.arange(fields)[:, None] + np.arange(classes)) / (fields + classes)
        return em.FirstGuess(items, profiles, monotone)

    def by_likeness(self, classes: int, fields: int, monotone: bool) -> em.FirstGuess:
        """Starts from Ward's clusters, which can separate equally hard fields and equally able classes."""
        students, items = (
            np.eye(count)[fcluster(tree, count, "maxclust") - 1]
            for tree, count in zip(self._trees, (classes, fields), strict=True)
        )
        counts = items.T @ self.marks.mT @ students + 0.5
        profiles = counts[0] / counts.sum(axis=0)
        return em.FirstGuess(items, profiles[:, np.argsort(items.sum(axis=0) @ profiles)], monotone)

    def best(self, classes: int, fields: int, ranked: bool, monotone: bool | None) -> Candidate:
        usual = self.by_difficulty(classes, fields, monotone is not False)
        other = self.by_likeness(classes, fields, ranked if monotone is None else monotone)
        margin = max(MARGIN_AN_ANSWER * self.marks.sum(), LEAST_MARGIN)
        both = (
            Candidate(self.criterion(usual), usual, False),
            Candidate(self.criterion(other) + margin, other, True),
        )
        return min(both, key=lambda candidate: candidate.criterion)

    def criterion(self, start: em.FirstGuess) -> float:
        """Returns the BIC, with the students' classes summed out and a penalty for each item's field.

        Ranks are counted without smoothing, which blurs few ranks more than many and so would favour many.
        """
        (students, items), (fields, classes) = self.marks.shape[1:], start.profiles.shape
        found = em.estimate(self.marks, start, np.eye(classes), CHOOSING_TOLERANCE)
        by_class = em.class_log_likelihoods(self.marks, found.items, found.profiles)
        log_likelihood = logsumexp(by_class, b=found.students.mean(axis=0), axis=1).sum()
        parameters = fields * classes + classes - 1
        return float(-2 * log_likelihood + parameters * np.log(students) + 2 * items * np.log(fields))


def bicluster(
    scores: np.ndarray, classes: int | None, fields: int | None, *, ranked: bool, monotone: bool | None = None
) -> Solution:
    """`scores` is float[student, item] of 0, 1 and NaN. Every row and column holds an answer."""
    trial, marks = Trial(scores), em.marks_of(scores)
    sizes = product(
        [classes] if classes else range(1, min(MOST_CLASSES, len(scores)) + 1),
        [fields] if fields else range(1, min(MOST_FIELDS, scores.shape[1]) + 1),
    )
    tried = {size: trial.best(*size, ranked, monotone) for size in sizes}
    chosen = min(tried.values(), key=lambda candidate: candidate.criterion)
    found = _estimate(marks, chosen.start, ranked, may_fall=monotone is None)
    # A number that we chose must leave nothing empty.
    while smaller := _without_empty(found, any_classes=classes is None, any_fields=fields is None):
        found = _estimate(marks, smaller, ranked, may_fall=monotone is None)
    if chosen.by_likeness or not found.monotone:
        found = _renumbered(found, scores, keep_classes=ranked)
    log_likelihood = np.vdot(found.students, em.class_log_likelihoods(marks, found.items, found.profiles))
    parameters = np.trace(_kernel(found.profiles, ranked)) * len(found.profiles)
    return Solution(
        students=found.students,
        items=found.items,
        profiles=np.where(found.counts.sum(axis=0) < LEAST_EVIDENCE, np.nan, found.profiles),
        statistics={"cycles": found.cycles, **fit_indices(scores, log_likelihood, parameters)},
        gates=_gates(found, ranked),
        candidates=pd.DataFrame(
            [(*size, one.criterion) for size, one in tried.items()],
            columns=["classes", "fields", "criterion"],
        ),
        notes=_notes(found, chosen.by_likeness),
    )


def _kernel(profiles: np.ndarray, ranked: bool) -> np.ndarray:
    return em.smoothing(profiles.shape[1]) if ranked else np.eye(profiles.shape[1])


def _estimate(marks: np.ndarray, start: em.FirstGuess, ranked: bool, may_fall: bool) -> em.Estimate:
    kernel = _kernel(start.profiles, ranked)
    found = em.estimate(marks, start, kernel)
    if may_fall and start.monotone and len(found.bent_fields()):
        return em.estimate(marks, start._replace(monotone=False), kernel)
    return found


def _without_empty(found: em.Estimate, any_classes: bool, any_fields: bool) -> em.FirstGuess | None:
    """Returns a start without the empty classes and fields, or None if none is empty."""
    classes = (sizes_of(found.students) > 0) | (not any_classes)
    fields = (sizes_of(found.items) > 0) | (not any_fields)
    if classes.all() and fields.all():
        return None
    items = found.items[:, fields]
    return em.FirstGuess(
        items / items.sum(axis=1)[:, None], found.profiles[fields][:, classes], found.monotone
    )


def _notes(found: em.Estimate, by_likeness: bool) -> list[str]:
    likeness = "A start from groups of like items fitted clearly better than the start from difficulty."
    falling = "A field's profile may fall from one class to the next."
    return [likeness] * by_likeness + [falling] * (not found.monotone)


def _renumbered(found: em.Estimate, scores: np.ndarray, keep_classes: bool) -> em.Estimate:
    """Numbers the classes from the weakest and the fields from the easiest, as Shojima's start does."""
    expected = found.items.sum(axis=0) @ found.profiles
    rising = np.arange(len(expected)) if keep_classes else np.argsort(expected)
    falling = falling_fields(found.items, scores)
    return found._replace(
        students=found.students[:, rising],
        items=found.items[:, falling],
        profiles=found.profiles[falling][:, rising],
        counts=found.counts[:, falling][:, :, rising],
    )


def _gates(found: em.Estimate, ranked: bool) -> list[Gate]:
    settled = f"The fit settled in {found.cycles} cycles."
    if found.gain > em.TOLERANCE:
        settled = f"The fit was still improving after {found.cycles} cycles. Try fewer classes or fields."
    bent = found.bent_fields() + 1
    detail = "Every profile is near what its classes answered."
    if len(bent):
        detail = (
            f"The profile of {listing(f'field {number}' for number in bent)} is not what the classes "
            "answered. Try --no-monotone."
        )
    gates = [
        at_most("settled", max(found.gain, 0), em.TOLERANCE, settled, otherwise="warn"),
        at_most("bent_profiles", len(bent), 0, detail, otherwise="warn"),
    ]
    if ranked:
        falls = int(np.sum(np.diff(found.items.sum(axis=0) @ found.profiles) < 0))
        detail = "The expected score rises with the rank."
        if falls:
            detail = (
                "The expected score does not always rise with the rank. Try fewer ranks, or biclustering."
            )
        gates.append(at_most("rank_order", falls, 0, detail, otherwise="warn"))
    return gates
