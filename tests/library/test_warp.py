"""The warp's derivatives, and the curvature that it starts from, against plain differences."""

import jax
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

from irt import Options, Priors, calibrate
from irt.inference.design import design_of
from irt.inference.grid import nodes_for
from irt.inference.mode import Mode, find_mode
from irt.inference.packing import pack, patterns_of
from irt.inference.posterior import Posterior
from irt.inference.start import start_of
from irt.inference.warp import Warp
from tests.library.strategies import answers_to, items_of, models, seeds


def random_warp(rng, names):
    items = items_of(rng, names)
    design = design_of({label: answers_to(rng, items, 5) for label in "ab"}, {}, None, None, Priors())
    size = len(design.free_slots)
    mode = Mode(rng.normal(size=size), 0.2 * np.eye(size) + rng.normal(0, 0.03, (size, size)), None, 0)
    # Some are so wide that their ridges go straight on.
    mode = mode._replace(root=mode.root * rng.choice([1, 10], (size, 1)))
    return Warp.around(design, mode), mode


def jacobian(function, at, step=1e-5):
    steps = step * np.eye(len(at))
    return (function(at + steps) - function(at - steps)).T / (2 * step)


@settings(max_examples=12)
@given(seeds, st.lists(models, min_size=1, max_size=4))
def test_a_warp_knows_its_volume_and_its_gradient(seed, names):
    rng = np.random.default_rng(seed)
    warp, mode = random_warp(rng, names)
    # Fitted to noise, its weights wander.
    warp.fit(rng, lambda u, _: rng.normal(u, 3), width=4)
    assert np.abs(warp.weights[0]).max() > 0.05
    position, tilt = rng.normal(size=(2, len(mode.point)))
    mapped = warp(position[None])
    # The volume is known up to a constant, which the Metropolis test does not see.
    other = rng.normal(size=len(position))
    here, there = (np.linalg.slogdet(jacobian(lambda u: warp(u).points, at))[1] for at in (position, other))
    assert mapped.log_volume[0] - warp(other[None]).log_volume[0] == pytest.approx(here - there, abs=1e-5)
    expected = jacobian(lambda u: warp(u).points @ tilt - warp(u).log_volume, position)
    np.testing.assert_allclose(mapped.backpropagate(tilt[None])[0], expected, rtol=1e-4, atol=1e-4)


@settings(max_examples=12)
@given(seeds, st.lists(models, min_size=1, max_size=4))
def test_an_unfitted_warp_has_the_curvature_of_the_mode(seed, names):
    warp, mode = random_warp(np.random.default_rng(seed), names)
    np.testing.assert_allclose(jacobian(lambda u: warp(u).points, 0 * mode.point), mode.root, atol=1e-6)


@pytest.mark.parametrize("model", [pytest.param("4pl", marks=pytest.mark.slow), "5pl"])
def test_asymptotes_converge_in_few_draws(model):
    rng = np.random.default_rng(3)
    fit = calibrate({"all": answers_to(rng, items_of(rng, [model] * 12), 1000)}, options=Options())
    # Independent draws would pass at about 250 a chain. Without a fitted warp these take thousands.
    assert fit.promotable and fit.attempts[-1].draws < 1000


def test_louis_s_formula_gives_the_covariance_that_differences_do(monkeypatch):
    rng = np.random.default_rng(1)
    items = items_of(rng, ["3pl", "grm"] * 5)
    groups = {"low": answers_to(rng, items[:-3], 400, 0.4), "high": answers_to(rng, items[3:], 300, 0.3, 0.8)}
    covariances = []
    for products in (0, np.inf):
        monkeypatch.setattr("irt.inference.louis._PRODUCTS_A_CELL", products)
        fit = calibrate(
            groups, fixed={item.item_id: item for item in items[:1]}, options=Options(method="map")
        )
        covariances.append(fit.covariance.to_numpy())
    assert not np.array_equal(*covariances)
    # The differences take a long step, which errs by a percent or so.
    np.testing.assert_allclose(scipy.linalg.eigvalsh(*covariances), 1, atol=0.02)


def test_the_curvature_of_a_large_3pl_is_that_of_central_differences():
    rng = np.random.default_rng(4)
    test = answers_to(rng, items_of(rng, ["3pl"] * 12), 200_000)
    design, patterns = design_of({"all": test}, {}, None, None, Priors()), [patterns_of(test)]
    start = start_of(design, patterns)
    posterior = Posterior(design, pack(design, patterns), nodes_for(start.sharpest), 4)
    with jax.enable_x64(True):
        mode = find_mode(posterior, start.vector[design.free_slots])
        assert posterior.marginals.precision == "float64"

        def gradients(positions):
            points = mode.point + positions @ mode.root.T
            return np.array([posterior.exact_at(point)[1] for point in points]) @ mode.root

        hessian = jacobian(gradients, 0 * mode.point, step=1e-3)
    # Within 5% in variance, and so 2.5% in every standard error.
    np.testing.assert_allclose(np.linalg.eigvalsh(hessian), 1, atol=0.05)
