"""The unfolding's arithmetic against direct calculation, and the alignment of draws."""

from itertools import product

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp, softmax

from irt.clustering.unfolding import fields, model
from irt.clustering.unfolding.alignment import Map, align, field_memberships
from irt.clustering.unfolding.posterior import chain_modes
from irt.clustering.unfolding.sampler import Coordinates
from tests.clustering.planted import agreement

seeds = st.integers(0, 10**6)


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


def test_the_likelihood_is_the_integral_over_students_points():
    rng = np.random.default_rng(0)
    parameters = model.Unknowns(
        rng.normal(size=(5, 2)), 1.5, -0.3, -0.2, np.array([[2.0], [-1.0]]), np.array([0.4])
    )
    values = rng.normal(size=(8, 5))
    values[0, 1] = values[3, 4] = np.nan
    classes = jax.device_get(jax.jit(model.classes_of)(parameters))
    labels = rng.choice(2, 100_000, p=np.exp(classes.log_weights))
    points = rng.normal(classes.centres[labels], classes.spread) * np.exp(-0.2)
    assert np.abs(points.mean(axis=0)).max() < 0.015 and points.std() == pytest.approx(np.exp(-0.2), 0.01)
    expected = 1.5 - np.linalg.norm(points[:, None] - parameters.points, axis=-1)
    each = np.nansum(stats.norm.logpdf(values[:, None], expected, np.exp(-0.3)), axis=-1)

    arguments = parameters, model.prepare(values), model.disc(1024)
    # Monte Carlo error is about 0.005 a student.
    direct = (logsumexp(each, axis=1) - np.log(len(points))).sum()
    assert jax.jit(model.log_likelihood)(*arguments) == pytest.approx(direct, abs=0.06)
    members, means = jax.jit(model.class_memberships)(*arguments)
    np.testing.assert_allclose(members[:, 1], softmax(each, axis=1) @ labels, atol=0.015)
    np.testing.assert_allclose(means, softmax(each, axis=1) @ points, atol=0.03)


POINTS = np.array([[0.0, 0.1], [0.3, 0.0], [0.4, 0.3], [0.5, 0.5]])
LABELLINGS = np.array(list(product(range(2), repeat=len(POINTS))))


def log_densities():
    return jax.jit(jax.vmap(lambda labels: fields.log_density(POINTS, fields.totals(POINTS, labels, 2))))(
        LABELLINGS
    )


def test_the_fields_density_has_centres_variance_and_weights_integrated_out():
    """Given labels, the stacked coordinates are multivariate t."""
    direct = []
    for labels in LABELLINGS:
        covariance = np.eye(4) + (labels[:, None] == labels) / fields.CENTRE_PRECISION
        shape = np.kron(covariance, np.eye(2)) * fields.VARIANCE_SCALE / fields.VARIANCE_SHAPE
        points = stats.multivariate_t(shape=shape, df=2 * fields.VARIANCE_SHAPE).logpdf(POINTS.ravel())
        size = stats.betabinom(4, fields.CONCENTRATION, fields.CONCENTRATION).logpmf(labels.sum())
        direct.append(points + size - np.log(np.sum(LABELLINGS.sum(axis=1) == labels.sum())))
    assert np.ptp(np.asarray(log_densities()) - direct) < 1e-9


def test_gibbs_sweeps_leave_that_density_unchanged():
    """A chi-square test with a false-alarm rate of 0.1%."""
    chances, draws = softmax(np.asarray(log_densities())), 20_000
    before = LABELLINGS[np.random.default_rng(0).choice(16, draws, p=chances)]
    sweep = jax.jit(
        jax.vmap(lambda key, labels: fields.relabel(key, jax.device_put(POINTS), labels, 2, sweeps=3))
    )
    after = np.asarray(sweep(jax.random.split(jax.random.key(0), draws), before))
    assert (after != before).any(axis=1).mean() > 0.1
    counts = np.bincount(after @ [8, 4, 2, 1], minlength=16)
    assert stats.chisquare(counts, chances * draws).pvalue > 0.001


def test_the_curved_coordinates_state_their_jacobian():
    rng = np.random.default_rng(0)
    coordinates = Coordinates(rng.normal(size=7), rng.normal(size=(7, 7)) / 5, np.array([1.3, 100.0]))

    @jax.jit
    def unexplained(position):
        jacobian, stated = jax.jacfwd(coordinates.vector, has_aux=True)(position)
        return jax.numpy.linalg.slogdet(jacobian)[1] - stated

    assert np.ptp([unexplained(position) for position in rng.normal(size=(5, 7))]) < 1e-9


@given(seed=seeds, classes=st.integers(1, 4))
def test_alignment_undoes_turns_reflections_and_relabelling(seed, classes):
    rng, draws = np.random.default_rng(seed), 12
    points, centres, weights = rng.normal(size=(6, 2)), rng.normal(size=(classes, 2)), rng.random(classes)
    turns = stats.ortho_group.rvs(2, draws, random_state=rng)
    orders = np.array([rng.permutation(classes) for _ in range(draws)])
    maps = Map(points @ turns, points @ turns, centres[orders] @ turns, weights[orders], *np.ones((4, draws)))
    aligned = align(maps)
    assert max(np.ptp(part, axis=0).max() for part in aligned.maps) < 1e-9
    np.testing.assert_allclose(maps.points @ aligned.turns, aligned.maps.points)
    relabelled = np.take_along_axis(maps.class_weights, aligned.orders, axis=1)
    np.testing.assert_allclose(relabelled, aligned.maps.class_weights)


@given(seed=seeds)
def test_field_memberships_ignore_the_labels_of_each_draw(seed):
    rng = np.random.default_rng(seed)
    partitions = np.array([[0, 0, 0, 1, 1, 1, 2]] * 3 + [[0, 0, 1, 1, 1, 1, 2]])
    members = field_memberships(np.array([rng.permutation(4)[labels] for labels in partitions]), 4)
    assert agreement(partitions[0], members.argmax(axis=1)).accuracy == 1
    assert members.max(axis=1).tolist() == [1, 1, 0.75, 1, 1, 1, 1]


def test_only_settled_chains_that_lie_apart_are_modes():
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(4, 500, 3))
    assert chain_modes(draws).tolist() == [0, 0, 0, 0]
    draws[[1, 3], :, 2] += 8
    assert chain_modes(draws).tolist() == [0, 1, 0, 1]
    draws[0, :, 0] += np.linspace(0, 6, 500)
    assert chain_modes(draws).tolist() == [0, 0, 0, 0]


def test_kappa_of_a_textbook_table():
    truth, found = np.repeat([[0, 0, 1, 1], [7, 3, 7, 3]], [20, 5, 10, 15], axis=1)
    assert agreement(truth, found) == pytest.approx((0.7, 0.4))
