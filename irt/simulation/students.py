"""The students of a simulated programme: their cohorts, schools, classes and abilities."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaincinv, ndtr

from irt.simulation.scenario import Scenario

YEAR_TO_YEAR_CORRELATION = 0.85


class _Cohort(NamedTuple):
    background: np.ndarray
    """By student, the lasting part of ability that school, class and sex explain."""
    boys: np.ndarray
    strengths: np.ndarray
    """[class, domain], in logits."""


class Students:
    """Cohorts that move up a grade each wave. A student keeps their row, and so their school and class."""

    def __init__(self, scenario: Scenario, rng: np.random.Generator, extra: np.random.Generator) -> None:
        self._scenario, self._rng, self._extra = scenario, rng, extra
        schools = max(scenario.schools, 1)
        self.classes = np.arange(scenario.students) * schools * scenario.classes // scenario.students
        self._schools = self.classes // scenario.classes
        self._intakes = self._effects(scenario.school_sd, schools)
        self._growth = self._effects(scenario.school_growth_sd, schools)
        self._cohorts: dict[int, _Cohort] = {}
        self._standing: dict[int, np.ndarray] = {}

    def _effects(self, sd: float, *shape: int) -> np.ndarray:
        """Draws effects that add up to zero along the last axis, so that they move no group's mean."""
        effects = self._extra.normal(0, sd, shape)
        return effects - effects.mean(axis=-1, keepdims=True)

    def cohort(self, number: int) -> _Cohort:
        if number not in self._cohorts:
            scenario = self._scenario
            boys = self._extra.random(scenario.students) < 0.5
            classes = self._effects(scenario.class_sd, len(self._intakes), scenario.classes).ravel()
            background = self._intakes[self._schools] + classes[self.classes]
            strengths = self._effects(scenario.domain_sd, len(classes), max(scenario.domains, 1))
            self._cohorts[number] = _Cohort(
                background + (scenario.sex_gap or 0) * (boys - 0.5), boys, strengths
            )
        return self._cohorts[number]

    def next_year(self, cohort: int, level: int) -> tuple[np.ndarray, float]:
        """Returns the cohort's abilities less their population's mean, and that population's SD."""
        standing = self._rng.standard_normal(self._scenario.students)
        if cohort in self._standing:
            kept = YEAR_TO_YEAR_CORRELATION
            standing = kept * self._standing[cohort] + np.sqrt(1 - kept**2) * standing
        self._standing[cohort] = standing
        background = self.cohort(cohort).background
        own_variance = max(1 - background.var(), 0.1)
        added = level * self._growth[self._schools]
        theta = _skewed(background + np.sqrt(own_variance) * standing, self._scenario.skew) + added
        return theta, float(np.sqrt(own_variance + np.var(background + added)))

    def described(self, cohort: int) -> dict[str, np.ndarray]:
        """Returns the columns that describe the cohort's students in a response file."""
        columns = {}
        if self._scenario.schools:
            columns["school"] = self.schools["school"].to_numpy()[self._schools]
            columns["class"] = (self.classes % self._scenario.classes + 1).astype(str)
        if self._scenario.sex_gap is not None:
            columns["sex"] = np.where(self.cohort(cohort).boys, "M", "F")
        return columns

    @property
    def schools(self) -> pd.DataFrame:
        table = pd.DataFrame({"intake": self._intakes, "growth": self._growth})[: self._scenario.schools]
        table.insert(0, "school", [f"School {number + 1:02}" for number in table.index])
        return table


def _skewed(normal: np.ndarray, skew: float) -> np.ndarray:
    """Maps standard normal values, in order, to a gamma distribution with mean 0, SD 1 and this skewness."""
    if abs(skew) < 1e-3:
        return normal
    shape = 4 / skew**2
    return (gammaincinv(shape, ndtr(np.sign(skew) * normal)) - shape) * skew / 2
