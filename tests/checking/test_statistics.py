"""Each statistic against its definition, computed slowly in float64 on a much finer grid."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from irt.checking import FitChecks, check_fit, person_fit
from irt.checking.moments import upper_tail
from irt.errors import InputError
from irt.models.item import Item, ItemSpec
from irt.responses import MISSING, Responses
from irt.simulation import draw_items, draw_responses
from tests.checking.truth import blanked, known_fit, mixed_items, posteriors

MEAN, SD = 2.0, 1.3
# float32 sums over a few hundred students.
ROUNDING = 1e-3


@pytest.fixture(scope="module")
def ragged():
    rng = np.random.default_rng(1)
    items = mixed_items(rng, 2, MEAN)
    responses = draw_responses(rng, items, rng.normal(MEAN, SD, 600))
    responses = blanked(responses, rng.random(responses.categories.shape) < 0.2)
    fit = known_fit(items, G=(MEAN, SD))
    return responses, items, fit, check_fit({"G": responses}, fit)


def test_infit_outfit_and_rmsd_follow_their_definitions(ragged):
    responses, items, _, checks = ragged
    theta, weights = posteriors(responses, items, MEAN, SD)
    for item, answers, row in zip(items, responses.categories.T, checks.items.itertuples(), strict=True):
        takers, category = answers != MISSING, np.arange(item.categories)
        _, without = posteriors(responses, [other for other in items if other is not item], MEAN, SD)
        chances = without[takers] @ item.probabilities(theta).T
        residual = answers[takers] - chances @ category
        variance = chances @ category**2 - (chances @ category) ** 2
        n = weights[takers].sum(axis=0)
        gap = answers[takers] @ weights[takers] / n - item.expected_category(theta)
        assert (row.item_id, row.n) == (item.item_id, takers.sum())
        assert row.infit == pytest.approx((residual**2).sum() / variance.sum(), rel=ROUNDING)
        assert row.outfit == pytest.approx((residual**2 / variance).mean(), rel=ROUNDING)
        assert row.mean_deviation == pytest.approx(n @ gap / n.sum() / category[-1], abs=1e-5)
        assert row.rmsd == pytest.approx(np.sqrt(n @ gap**2 / n.sum()) / category[-1], rel=ROUNDING)


def test_reliability_and_information_follow_their_definitions(ragged):
    responses, items, _, checks = ragged
    theta, weights = posteriors(responses, items, MEAN, SD)
    eap = weights @ theta
    error = (weights @ theta**2 - eap**2).mean()
    assert checks.groups["reliability"][0] == pytest.approx(eap.var() / (eap.var() + error), rel=ROUNDING)
    assert checks.groups["mean_se"][0] == pytest.approx(np.sqrt(error), rel=ROUNDING)

    two = [Item(name, slope=2, intercepts=(0,)) for name in "AB"]
    half = Responses((ItemSpec("A"), ItemSpec("B")), np.array([[0, 1], [1, MISSING]], np.int8))
    centre = check_fit({"G": half}, known_fit(two, G=(0, 1))).information.iloc[40]
    # Each item gives a^2 / 4 = 1 there, and half the students answered the second.
    assert centre[["theta", "information", "se"]].tolist() == pytest.approx([0, 1.5, 1.5**-0.5])


def test_curves_hold_every_answer_in_groups_too_large_to_identify_anyone(ragged):
    _, items, _, checks = ragged
    curves = checks.curves.assign(right=checks.curves["n"] * checks.curves["observed"])
    totals = curves.groupby("item_id", sort=False)[["n", "right"]].sum()
    assert totals["n"].tolist() == checks.items["n"].tolist()
    np.testing.assert_allclose(totals["right"] / totals["n"], checks.items["proportion"])
    assert curves["n"].min() >= 10
    for item in items:
        points = curves[curves["item_id"] == item.item_id]
        curve = item.expected_category(points["theta"]) / (item.categories - 1)
        # Averaging over what is unknown of ability, on ten answers, flattens the curve by this little.
        np.testing.assert_allclose(points["expected"], curve, atol=0.06)


def test_lz_is_snijders_statistic():
    rng = np.random.default_rng(2)
    items = draw_items(rng, [f"I{k}" for k in range(25)])
    responses = draw_responses(rng, items, rng.normal(size=50))
    theta, weights = posteriors(responses, items)
    a, z = np.array([item.slope for item in items]), np.array([item.intercepts[0] for item in items])
    logit = np.outer(weights @ theta, a) + z
    p = 1 / (1 + np.exp(-logit))
    weight = logit - ((p * (1 - p) * logit) @ a / ((p * (1 - p)) @ a**2))[:, None] * a
    lz = ((responses.categories - p) * weight).sum(axis=1) / np.sqrt((weight**2 * p * (1 - p)).sum(axis=1))
    table = person_fit({"G": responses}, known_fit(items, G=(0, 1)))
    assert table["position"].tolist() == list(range(50))
    # Ability is put at the nearest node, up to half a posterior SD from the EAP.
    np.testing.assert_allclose(table["lz"], lz, atol=0.15)


@pytest.mark.parametrize("shape", [2, 10, 1000])
def test_the_skewed_tail_is_that_of_a_gamma_variable(shape):
    p = np.array([0.2, 0.01, 1e-4])
    total = stats.gamma.isf(p, shape) - shape
    # The approximation errs on the safe side, by a third at a skewness of 1.4 and p = 0.0001,
    # where a normal tail gives less than 1e-11.
    ratio = upper_tail(total, shape, 2 * shape) / p
    assert ((ratio > 0.98) & (ratio < 1.4)).all()


@pytest.mark.parametrize("students", [(3000, 0), (0, 400), (700, 300)], ids=["exact", "simulated", "both"])
def test_the_raw_score_band_is_that_of_simulated_exams(students):
    rng = np.random.default_rng(3)
    items = mixed_items(rng, 1, MEAN)
    blank = np.vstack([np.zeros((students[0], 6), bool), rng.random((students[1], 6)) < [0, *[0.3] * 5]])
    exams = [blanked(draw_responses(rng, items, rng.normal(MEAN, SD, len(blank))), blank) for _ in range(300)]
    counts = np.array([np.bincount(exam.categories.clip(0).sum(axis=1), minlength=10) for exam in exams])
    table = check_fit({"G": exams[0]}, known_fit(items, G=(MEAN, SD))).raw_scores
    assert table["observed"].tolist() == counts[0].tolist()
    # From 200 and 300 replicates, means differ with an SE of 0.09 SD, and 2.5% quantiles of 0.25 SD.
    assert (abs(table["expected"] - counts.mean(axis=0)) < 0.4 * counts.std(axis=0)).all()
    assert (abs(table["high"] - np.quantile(counts, 0.975, axis=0)) < counts.std(axis=0)).all()


def test_the_files_order_empty_rows_and_other_columns_change_nothing(ragged):
    responses, _, fit, checks = ragged
    categories = np.pad(responses.categories, ((0, 7), (0, 0)), constant_values=MISSING)
    categories = np.pad(np.random.default_rng(4).permutation(categories), ((0, 0), (0, 1)))
    untidy = Responses((*responses.items, ItemSpec("trial"))[::-1], categories[:, ::-1])
    assert (
        check_fit({"G": untidy, "absent": responses.of_students(slice(0))}, fit).to_json() == checks.to_json()
    )


def test_checks_survive_storage_with_labels_that_look_like_numbers(ragged):
    responses, items, _, _ = ragged
    names = {items[0].item_id: "007", items[1].item_id: "NA"}
    checks = check_fit({"03": responses}, known_fit(items, **{"03": (MEAN, SD)}), item_names=names)
    stored = FitChecks.from_json(checks.to_json())
    assert stored.gates == checks.gates
    assert stored.items["item_id"].tolist() == ["007", "NA", *responses.item_ids[2:]]
    for name, table in checks.tables().items():
        pd.testing.assert_frame_equal(stored.tables()[name], table)


def test_the_parts_of_a_question_are_one_finding_over_all_groups():
    rng = np.random.default_rng(5)
    items = draw_items(rng, [f"Q{number}" for number in range(1, 13)])
    groups = {label: draw_responses(rng, items, rng.normal(size=500)) for label in ("G3", "G4")}
    for responses in groups.values():
        responses.categories[:, [8, 9, 1]] = responses.categories[:, [7, 7, 0]]
    detail = check_fit(groups, known_fit(items, G3=(0, 1), G4=(0, 1))).gates[1].detail
    assert sorted(re.findall(r"(Q[Q\d, ]+) \([\d.]+ in G[34]\)", detail)) == ["Q1, Q2", "Q8, Q9, Q10"]


def test_responses_that_are_not_the_fits_are_refused(ragged):
    responses, items, fit, _ = ragged
    with pytest.raises(InputError, match="no group H"):
        check_fit({"H": responses}, fit)
    with pytest.raises(InputError, match="Nobody"):
        check_fit({"G": responses}, known_fit([replace(items[0], item_id="other")], G=(0, 1)))
    with pytest.raises(InputError, match="2 scores in the fit and 3"):
        check_fit({"G": responses}, known_fit([replace(items[0], item_id="gpcm-0")], G=(0, 1)))


@pytest.mark.filterwarnings("error")
@settings(max_examples=20)
@given(
    students=st.sampled_from([1, 2, 40]),
    items=st.integers(1, 6),
    slope=st.sampled_from([1e-3, 1, 60]),
    intercept=st.sampled_from([-80, 0, 80]),
    seed=st.integers(0, 9),
)
def test_tiny_and_absurd_tests_give_finite_gates(students, items, slope, intercept, seed):
    rng = np.random.default_rng(seed)
    bank = [Item("odd", slope=slope, intercepts=(intercept,)), *mixed_items(rng)][:items]
    specs = draw_responses(rng, bank, np.zeros(1)).items
    responses = Responses(specs, rng.integers(0, 2, (students, items), np.int8))
    checks = FitChecks.from_json(check_fit({"G": responses}, known_fit(bank, G=(0, 1))).to_json())
    assert all(np.isfinite(gate.value) and gate.verdict != "block" for gate in checks.gates)
    assert np.isfinite(checks.items[["rmsd", "infit", "outfit"]]).all(axis=None)
    assert checks.raw_scores["observed"].sum() == students
