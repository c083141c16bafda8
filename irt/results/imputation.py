"""Plausible values that are conditioned on who the students are.

Values drawn under the group's distribution alone shrink every school and subgroup towards the group's mean.
Here each student's prior is a latent regression, with a normal effect for each value of each factor.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from irt.inference.result import Population
from irt.results.breakdowns import PLACES
from irt.scoring.population import Likelihoods

_WARM_UP = 30
_BETWEEN_DRAWS = 4
# The prior of a factor's variance is worth one effect of this size, as a share of the group's variance.
_PRIOR_VARIANCE = 0.1


def factors_of(students: pd.DataFrame, attributes: Sequence[str]) -> list[np.ndarray]:
    """Returns each student's code in each thing that their values may later be broken down or weighted by."""
    known = [name for name in PLACES if name in students]
    columns = [[name] for name in attributes] + [known[: place + 1] for place in range(len(known))]
    factors = [students.groupby(own, observed=True, dropna=False).ngroup().to_numpy() for own in columns]
    if "weight" in students:
        factors.append(pd.factorize(np.ceil(5 * students["weight"].fillna(1).rank(pct=True)))[0])
    return [codes for codes in factors if codes.any()]


def conditioned_values(
    likelihoods: Likelihoods,
    population: Population,
    factors: Sequence[np.ndarray],
    draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draws theta[student, draw] by Gibbs sampling. Each draw has its own effects, so Rubin's rules apply.

    Args:
        likelihoods: Those of one group's students, all of whom have answers.
        population: The group's distribution, where the sampler starts.
        factors: For each factor, such as the school, each student's code from 0.
        draws: The number of values for each student.
        rng: The source of random numbers.
    """
    slope, precision = likelihoods = Likelihoods(likelihoods.slope, likelihoods.precision.clip(0))
    n, sd, least = len(slope), population.sd, _PRIOR_VARIANCE * population.sd**2
    # The first factor is the intercept, whose prior is flat.
    factors = [np.zeros(n, int), *factors]
    effects = [np.zeros(codes.max() + 1) for codes in factors]
    variances = [np.inf] + [least] * (len(factors) - 1)
    prior, values = np.zeros(n), []
    for step in range(1, _WARM_UP + draws * _BETWEEN_DRAWS + 1):
        # Effects are drawn with theta integrated out, so the chain mixes well even on a short test.
        damping = 1 / (1 + precision * sd**2)
        for place, codes in enumerate(factors):
            prior -= effects[place][codes]
            known = np.bincount(codes, damping * precision) + 1 / variances[place]
            centre = np.bincount(codes, damping * (slope - precision * prior)) / known
            effects[place] = rng.normal(centre, known**-0.5)
            prior += effects[place][codes]
            if place:
                variances[place] = (least + effects[place] @ effects[place]) / rng.chisquare(len(known) + 1)
        mean, variance = likelihoods.posterior(prior, sd)
        theta = rng.normal(mean, np.sqrt(variance))
        sd = np.sqrt((population.sd**2 + np.sum((theta - prior) ** 2)) / rng.chisquare(n + 1))
        if step > _WARM_UP and (step - _WARM_UP) % _BETWEEN_DRAWS == 0:
            values.append(theta)
    return np.column_stack(values)


def values_table(ids: pd.Series, theta: np.ndarray) -> pd.DataFrame:
    """Lays theta[student, draw] out with a row for each student and draw."""
    students, draws = theta.shape
    draw = np.tile(np.arange(1, draws + 1), students)
    return pd.DataFrame({"student_id": ids.array.repeat(draws), "draw": draw, "theta": theta.ravel()})
