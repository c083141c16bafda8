"""The samplers against independent ones, judged in Monte Carlo standard errors, and the gate behind them."""

from itertools import islice

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import MCMC, NUTS
from scipy import stats

import irt
from benchmarks.scaling import adaptive
from irt import InputError, Options, calibrate
from irt.gates import blocking
from irt.inference.arviz_loader import az
from irt.inference.convergence import convergence_gates, diagnose
from irt.inference.options import REQUIRED_GATES, ConvergenceLimits
from irt.inference.sampling import _samplers
from irt.inference.split_hmc import ChainState, Draw, Target, chain
from irt.inference.tuning import Tuner
from tests.library.strategies import answers_to, items_of

# Over the 100 or so comparisons here, a sound sampler goes beyond this less than once in 100 runs.
ERRORS = 4


def assert_same_moments(ours, theirs):
    for statistic, method in ((np.mean, "mean"), (np.std, "sd")):
        error = np.hypot(az.mcse(ours, method=method), az.mcse(theirs, method=method))
        assert abs(statistic(ours) - statistic(theirs)) < ERRORS * error


def with_abilities(answers):
    students, items = answers.shape
    centre = numpyro.sample("centre", dist.Normal(0.1, 0.75))
    slope = numpyro.sample("slope", dist.LogNormal(centre, 0.6).expand([items]))
    intercept = numpyro.sample("intercept1", dist.Normal(0, 2.5).expand([items]))
    theta = numpyro.sample("theta", dist.Normal().expand([students, 1]))
    numpyro.sample("answers", dist.Bernoulli(logits=slope * theta + intercept), obs=answers)


@pytest.fixture(scope="module")
def small():
    rng = np.random.default_rng(5)
    return answers_to(rng, items_of(rng, ["2pl"] * 8), 300)


@pytest.fixture(scope="module")
def plain_nuts(small):
    with jax.enable_x64(True):
        run = MCMC(NUTS(with_abilities), num_warmup=300, num_samples=3000, progress_bar=False)
        run.run(jax.random.key(0), small.categories.astype(float))
        return jax.tree.map(np.asarray, run.get_samples(group_by_chain=True))


def assert_posterior_is(fit, plain_nuts):
    assert fit.promotable
    assert {gate.name for gate in fit.gates} == {*REQUIRED_GATES, "unit"}
    ours = fit.to_inference_data().posterior
    for name in ("slope", "intercept1"):
        for column, item_id in enumerate(fit.items):
            assert_same_moments(
                ours[name].sel({f"{name}_item": item_id}).values, plain_nuts[name][..., column]
            )


@pytest.mark.parametrize("method", ["mcmc", pytest.param("nuts", marks=pytest.mark.slow)])
def test_the_posterior_is_that_of_plain_nuts_on_sampled_abilities(small, plain_nuts, method):
    fit = calibrate({"all": small}, options=Options(method=method, sampler={"draws": 1000}))
    assert ("NUTS" in fit.attempts[-1].sampler) == (method == "nuts")
    assert_posterior_is(fit, plain_nuts)


def test_the_method_nuts_runs_no_other_sampler():
    assert {name for name, _ in _samplers(None, Options(method="nuts"), set())} == {"NUTS"}


@pytest.mark.parametrize("wrong_by", [1, 0.5])
def test_split_hmc_is_exact_whatever_gradient_it_follows(wrong_by):
    target = stats.loggamma(4)

    followed = Target(
        lambda at: wrong_by * (np.exp(at) - 4), lambda at: ChainState(at, -target.logpdf(at[:, 0]), at)
    )
    draws = islice(chain(np.random.default_rng(0), followed, np.ones((16, 1)), steps=4), 50, 1000)
    positions = np.hstack([draw.state.point for draw in draws])
    assert_same_moments(positions, target.rvs((4, 20_000), random_state=0))


@pytest.mark.slow
@pytest.mark.parametrize(("source", "group"), [("sat12", None), ("kolen_brennan", "form")])
def test_the_3pl_converges_on_real_data(data, source, group):
    assert irt.fit(data / source / "responses.csv", model="3pl", group=group).fit.promotable


@pytest.mark.slow
def test_a_small_grm_with_mixed_categories_converges():
    rng = np.random.default_rng(6)
    items = [irt.simulation.draw_items(rng, [f"I{j}"], "grm", 3 + j % 3)[0] for j in range(20)]
    fit = calibrate({"all": answers_to(rng, items, 100)})
    assert fit.promotable
    assert [len(item.b) for item in fit.items.values()] == [2 + j % 3 for j in range(20)]


def test_a_divergence_brings_smaller_steps_and_slow_mixing_brings_nuts(small, plain_nuts, monkeypatch):
    """Compiling NUTS is most of the cost, so this one run also shows that its draws are right."""

    def faulty(tuner, warmup, spent):
        def draws(diverged, steps):
            while True:
                position = tuner.rng.standard_normal((4, len(tuner.mode.point))) + np.arange(4)[:, None]
                yield Draw(
                    ChainState(position, np.zeros(4), position), np.ones(4), np.full(4, diverged), steps
                )

        for diverged, steps in ((True, 2), (False, 4), (False, 8)):
            if "split HMC" not in spent:
                yield "split HMC", draws(diverged, steps)

    monkeypatch.setattr(Tuner, "rungs", faulty)
    fit = calibrate({"all": small}, options=Options(sampler={"draws": 1000}))
    split = [attempt for attempt in fit.attempts if attempt.sampler == "split HMC"]
    assert [attempt.steps for attempt in split] == [2] + [4] * (len(split) - 1)
    assert split[0].divergences and split[-1].r_hat > 1.01
    assert fit.attempts[-1].sampler == "NUTS"
    assert_posterior_is(fit, plain_nuts)


def blocked(draws, divergences=0):
    diagnostics = diagnose(draws, ["a", "b", "c"])
    return {
        gate.name
        for gate in blocking(convergence_gates(diagnostics, len(draws), divergences, ConvergenceLimits()))
    }


def test_the_gate_fails_closed():
    good = np.random.default_rng(0).standard_normal((4, 500, 3))
    shifted, narrow, constant, spoilt = (good.copy() for _ in range(4))
    shifted[0, :, 1] += 0.5
    narrow[0, :, 1] /= 10
    constant[..., 2] = 1
    spoilt[1, 7, 0] = np.nan
    assert blocked(good) == set()
    assert all("r_hat" in blocked(draws) for draws in (shifted, narrow, constant, spoilt))
    assert blocked(good[:3]) == {"chains"}
    assert blocked(good, divergences=1) == {"divergences"}
    assert "ess_bulk" in blocked(np.repeat(good[:, :50], 10, axis=1))


def test_the_diagnostics_are_those_that_arviz_gives_a_user():
    draws = np.random.default_rng(0).gamma(2, size=(4, 101, 1)).cumsum(axis=1) % 7
    theirs = [az.rhat(draws[..., 0]), *(az.ess(draws[..., 0], method=kind) for kind in ("bulk", "tail"))]
    np.testing.assert_allclose(diagnose(draws, ["a"]).loc["a"], theirs)


@pytest.mark.parametrize("limits", [{"max_r_hat": 1.05}, {"min_ess": 100}])
def test_the_gate_cannot_be_loosened(limits):
    with pytest.raises(InputError, match=next(iter(limits))):
        Options.checked({"limits": limits})


@pytest.mark.slow
def test_chains_warm_up_thinning_and_seed_are_obeyed(small):
    options = Options(sampler={"chains": 5, "warmup": 40, "draws": 600, "thin": 2}, seed=7)
    fit = calibrate({"all": small}, options=options)
    assert fit.draws.shape[:2] == (5, fit.attempts[-1].draws) and fit.attempts[0].draws == 600
    np.testing.assert_array_equal(calibrate({"all": small}, options=options).draws, fit.draws)
    assert calibrate({"all": small}, options=options.model_copy(update={"seed": 8})).items != fit.items


def test_map_item_estimates_are_the_mode_with_a_gated_posterior(small):
    fit, mode = (
        calibrate({"all": small}, options=Options(**own))
        for own in ({"item_estimates": "map"}, {"method": "map"})
    )
    assert fit.promotable and not mode.promotable
    for item_id, item in mode.items.items():
        np.testing.assert_allclose(fit.items[item_id].vector, item.vector, atol=0.005)


def test_a_fully_adaptive_test_whose_slopes_the_priors_flatten_is_blocked():
    """Its chains converge on slopes that are about two thirds of the true ones."""
    fit = calibrate(adaptive(bank=200, students=400, reach=0.02), options=Options(sampler={"draws": 100}))
    assert "unit" in {gate.name for gate in fit.gates if gate.blocks}
