import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from benchmarks.results_studies import STANDARD, paper
from irt.scoring.population import fit_population
from irt.simulation import draw_responses


@pytest.mark.parametrize(("guessing", "length"), [(0, 30), (0.25, 12)])
def test_the_population_maximises_the_weighted_marginal_likelihood_from_a_distant_start(guessing, length):
    rng = np.random.default_rng(0)
    items, theta = paper(rng, guessing, items=length), rng.normal(0.9, 1.3, 600)
    responses, weights = draw_responses(rng, list(items.values()), theta), np.exp(-theta / 3)
    responses.categories[0] = -1
    grid = np.linspace(-8, 9, 200)
    curves = [item.log_probabilities(grid) for item in items.values()]
    heights = sum(curve[column] for curve, column in zip(curves, responses.categories[1:].T, strict=True))

    def deviance(point):
        prior = -(((grid - point[0]) / point[1]) ** 2) / 2
        return -weights[1:] @ logsumexp(heights + prior - logsumexp(prior), axis=1)

    population, mean, _ = fit_population(responses, items, STANDARD, weights)
    # The tolerance is a tenth of the standard error.
    assert (population.mean, population.sd) == pytest.approx(minimize(deviance, [0, 1]).x, abs=0.006)
    assert population.n == 599
    assert np.isnan(mean[0])
    assert np.average(mean[1:], weights=weights[1:]) == pytest.approx(population.mean, abs=1e-4)
