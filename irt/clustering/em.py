"""Shojima's EM cycle for right and wrong answers (Test Data Engineering, 2022, chapter 7)."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from irt.clustering.indices import log_chances

TOLERANCE = 1e-8
MAX_CYCLES = 1000
# A profile counts as bent if it is off by this many standard errors and by this much probability.
BEND_ERRORS, LEAST_BEND = 2.5, 0.03


class FirstGuess(NamedTuple):
    items: np.ndarray
    """float[item, field]"""
    profiles: np.ndarray
    """float[field, class]"""
    monotone: bool
    """Whether each field's profile is kept rising."""


class Estimate(NamedTuple):
    students: np.ndarray
    items: np.ndarray
    profiles: np.ndarray
    counts: np.ndarray
    """float[right or wrong, field, class]: the weight of answers behind each profile."""
    monotone: bool
    cycles: int
    gain: float
    """The improvement in the last cycle, as a share of the log-likelihood."""

    def bent_fields(self) -> np.ndarray:
        """Returns the fields whose profile, by being sorted to rise, no longer matches the answers."""
        answers = np.maximum(self.counts.sum(axis=0), 1e-200)
        allowed = np.maximum(BEND_ERRORS * 0.5 / np.sqrt(answers), LEAST_BEND)
        return np.flatnonzero((np.abs(self.profiles - self.counts[0] / answers) > allowed).any(axis=1))


def marks_of(scores: np.ndarray) -> np.ndarray:
    """float[right or wrong, student, item]. A missing answer is neither."""
    return np.array([scores == 1, scores == 0], float)


def smoothing(ranks: int) -> np.ndarray:
    """float[rank, rank]: lends each rank part of its neighbours' students, which is what orders the ranks."""
    centre = 1.05 - 0.05 * ranks if ranks < 5 else 1 - 0.04 * ranks if ranks < 10 else 0.8 - 0.02 * ranks
    kernel = centre * np.eye(ranks) + (1 - centre) / 2 * (np.eye(ranks, k=1) + np.eye(ranks, k=-1))
    return kernel / kernel.sum(axis=0)


def class_log_likelihoods(marks: np.ndarray, items: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    right, wrong = items @ log_chances(profiles)
    # The result is laid out by class, since NumPy reduces over a short last axis slowly.
    return (right.T @ marks[0].T + wrong.T @ marks[1].T).T


def estimate(
    marks: np.ndarray, start: FirstGuess, kernel: np.ndarray, tolerance: float = TOLERANCE
) -> Estimate:
    items, profiles, monotone = start
    previous, gain, cycles = -np.inf, np.inf, 0
    while gain >= tolerance and cycles < MAX_CYCLES:
        cycles += 1
        students = softmax(class_log_likelihoods(marks, items, profiles), axis=1)
        by_item = marks.mT @ students @ kernel
        items = softmax((by_item @ log_chances(profiles).mT).sum(axis=0), axis=1)
        counts = items.T @ by_item
        evidence = counts.sum(axis=0)
        # A cell without answers, as in an empty field, keeps its value.
        updated = np.divide(counts[0], evidence, out=profiles.copy(), where=evidence > 1e-200)
        if monotone:
            updated.sort(axis=1)
        current = np.sum(counts * log_chances(updated))
        gain = (current - previous) / max(abs(current), 1)
        if gain > 0:
            profiles = updated
        previous = current
    return Estimate(students, items, profiles, counts, monotone, cycles, gain)
