"""The likelihood, the priors and the mode, against plain computations."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax, logit, logsumexp

from irt import (
    Blocked,
    InputError,
    Item,
    ItemSpec,
    Options,
    Priors,
    Responses,
    calibrate,
    prior_fit,
    simulate,
)
from irt.inference.tuning import SURROGATE
from irt.models import FAMILIES
from tests.library.strategies import answers_to, items_of, log_likelihood

MODE = Options(method="map")
NODES = np.linspace(-8, 8, 321)


def marginal(groups, items, populations):
    total = 0
    for label, responses in groups.items():
        theta = populations[label].mean + populations[label].sd * NODES
        total += logsumexp(
            log_likelihood(responses, items, theta) + log_softmax(-(NODES**2) / 2), axis=1
        ).sum()
    return total


def two_grades(model="2pl", seed=0):
    simulation = simulate(grades=2, waves=1, students=500, model=model, seed=seed)
    return {grade: test for (_, grade), test in simulation.tests.items()}, simulation.items


@pytest.mark.parametrize("sparse_cost", [0, np.inf], ids=["sparse", "tiles"])
@pytest.mark.parametrize(
    ("names", "blank"), [([name for name in FAMILIES if name != "rasch"] * 2, 0.3), (["1pl"] * 12, 0.1)]
)
def test_the_likelihood_of_mixed_ragged_groups_is_the_plain_sum(names, blank, sparse_cost, monkeypatch):
    monkeypatch.setattr("irt.inference.packing._SPARSE_COST", sparse_cost)
    rng = np.random.default_rng(1)
    items = items_of(rng, names)
    groups = {
        "low": answers_to(rng, items[:-3], 400),
        "high": answers_to(rng, items[3:], 300, blank, mean=0.8),
    }
    fit = calibrate(groups, options=MODE)
    assert fit.log_likelihood == pytest.approx(marginal(groups, fit.items, fit.groups), abs=0.005)
    assert fit.groups["high"].mean == pytest.approx(0.8, abs=3.5 * fit.groups["high"].mean_se)


@pytest.mark.parametrize(
    ("stated", "density"),
    [
        ({"slope": "lognormal(0.5, 0.2)"}, lambda a, b: stats.lognorm.logpdf(a, 0.2, scale=np.exp(0.5))),
        ({"slope": "half-normal(0.5)"}, lambda a, b: stats.halfnorm.logpdf(a, scale=0.5)),
        ({"slope": "half-cauchy(0.3)"}, lambda a, b: stats.halfcauchy.logpdf(a, scale=0.3)),
        ({"slope": "inverse-gamma(3, 2)"}, lambda a, b: stats.invgamma.logpdf(a**2, 3, scale=2)),
        ({"location": "normal(1, 0.5)"}, lambda a, b: stats.norm.logpdf(-a * b, 1, 0.5)),
        (
            {"location": "normal(1, 0.5)", "location_on": "difficulty"},
            lambda a, b: stats.norm.logpdf(b, 1, 0.5),
        ),
    ],
)
def test_a_mode_is_that_of_the_priors_as_stated(stated, density):
    rng = np.random.default_rng(2)
    groups = {"all": answers_to(rng, items_of(rng, ["2pl"] * 8), 300)}
    priors = Priors.checked(Priors.flat().model_dump() | stated)
    fit = calibrate(groups, options=Options(method="map", priors=priors))

    def height(step):
        moved = fit.items["I0"].with_vector(fit.items["I0"].vector + step)
        return marginal(groups, fit.items | {"I0": moved}, fit.groups) + density(moved.a, moved.b[0])

    # A Jacobian left in, or a prior left out, would give a gradient of about 1.
    for step in 1e-3 * np.eye(2):
        assert (height(step) - height(-step)) / 2e-3 == pytest.approx(0, abs=0.05)


def test_earlier_results_inform_single_difficulties():
    groups, items = two_grades()
    earlier = [Item(item_id, slope=1, intercepts=(-2.0,)) for item_id in list(items)[-1:]]
    fit = calibrate(groups, options=Options(method="map", priors=Priors().informed_by(earlier, sd=0.005)))
    assert fit.items[earlier[0].item_id].b[0] == pytest.approx(2, abs=0.02)


def test_prior_draws_follow_the_stated_priors():
    rng = np.random.default_rng(3)
    groups = {"all": answers_to(rng, items_of(rng, ["3pl", "grm", "grm"]), 50)}
    options = Options(priors=Priors(slope="half-normal(2)", c="beta(5, 17)"))
    slope, intercept, c = prior_fit(groups, options=options, draws=1000).item_draws("I0")
    for draws, prior in (
        (slope, stats.halfnorm(0, 2)),
        (intercept, stats.norm(0, 2.5)),
        (c, stats.beta(5, 17)),
    ):
        assert stats.kstest(draws, prior.cdf).pvalue > 0.001
    assert stats.kstest(logit(c), stats.norm(-1.4, 0.5).cdf).pvalue < 0.001
    with pytest.raises(InputError, match="flat prior"):
        prior_fit(groups, options=Options(priors="flat"))


@pytest.mark.parametrize("text", ["gamma(1, 1)", "lognormal(0)", "half-normal(-1)", "half-normal(estimated)"])
def test_a_prior_that_makes_no_sense_is_refused(text):
    with pytest.raises(InputError, match="slope"):
        Priors.checked({"slope": text})


def test_the_order_of_rows_and_columns_and_empty_ones_change_nothing():
    groups, _ = two_grades()
    rng = np.random.default_rng(4)
    shuffled = {}
    for label, test in groups.items():
        columns = rng.permutation(len(test.items))
        categories = np.pad(rng.permutation(test.categories)[:, columns], (0, 1), constant_values=-1)
        unseen = Item("unseen", slope=1, intercepts=(0,))
        shuffled[label] = Responses((*(test.items[j] for j in columns), unseen), categories)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(calibrate, [groups, shuffled])
    second = pickle.loads(pickle.dumps(second))
    assert first.promotable
    assert (first.fingerprint, first.items, first.groups) == (second.fingerprint, second.items, second.groups)


def test_fixed_items_far_from_zero_stay_put_and_carry_the_scale():
    groups, items = two_grades()
    fixed = {item_id: items[item_id].rescaled(1.5, 12) for item_id in groups["G3"].item_ids[-15:]}
    fit = calibrate(groups, fixed=fixed)
    assert fit.promotable
    assert all(fit.items[item_id] is item for item_id, item in fixed.items())
    assert not any(name.endswith(f"[{item_id}]") for name in fit.diagnostics.index for item_id in fixed)
    for population, mean in zip(fit.groups.values(), (12, 12.75), strict=True):
        assert population.mean == pytest.approx(mean, abs=3.5 * population.mean_se)
        assert population.sd == pytest.approx(1.5, abs=3.5 * population.sd_se)


def test_rasch_frees_the_sd_where_1pl_frees_one_slope():
    groups, _ = two_grades("1pl")
    as_rasch = {
        label: Responses(tuple(ItemSpec(spec.item_id, "rasch") for spec in test.items), test.categories)
        for label, test in groups.items()
    }
    common, rasch = (
        calibrate(own, options=Options(method="map", priors="flat")) for own in (groups, as_rasch)
    )
    assert {item.slope for item in common.items.values()} == {common.common_slope}
    assert {item.slope for item in rasch.items.values()} == {1}
    assert rasch.groups["G3"].sd == pytest.approx(common.common_slope, abs=0.001)
    assert rasch.log_likelihood == pytest.approx(common.log_likelihood, abs=0.001)


@pytest.mark.parametrize("model", ["2pl", "1pl", "rasch"])
def test_a_rescaled_fit_is_the_same_fit_on_another_scale(model):
    groups, _ = two_grades(model)
    fit = calibrate(groups, options=Options(sampler={"draws": 20, "max_draws": 20}))
    moved = fit.rescaled(1.7, -0.6)
    assert marginal(groups, moved.items, moved.groups) == pytest.approx(
        marginal(groups, fit.items, fit.groups)
    )
    assert (moved.groups["G3"].mean, moved.gates) == (-0.6, fit.gates)
    np.testing.assert_allclose(np.cov(np.vstack(moved.draws).T), moved.covariance, atol=1e-12)
    for item_id, item in moved.items.items():
        np.testing.assert_allclose(moved.item_draws(item_id).mean(axis=1), item.vector)
        np.testing.assert_allclose(np.cov(moved.item_draws(item_id)), item.covariance, atol=1e-12)
        assert moved.common_slope == (pytest.approx(item.slope) if model == "1pl" else None)
    draws = moved.group_draws("G4")
    np.testing.assert_allclose([*draws.mean(axis=1), *draws.std(axis=1, ddof=1)], moved.groups["G4"][1:])


def test_a_disconnected_design_is_blocked():
    groups, items = two_grades()
    apart = groups["G4"].renamed({item_id: f"{item_id}b" for item_id in items})
    with pytest.raises(Blocked, match="ties G4 to the rest"):
        calibrate({"G3": groups["G3"], "G4": apart})
    with pytest.raises(Blocked, match="ties G4 to the bank"):
        calibrate({"G4": apart}, fixed=items)
    two_papers = np.kron(np.eye(2, dtype=np.int8), groups["G3"].categories + 1) - 1
    with pytest.raises(Blocked, match="part of all"):
        calibrate({"all": Responses((*groups["G3"].items, *apart.items), two_papers)})


def test_the_compiled_short_cut_on_threads_agrees_with_plain_numpy(monkeypatch):
    rng = np.random.default_rng(7)
    groups = {"all": answers_to(rng, items_of(rng, ["2pl", "gpcm"] * 8), 9000)}
    quick = calibrate(groups)
    monkeypatch.setattr("irt.inference.likelihood._WORK_TO_COMPILE", np.inf)
    general = calibrate(groups, options=Options(method="map"))
    assert quick.promotable and quick.attempts[-1].sampler == SURROGATE
    for item_id, item in general.items.items():
        errors = np.sqrt(np.diag(item.covariance))
        # A posterior mean's Monte Carlo error is at most 0.05 SDs, and its SD's 4%.
        np.testing.assert_array_less(abs(quick.items[item_id].vector - item.vector), 0.25 * errors)
        np.testing.assert_allclose(np.sqrt(np.diag(quick.items[item_id].covariance)), errors, rtol=0.15)


def test_too_many_parameters_are_refused():
    specs = tuple(ItemSpec(f"I{number}") for number in range(3001))
    with pytest.raises(InputError, match="6,003 free parameters, and the limit is 6,000"):
        calibrate({"all": Responses(specs, np.eye(2, len(specs), dtype=np.int8))})
