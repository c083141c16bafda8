import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, ndtr, softmax

from irt import InputError, Item, ItemSpec, items_table, read_item_parameters
from irt.labels import natural_sorted
from irt.models.family import log_add_exp
from irt.patterns import booklets, distinct_rows
from tests.library.strategies import items_of, models, seeds

THETA = np.linspace(-4, 4, 17)


def textbook(item):
    z = item.a * (THETA - np.array(item.b)[:, None])
    if item.model == "gpcm":
        return softmax(np.vstack([0 * THETA, z]).cumsum(axis=0), axis=0)
    at_least = ndtr(z) if item.model == "ogive" else item.c + (item.d - item.c) * expit(z) ** item.e
    return -np.diff(at_least, axis=0, prepend=1, append=0)


@given(seeds, models)
def test_each_curve_is_the_textbook_one(seed, model):
    (item,) = items_of(np.random.default_rng(seed), [model])
    np.testing.assert_allclose(item.probabilities(THETA), textbook(item), atol=1e-12)
    assert np.isfinite(item.log_probabilities([-200.0, 200.0])).all()


@given(seeds, models, st.floats(0.3, 3), st.floats(-3, 3))
def test_rescaling_keeps_the_curve(seed, model, stretch, shift):
    (item,) = items_of(np.random.default_rng(seed), [model])
    moved = item.rescaled(stretch, shift).probabilities(stretch * THETA + shift)
    np.testing.assert_allclose(moved, item.probabilities(THETA), atol=1e-10)


@given(seeds, st.lists(models, min_size=1, max_size=6), st.sampled_from([1, 1.7]))
def test_a_table_of_items_reads_back(seed, names, D):
    items = items_of(np.random.default_rng(seed), names)
    read = read_item_parameters(items_table(items, D), D)
    for item in items:
        np.testing.assert_allclose(read[item.item_id].vector, item.vector, rtol=1e-12)


def test_information_of_a_2pl_item():
    item = Item("x", slope=1.7, intercepts=(0.4,))
    wrong, right = item.probabilities(THETA)
    np.testing.assert_allclose(item.information(THETA), 1.7**2 * right * wrong, rtol=1e-6)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ItemSpec("x", "6pl"), "unknown model"),
        (lambda: ItemSpec("x", "2pl", (0, 1, 2)), "grm or gpcm"),
        (lambda: Item("x", "grm", (0, 1, 2), slope=1, intercepts=(0, 1)), "rising order"),
        (lambda: Item("x", "2pl", slope=1, intercepts=(0,), c=0.2), "does not use"),
        (lambda: Item("x", "3pl", slope=1, intercepts=(0,), c=1.0), "c < d"),
        (lambda: Item("x", slope=np.nan, intercepts=(0,)), "missing or infinite"),
    ],
)
def test_an_impossible_item_is_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


@given(seeds, st.integers(1, 40))
def test_patterns_restore_the_rows_in_any_order(seed, width):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(-1, 2, (12, width), np.int8)[rng.integers(12, size=60)]
    distinct = distinct_rows(matrix)
    assert len(distinct.rows) == len(np.unique(matrix, axis=0))
    np.testing.assert_array_equal(distinct.rows[distinct.inverse], matrix)
    np.testing.assert_array_equal(distinct_rows(rng.permutation(matrix)).rows, distinct.rows)
    sets = booklets(matrix >= 0)
    np.testing.assert_array_equal(sets.rows[sets.inverse], matrix >= 0)


def test_labels_sort_by_their_numbers():
    assert natural_sorted(["G10", "中2", "G9", "中１"]) == ["G9", "G10", "中１", "中2"]


def test_the_compiled_log_add_exp_and_its_gradient_are_as_exact_as_numpys():
    """Ties and both tails are included, and so is the logarithm of a lower asymptote of 0."""
    first = np.array([-np.inf, -700, -40, -1, -1e-9, 0, 1e-9, 0.3, 40, 700])[:, None] + np.zeros(3)
    second = np.zeros_like(first) + np.array([0, -1, 2.5])
    with jax.enable_x64(True):
        found, backwards = jax.vjp(log_add_exp, jnp.asarray(first), jnp.asarray(second))
        gradients = backwards(jnp.ones_like(found))
    np.testing.assert_allclose(found, expected := np.logaddexp(first, second), rtol=1e-14)
    for own, gradient in zip((first, second), gradients, strict=True):
        np.testing.assert_allclose(gradient, np.exp(own - expected), rtol=1e-12)
