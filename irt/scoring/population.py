"""A group's distribution of ability, fitted to its students' likelihoods with the items held fixed."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from irt.inference.result import Population
from irt.models.item import Item
from irt.responses import Responses
from irt.scoring.abilities import posterior_moments

_MOST_PASSES = 8
_MOST_STEPS = 500
# The answers are read again if the fit moves by more than this many SDs from where they were last read.
_NEAR = 0.01
_SETTLED = 1e-5


class Likelihoods(NamedTuple):
    """Each student's log-likelihood, approximated by `slope` theta - `precision` theta^2 / 2.

    As in expectation propagation, it gives the exact posterior mean and variance under one normal prior. It
    stays close under similar priors, and unlike a score and its error it is sound for a perfect paper.
    """

    slope: np.ndarray
    precision: np.ndarray

    @classmethod
    def behind(cls, mean: np.ndarray, variance: np.ndarray, prior: Population) -> Self:
        """Takes the prior out of posteriors with this mean and variance."""
        return cls(mean / variance - prior.mean / prior.sd**2, 1 / variance - 1 / prior.sd**2)

    def posterior(self, mean: ArrayLike, sd: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns each student's posterior mean and variance under the prior N(`mean`, `sd`)."""
        # With guessing a likelihood can have two modes, which makes its precision negative.
        variance = 1 / np.maximum(self.precision + sd**-2, sd**-2 / 4)
        return variance * (self.slope + np.divide(mean, sd**2)), variance


class Posteriors(NamedTuple):
    """A group's population, and each student's posterior under it. They are NaN without answers."""

    population: Population
    mean: np.ndarray
    variance: np.ndarray


def posteriors(responses: Responses, items: Mapping[str, Item], population: Population) -> Posteriors:
    mean, sd = posterior_moments(responses, items, population.mean, population.sd)
    return Posteriors(population, mean, sd**2)


def fit_population(
    responses: Responses, items: Mapping[str, Item], start: Population, weights: np.ndarray | None = None
) -> Posteriors:
    """Finds the normal distribution that maximises the weighted marginal likelihood of the answers.

    Args:
        responses: One group's answers. At least one student has answered one of `items`.
        items: The calibrated items by id.
        start: Where the search starts, such as the group's population in its calibration.
        weights: Each student's sampling weight.
    """
    population = start
    for _ in range(_MOST_PASSES):
        prior, mean, variance = posteriors(responses, items, population)
        likelihoods, known = Likelihoods.behind(mean, variance, prior), ~np.isnan(mean)
        own = np.ones(known.sum()) if weights is None else weights[known]
        population = _maximum(Likelihoods(*(part[known] for part in likelihoods)), own / own.sum(), prior)
        if _distance(population, prior) < _NEAR:
            break
    return Posteriors(population, *likelihoods.posterior(population.mean, population.sd))


def _distance(one: Population, other: Population) -> float:
    return max(abs(one.mean - other.mean), abs(one.sd - other.sd)) / other.sd


def _maximum(likelihoods: Likelihoods, shares: np.ndarray, population: Population) -> Population:
    """Runs EM. The errors are those of independent students, by the sandwich formula."""
    for _ in range(_MOST_STEPS):
        mean, variance = likelihoods.posterior(population.mean, population.sd)
        centre = shares @ mean
        squares = (mean - centre) ** 2 + variance
        before, population = population, population._replace(mean=centre, sd=np.sqrt(shares @ squares))
        if _distance(population, before) < _SETTLED:
            break
    sd = float(population.sd)
    reliability = 1 - variance / sd**2
    mean_se = np.linalg.norm(shares * (mean - centre)) / (shares @ reliability)
    sd_se = np.linalg.norm(shares * (squares - sd**2)) / (shares @ reliability**2) / (2 * sd)
    return Population(len(shares), float(centre), sd, float(mean_se), float(sd_se))
