import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.fit_check_rates import dif_warnings, rates
from irt.checking import mantel_haenszel
from irt.checking.attributes import check_dif
from irt.errors import InputError
from irt.responses import Responses
from irt.simulation import draw_items, draw_responses, simulate
from tests.checking.truth import blanked, mixed_items


def two_groups(seed, items, students=400):
    rng = np.random.default_rng(seed)
    focal = np.arange(2 * students) >= students
    return draw_responses(rng, items(rng), rng.normal(size=len(focal)) - 0.5 * focal), focal


def rasch(rng):
    return draw_items(rng, list("ABCDEFGHIJ"), "rasch")


def test_binary_items_get_the_textbook_statistics():
    responses, focal = two_groups(0, rasch)
    table = mantel_haenszel(responses, focal, reference=False, purify=False)
    total = responses.categories.sum(axis=1)
    for right, row in zip(responses.categories.T == 1, table.itertuples(), strict=True):
        cells = ~focal & right, ~focal & ~right, focal & right, focal & ~right
        a, b, c, d = (np.bincount(total[cell], minlength=11)[1:10].astype(float) for cell in cells)
        n = a + b + c + d
        r, s, p, q = a * d / n, b * c / n, (a + d) / n, (b + c) / n
        count = stats.hypergeom(*(part.astype(int) for part in (n, a + c, a + b)))
        robins_breslow_greenland = (
            p @ r / r.sum() ** 2 + (p @ s + q @ r) / (r.sum() * s.sum()) + q @ s / s.sum() ** 2
        ) / 2
        assert row.log_odds_ratio == pytest.approx(np.log(r.sum() / s.sum()))
        assert row.chi_square == pytest.approx((a - count.mean()).sum() ** 2 / count.var().sum())
        # Two estimators of one variance, which agree in large samples.
        assert row.se == pytest.approx(np.sqrt(robins_breslow_greenland), rel=0.03)


def test_polytomous_standard_errors_match_the_spread_of_the_estimates():
    def partial_credit(_):
        return [
            item.with_vector([1, *item.intercepts])
            for item in draw_items(np.random.default_rng(0), list("ABCDEFGH"), "gpcm", 4)
        ]

    tables = [mantel_haenszel(*two_groups(seed, partial_credit, 200), purify=False) for seed in range(100)]
    z = np.array([table["log_odds_ratio"] / table["se"] for table in tables])
    p = np.array([table["p"] for table in tables])
    # Three standard errors of an SD and of a 5% rate, from 800 values.
    assert z.std() == pytest.approx(1, abs=0.075)
    assert (p < 0.05).mean() == pytest.approx(0.05, abs=0.023)


@given(seed=st.integers(0, 1000), blanks=st.sampled_from([0, 0.3]))
def test_swapping_the_groups_turns_the_sign(seed, blanks):
    responses, focal = two_groups(seed, mixed_items, 60)
    responses = blanked(responses, np.random.default_rng(seed).random(responses.categories.shape) < blanks)
    one, other = (mantel_haenszel(responses, focal, reference=reference) for reference in (False, True))
    np.testing.assert_allclose(one["delta"], -other["delta"], atol=1e-9)
    np.testing.assert_allclose(one[["se", "p"]], other[["se", "p"]])


def test_every_value_meets_the_commonest_and_missing_values_are_left_out():
    responses, _ = two_groups(1, rasch)
    school = np.resize(np.array(["s10", "s9", "s2", "s2", None, "", np.nan, "s2"], object), 800)
    table = mantel_haenszel(responses, school)
    assert table["focal"].unique().tolist() == ["s9", "s10"]
    assert set(table["reference"]) == {"s2"}
    assert (table[["n_reference", "n_focal"]] == [300, 100]).all(axis=None)


@pytest.mark.parametrize(("model", "categories"), [("rasch", 2), ("gpcm", 3)])
def test_an_abler_group_on_a_harder_paper_is_not_bias(model, categories):
    simulation = simulate(grades=2, waves=1, students=3000, growth=1, model=model, categories=categories)
    frame = simulation.frame()
    responses = Responses(
        tuple(simulation.items.values()), frame[list(simulation.items)].fillna(-1).to_numpy("int8")
    )
    anchors = mantel_haenszel(responses, frame["grade"]).dropna()
    assert anchors["category"].tolist() == ["A"] * 10
    # Half the size at which class B starts. Equating the papers by their proportions correct gives 1.
    assert abs(anchors["log_odds_ratio"].mean()) < 0.21


def test_an_item_that_one_group_never_saw_or_never_solved():
    responses, focal = two_groups(2, rasch)
    categories = responses.categories.copy()
    categories[focal, :2] = -1, 0
    table = mantel_haenszel(Responses(responses.items, categories), focal, reference=False)
    assert np.isnan(table["p"][0])
    assert -np.inf < table["delta"][1] < -10
    assert table["category"][:2].tolist() == ["", "C"]


@pytest.mark.parametrize(
    ("attribute", "reference", "message"),
    [
        ([0, 1], None, "2 values for 800 students"),
        (np.zeros(800), None, "this one has 1"),
        (np.arange(800), None, "this one has 800"),
        (np.arange(800) % 2, "girls", "reference value 'girls'"),
    ],
)
def test_unusable_attributes_are_refused(attribute, reference, message):
    with pytest.raises(InputError, match=message):
        mantel_haenszel(two_groups(3, rasch)[0], attribute, reference=reference)


def test_many_small_groups_seldom_warn_and_a_biased_item_is_named():
    """At the documented rates of 2% and 97%, each bound fails less than once in a thousand seeds."""
    sound = rates(dif_warnings, (1, 40, 4, 0.3, 0, "2pl"), 20)
    assert sound["warned"] <= 0.15
    assert sound["any in class C"] >= 0.3
    assert rates(dif_warnings, (1, 500, 2, 0, 1, "2pl"), 20)["I0 named"] >= 0.8


def test_schools_and_classes_are_not_compared_and_students_left_out_are_counted():
    responses, focal = two_groups(4, rasch)
    sex = np.resize(["F", "M"], 800)
    sex[:7] = "X"
    attributes = pd.DataFrame({"school": focal, "class": focal, "sex": sex}).astype("str")
    table, (gate,) = check_dif({"G3": responses}, {"G3": attributes}, 30)
    assert set(table["attribute"]) == {"sex"}
    assert "7 students were not compared" in gate.detail
