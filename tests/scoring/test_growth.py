import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_checks import DataLimits, check_identity
from irt import InputError
from irt.gates import blocking
from irt.inference.result import Population
from irt.labels import natural_sorted
from irt.linking import LinkingError, LinkRecord
from irt.scoring import (
    Scale,
    groups_table,
    growth_table,
    matched_growth_table,
    scaled_scores,
    trend_table,
)

SCALE = Scale().pinned()
WAVES, GRADES = ["w2", "w9", "w10"], ["G9", "G10", "G11"]
ORDER = {"waves": WAVES, "grades": GRADES}
# Freeing any of four anchors would move wave w9's grade G10 by 0.05: a linking error of 0.1.
SHAKY = LinkingError(
    [
        LinkRecord(wave="w2", grades=["G9"], reference="G9", moves={}, pulls={}, sources={}),
        LinkRecord(
            wave="w9",
            grades=["G10"],
            reference=None,
            moves={f"A{k}": [(0.05 * (-1) ** k, 0)] for k in range(4)},
            pulls={},
            sources={},
        ),
    ]
)


def scores_of(rows, se=0.3):
    return scaled_scores(
        pd.DataFrame(rows, columns=["student_id", "wave", "grade", "theta"]).assign(theta_se=se), SCALE
    )


HISTORIES = [
    ("steady", "w2", "G9", 0.0),
    ("steady", "w9", "G10", 1.0),
    ("steady", "w10", "G11", 1.2),
    ("repeater", "w2", "G9", 0.0),
    ("repeater", "w9", "G9", -0.85),
    ("newcomer", "w10", "G11", 0.4),
    ("away", "w2", "G9", 0.0),
    ("away", "w10", "G11", 0.85),
    ("absent", "w2", "G9", 0.1),
    ("absent", "w9", "G10", np.nan),
    ("absent", "w10", "G11", 0.2),
    ("borderline", "w2", "G9", 0.0),
    ("borderline", "w9", "G10", 0.85),
]


@given(st.permutations(HISTORIES))
def test_growth_follows_repeaters_newcomers_and_skipped_years_in_any_row_order(rows):
    table = growth_table(scores_of(rows), SHAKY, SCALE, waves=WAVES)
    assert table[
        ["student_id", "from_wave", "to_wave", "to_grade", "gain", "verdict"]
    ].to_numpy().tolist() == [
        ["absent", "w2", "w10", "G11", 10, "no clear change"],
        ["away", "w2", "w10", "G11", 85, "higher"],
        ["borderline", "w2", "w9", "G10", 85, "no clear change"],
        ["repeater", "w2", "w9", "G9", -85, "lower"],
        ["steady", "w2", "w9", "G10", 100, "higher"],
        ["steady", "w9", "w10", "G11", 20, "no clear change"],
    ]
    assert list(table.link_se) == pytest.approx([0, 0, 10, 0, 10, 10])
    assert list(table.gain_se**2) == pytest.approx(30**2 + 30**2 + table.link_se**2)


@pytest.mark.parametrize("rows", [[], HISTORIES[:1]])
def test_without_matched_students_the_tables_are_empty(rows):
    scores = scores_of(rows)
    assert "verdict" in growth_table(scores, SHAKY, SCALE, waves=WAVES)
    assert matched_growth_table(scores, SHAKY, SCALE, **ORDER).empty
    assert check_identity(scores, "w2", DataLimits(), **ORDER) == []


def test_ambiguous_histories_are_refused():
    with pytest.raises(InputError, match="two scores in wave w2"):
        growth_table(scores_of([("a", "w2", "G9", 0), ("a", "w2", "G10", 1)]), SHAKY, SCALE, waves=WAVES)
    with pytest.raises(InputError, match="leaves out w3"):
        growth_table(scores_of([("a", "w3", "G9", 0)]), SHAKY, SCALE, waves=WAVES)


def cohort(rng, n, correlation, grades=("G9", "G10"), se=0.35, name="s"):
    """Scores in two waves, of abilities that correlate so and grow by 0.5."""
    before, fresh = rng.standard_normal((2, n))
    theta = np.r_[before, 0.5 + correlation * before + np.sqrt(1 - correlation**2) * fresh]
    ids = [f"{name}{k}" for k in range(n)] * 2
    columns = ids, np.repeat(WAVES[:2], n), np.repeat(grades, n), theta + se * rng.standard_normal(2 * n)
    return scores_of(list(zip(*columns, strict=True)), se)


def test_matched_growth_is_a_paired_comparison_plus_linking_error():
    scores = cohort(np.random.default_rng(0), 200, 0.85)
    gains = 100 * scores.pivot(index="student_id", columns="wave", values="theta").eval("w9 - w2")
    (row,) = matched_growth_table(scores, SHAKY, SCALE, **ORDER).itertuples()
    assert (row.n, row.gain, row.gain_se) == pytest.approx((200, gains.mean(), np.hypot(gains.sem(), 10)))
    assert (row.from_grade, row.to_grade, row.verdict) == ("G9", "G10", "higher")


@pytest.mark.parametrize("grades", [["G9", "G10"], ["中1", "中2"]])
def test_group_tables_follow_the_order_of_labels(grades):
    populations = {
        (wave, grade): Population(100, 0, 1, 0.1, 0.1) for wave in sorted(WAVES) for grade in grades[::-1]
    }
    order = {"waves": natural_sorted(sorted(WAVES)), "grades": natural_sorted(grades[::-1])}
    groups = groups_table(populations, LinkingError([]), SCALE, **order)
    assert (list(groups.wave[::2]), list(groups.grade[:2])) == (WAVES, grades)
    trend = trend_table(populations, LinkingError([]), SCALE, **order)
    assert list(trend.grade[::3]) == grades
    assert list(trend.from_wave[:3] + trend.to_wave[:3]) == ["w2w9", "w2w10", "w9w10"]


def test_a_trend_counts_who_sat_the_test_and_the_link_once_each():
    populations = {
        ("w2", "G9"): Population(400, 0, 2, 0, 0),
        ("w2", "G10"): Population(400, 1, 2, 0.15, 0.1),
        ("w9", "G10"): Population(100, 2, 1, 0.12, 0.1),
    }
    scale = Scale().pinned(unit=2)
    (row,) = trend_table(populations, SHAKY, scale, **ORDER).itertuples()
    # Three equal variances of 0.01, one of them with 3 degrees of freedom: Satterthwaite gives 27.
    assert (row.change, row.link_se, row.change_se, row.df) == pytest.approx((50, 5, 5 * np.sqrt(3), 27))
    assert (row.high - row.change) / row.change_se == pytest.approx(2.0518, abs=1e-4)
    groups = groups_table(populations, SHAKY, scale, **ORDER)
    assert list(groups.scaled_mean) == [500, 550, 600]
    assert list(groups.total_se) == pytest.approx([0, 0.15, np.sqrt(0.03)])
    assert groups.df.iloc[-1] == pytest.approx(27)


def blocks(scores, **order):
    return blocking(check_identity(scores, "w9", DataLimits(), **(ORDER | order)))


def test_seat_numbers_within_a_grade_show_no_correlation():
    rng = np.random.default_rng(0)
    scores = pd.concat([cohort(rng, 500, 0.85), cohort(rng, 150, 0, ("G11", "G11"), name="seat")])
    (gate,) = blocks(scores)
    assert gate.name == "year_to_year_correlation"
    assert gate.scope == ("w9", "G11", "", "", "grade G11 of wave w2")
    assert "grade G11 of wave w2" in gate.detail and "growth: false" in gate.detail


def test_seat_numbers_in_one_small_class_at_least_warn():
    rng = np.random.default_rng(0)
    cohorts = (cohort(rng, 30, 0, ("G9", "G9")) for _ in range(50))
    verdicts = [check_identity(scores, "w9", DataLimits(), **ORDER)[-1].verdict for scores in cohorts]
    # By chance 8% of such classes correlate as real students might, and about half are beyond doubt.
    assert verdicts.count("pass") <= 10 and min(verdicts.count("warn"), verdicts.count("block")) >= 10


def test_seat_numbers_across_the_school_move_down_a_grade():
    rng = np.random.default_rng(0)
    rows = [
        (str(seat), wave, GRADES[k % 3], 0.0)
        for wave in WAVES[:2]
        for k, seat in enumerate(rng.permutation(60))
    ]
    assert [gate.name for gate in blocks(scores_of(rows))] == ["grade_changes"]


def test_grades_whose_names_do_not_sort_are_met_with_the_setting_for_their_order():
    scores = cohort(np.random.default_rng(0), 100, 0.85, ("小6", "中1"))
    (gate,) = blocks(scores, grades=natural_sorted(["小6", "中1"]))
    assert "`grades:`" in gate.detail
    assert not blocks(scores, grades=["小6", "中1"])


@pytest.mark.parametrize(("n", "se"), [(25, 0.35), (100, 0.35), (100, 1.0)])
def test_true_students_pass_in_small_groups_and_on_short_tests(n, se):
    # The false-alarm rate is far below 0.1% at this correlation, so 50 cohorts fail under 1 time in 20.
    rng = np.random.default_rng(n)
    assert not any(blocks(cohort(rng, n, 0.8, se=se)) for _ in range(50))


def test_real_pupils_three_years_apart_pass(data):
    answers = pd.read_csv(data / "learning_to_learn_grades6and9" / "responses.csv")
    right = answers.filter(like="Item").mean(axis=1)
    rows = zip(
        answers.person, answers.grade.map({6: "w2", 9: "w9"}), answers.grade.astype(str), right, strict=True
    )
    gates = check_identity(scores_of(list(rows), se=0.07), "w9", DataLimits(), waves=WAVES, grades=["6", "9"])
    assert [gate.verdict for gate in gates] == ["pass", "pass"]
