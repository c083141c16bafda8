import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt import InputError, Item, Responses, abilities
from tests.library.strategies import answers_to, items_of, log_likelihood, models, seeds

papers = st.lists(models, min_size=4, max_size=25)
estimators = st.sampled_from(["wle", "ml", "map", "eap"])


def sitting(seed, names, students=30):
    rng = np.random.default_rng(seed)
    items = items_of(rng, names)
    return rng, answers_to(rng, items, students, blank=0.15), {item.item_id: item for item in items}


@given(seeds, papers, estimators)
def test_a_score_is_the_same_to_the_bit_alone_or_in_any_order(seed, names, estimator):
    rng, responses, items = sitting(seed, names)
    together = np.array(abilities(responses, items, estimator))
    rows, columns = rng.permutation(len(responses)), rng.permutation(len(names))
    shuffled = Responses(tuple(responses.items[j] for j in columns), responses.categories[rows][:, columns])
    np.testing.assert_array_equal(abilities(shuffled, items, estimator), together[:, rows])
    alone = responses.of_students(slice(1))
    alone = alone.of_items({item_id for item_id, count in alone.answered.items() if count})
    np.testing.assert_array_equal(abilities(alone, items, estimator), together[:, :1])


@given(seeds, papers)
def test_map_and_eap_agree_with_brute_force(seed, names):
    _, responses, items = sitting(seed, names, students=8)
    responses = responses.of_students((responses.categories >= 0).any(axis=1))
    theta = np.linspace(-9, 9, 18001)
    height = log_likelihood(responses, items, theta) - ((theta - 0.5) / 1.2) ** 2 / 2
    weight = np.exp(height - height.max(axis=1, keepdims=True))
    eap, mode = (abilities(responses, items, name, 0.5, 1.2).theta for name in ("eap", "map"))
    np.testing.assert_allclose(eap, weight @ theta / weight.sum(axis=1), atol=1e-5)
    np.testing.assert_allclose(mode, theta[height.argmax(axis=1)], atol=1e-3)


@given(seeds, st.integers(3, 60))
def test_rasch_ml_inverts_the_expected_score(seed, length):
    _, responses, items = sitting(seed, ["rasch"] * length)
    theta = abilities(responses, items, "ml").theta
    right, answered = responses.categories == 1, responses.categories >= 0
    extreme = (right.sum(axis=1) == 0) | (right == answered).all(axis=1)
    np.testing.assert_array_equal(np.isnan(theta), extreme)
    expected = np.array([item.expected_category(theta[~extreme]) for item in items.values()]).T
    np.testing.assert_allclose(
        (expected * answered[~extreme]).sum(axis=1), right[~extreme].sum(axis=1), atol=1e-4
    )


@pytest.mark.parametrize("length", [1, 10, 1300])
@pytest.mark.parametrize("difficulty", [0, 7.3])
def test_wle_of_equal_items_has_a_closed_form(length, difficulty):
    items = {f"I{j}": Item(f"I{j}", slope=1.5, intercepts=(-1.5 * difficulty,)) for j in range(length)}
    right = np.unique(np.linspace(0, length, 8).astype(int))
    responses = Responses(tuple(items.values()), (np.arange(length) < right[:, None]).astype(np.int8))
    exact = difficulty + np.log((right + 0.5) / (length - right + 0.5)) / 1.5
    np.testing.assert_allclose(abilities(responses, items).theta, exact, atol=1e-4)


@given(seeds, papers)
def test_wle_is_finite_for_zero_and_perfect_scores(seed, names):
    _, responses, items = sitting(seed, names)
    top = [spec.categories - 1 for spec in responses.items]
    extremes = Responses(responses.items, np.array([[0] * len(top), top, [-1] * len(top)], np.int8))
    lowest, highest, absent = abilities(extremes, items).theta
    assert lowest < highest
    assert np.isnan(absent)


def test_an_unknown_estimator_is_refused():
    _, responses, items = sitting(0, ["2pl"])
    with pytest.raises(InputError, match="Choose from wle"):
        abilities(responses, items, "mle")
