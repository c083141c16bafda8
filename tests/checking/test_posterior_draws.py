"""What rests on a fit's draws: plausible values, predictive checks and PSIS-LOO."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks import fit_check_rates as study
from benchmarks.fit_check_cost import peak_megabytes
from irt.checking import check_fit, compare, comparison, loo, predictive_checks, replicate
from irt.errors import InputError
from irt.inference.arviz_loader import az
from irt.inference.calibration import calibrate, prior_fit
from irt.responses import MISSING
from irt.scoring.plausible import plausible_values
from irt.simulation import simulate
from tests.checking.truth import blanked, posteriors


@pytest.fixture(scope="module")
def grades():
    simulation = simulate(
        grades=2, waves=1, students=300, items=12, anchors=6, model="grm", categories=3, growth=1
    )
    rng, groups = np.random.default_rng(0), {}
    for (_, grade), test in simulation.tests.items():
        blank = rng.random(test.categories.shape) < 0.1
        blank[5] = True
        groups[grade] = blanked(test, blank)
    return groups, calibrate(groups), simulation


@pytest.fixture(scope="module")
def faulty():
    """I1 repeats I0, and the first 100 students answer the other items at random."""
    groups = study.random_responders(np.random.default_rng(1))
    groups["all"].categories[:, 1] = groups["all"].categories[:, 0]
    return groups, calibrate(groups)


def test_plausible_values_are_draws_from_each_students_posterior(grades):
    groups, fit, _ = grades
    one_draw = replace(fit, draws=fit.draws[:1, :1])
    items = [fit.items[key].with_vector(one_draw.item_draws(key)[:, 0]) for key in groups["G4"].item_ids]
    theta, weights = posteriors(groups["G4"], items, *one_draw.group_draws("G4")[:, 0])
    values = plausible_values(groups, one_draw, draws=120)["G4"]
    assert np.isnan(values).any(axis=1).nonzero()[0].tolist() == [5]
    below = np.cumsum(weights, axis=1) - weights / 2
    quantiles = [np.interp(values[row], theta, below[row]) for row in range(300) if row != 5]
    # 36,000 values would show an error of 1% in the posteriors' distribution functions.
    assert stats.kstest(np.ravel(quantiles), "uniform").pvalue > 0.001


def test_plausible_values_carry_the_uncertainty_of_the_link(grades):
    groups, fit, _ = grades
    values = np.delete(plausible_values(groups, fit, draws=400)["G4"], 5, axis=0)
    population = fit.groups["G4"]
    rubin = values.var(axis=0).mean() / len(values) + values.mean(axis=0).var()
    # The Monte Carlo SE is a twentieth of the SE for the mean, and 4% for the SE itself.
    assert values.mean() == pytest.approx(population.mean, abs=0.2 * population.mean_se)
    assert np.sqrt(rubin) == pytest.approx(population.mean_se, rel=0.15)


def test_replicates_keep_the_design_and_resemble_the_data(grades):
    groups, fit, _ = grades
    observed = groups["G4"].categories
    replicates = np.array([data["G4"].categories for data in replicate(groups, fit, draws=60)])
    assert len(replicates) == 60
    assert ((replicates == MISSING) == (observed == MISSING)).all()
    assert (replicates[0] != replicates[1]).any()
    # The grades are one SD apart, which moves these means by 0.4. Their sampling error is 0.04.
    np.testing.assert_allclose(replicates.mean(axis=(0, 1)), observed.mean(axis=0), atol=0.1)


def test_observed_statistics_are_the_classical_ones(faulty):
    groups, fit = faulty
    checks, answers = predictive_checks(groups, fit, draws=2), groups["all"].categories
    observed = checks.items[checks.items["item_id"] == "I2"].set_index("statistic")["observed"]
    assert observed["proportion"] == pytest.approx(answers[:, 2].mean())
    rest = answers.sum(axis=1) - answers[:, 2]
    assert observed["item_rest_correlation"] == pytest.approx(np.corrcoef(answers[:, 2], rest)[0, 1])
    (a, b), (c, d) = pd.crosstab(answers[:, 0], answers[:, 2]).to_numpy() + 0.5
    pair = checks.pairs.set_index(["item_1", "item_2"]).loc["I0", "I2"]
    assert pair["observed"] == pytest.approx(np.log(a * d / (b * c)), abs=1e-5)


def test_bayesian_p_values_find_the_copied_item_and_the_random_responders(faulty):
    checks = predictive_checks(*faulty)
    assert checks.pairs.loc[0, ["item_1", "item_2", "p"]].tolist() == ["I0", "I1", 0]
    assert (checks.students["p"][:100] < 0.05).mean() > 0.5
    assert (checks.students["p"][100:] < 0.05).mean() < 0.05


def test_bayesian_p_values_are_conservative_on_clean_data(grades):
    checks = predictive_checks(*grades[:2])
    # 5% and three binomial standard errors, for 132 pairs and for 598 students.
    assert (abs(checks.pairs["p"] - 0.5) > 0.475).mean() < 0.11
    assert (checks.students["p"] < 0.05).mean() < 0.077
    assert checks.items["p"].between(0.01, 0.99).all()


def test_the_prior_predicts_far_more_than_the_posterior(grades):
    groups, fit, _ = grades
    prior, posterior = (
        predictive_checks(groups, source).items.query("statistic == 'proportion'")
        for source in (prior_fit(groups, draws=200), fit)
    )
    assert (prior["high"] - prior["low"] > 0.5).all()
    assert (posterior["high"] - posterior["low"] < 0.2).all()


def test_loo_is_arviz_on_the_full_matrix_however_it_is_cut_up(grades, monkeypatch):
    groups, fit, _ = grades
    test = groups["G3"].of_students(np.r_[6:60, 6:12])
    fit = replace(fit, draws=fit.draws[:, :50])
    theta = np.linspace(-7, 7, 141)
    joint = np.tile(stats.norm.logpdf(theta) + np.log(0.1), (200, len(test), 1))
    for key, answers in zip(test.item_ids, test.categories.T, strict=True):
        tables = np.array(
            [fit.items[key].with_vector(v).log_probabilities(theta) for v in fit.item_draws(key).T]
        )
        joint += tables[:, answers] * (answers != MISSING)[:, None]
    likelihood = {"y": np.log(np.exp(joint).sum(axis=2)).reshape(4, 50, -1)}
    expected = az.loo(az.from_dict({"x": fit.draws}, log_likelihood=likelihood), pointwise=True, reff=1)
    monkeypatch.setattr(comparison, "_HELD", 2000)
    result = loo({"G3": test}, fit)
    # float32 log-likelihoods of about -10.
    np.testing.assert_allclose(result.students["elpd"], expected.loo_i, atol=1e-4)
    assert (result.se, result.effective_parameters) == pytest.approx((expected.se, expected.p_loo), abs=1e-3)


@pytest.mark.parametrize("models", [("grm", "gpcm"), ("gpcm", "grm")])
@pytest.mark.slow
def test_comparison_prefers_the_generating_model(models):
    assert study.preferences((*models, 4, 1000), np.random.default_rng(0))["truth preferred"]


@pytest.mark.slow
def test_memory_does_not_grow_as_draws_times_answers(faulty):
    groups, fit = faulty
    small, large = ({"all": groups["all"].of_students(np.arange(n) % 2000)} for n in (20_000, 120_000))
    before, after = (
        peak_megabytes(partial(check_fit, part, fit, most_students=10**6)) for part in (small, large)
    )
    # Bytes an answer. One byte for each of the 200 replicates would be ten times this.
    assert (after - before) * 1e6 / (100_000 * 30) < 20
    before, after = (peak_megabytes(partial(predictive_checks, groups, fit, draws=n)) for n in (200, 400))
    assert (after - before) * 1e6 / (200 * 2000 * 30) < 0.5


def test_draws_are_required_and_models_must_share_their_data(grades):
    groups, fit, _ = grades
    for function in (loo, plausible_values):
        with pytest.raises(InputError, match="map fit has none"):
            function(groups, replace(fit, draws=None))
    with pytest.raises(InputError, match="At least one draw"):
        predictive_checks(groups, fit, draws=0)
    with pytest.raises(InputError, match="same items"):
        compare(groups, {"all": fit, "fewer": replace(fit, items=dict(list(fit.items.items())[1:]))})
