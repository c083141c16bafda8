"""The errors of means, against textbook formulas and loops over schools."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from irt.scoring.means import Cells


def students_of(seed, schools, size=12, waves=("1",)):
    rng = np.random.default_rng(seed)
    school = np.tile(np.repeat(np.arange(schools), size), len(waves))
    return pd.DataFrame(
        {
            "wave": np.repeat(waves, schools * size),
            "grade": "G",
            "school": school.astype(str),
            "sex": rng.choice(["f", "m"], len(school)),
            "score": rng.normal(size=schools)[school] + rng.normal(size=len(school)),
        }
    )


def means_of(students, *by):
    return Cells(students, by).means(students["score"])


FIRST, SECOND = np.array([0]), np.array([1])


@pytest.mark.parametrize("schools", [1, 3, 9])
def test_a_few_schools_are_no_sample_so_their_students_count(schools):
    students = students_of(0, schools, waves=("1", "2"))
    means, (first, second) = means_of(students), (own for _, own in students.groupby("wave")["score"])
    assert means.variance.se == pytest.approx([first.sem(), second.sem()])
    assert means.sd == pytest.approx([first.std(), second.std()])
    welch, change = stats.ttest_ind(second, first, equal_var=False), means.between(FIRST, SECOND)
    assert (np.diff(means.mean) / change.se, change.df) == pytest.approx((welch.statistic, welch.df))


def test_equal_schools_give_the_t_test_of_their_means_paired_where_they_sat_both_waves():
    students = students_of(1, 20, waves=("1", "2"))
    by_school = students.groupby(["school", "wave"])["score"].mean().unstack()
    means = means_of(students)
    assert (means.variance.se, means.variance.df) == (pytest.approx(by_school.sem()), pytest.approx([19, 19]))
    assert means.between(FIRST, SECOND).se == pytest.approx((by_school["2"] - by_school["1"]).sem())
    others = means_of(students.assign(school=students["school"] + students["wave"]))
    assert others.between(FIRST, SECOND).se == pytest.approx(np.hypot(*by_school.sem()))


def test_a_few_schools_that_are_replaced_by_others_are_a_sample():
    students = students_of(2, 4, waves=("1", "2"))
    by_school = students.groupby(["school", "wave"])["score"].mean().unstack()
    others = means_of(students.assign(school=students["school"] + students["wave"]))
    assert others.between(FIRST, SECOND).se == pytest.approx(np.hypot(*by_school.sem()))


def test_naming_a_few_schools_only_from_the_second_wave_changes_no_error():
    students = students_of(3, 3, waves=("1", "2"))
    named_late = students.assign(school=students["school"].where(students["wave"] == "2", ""))
    assert means_of(named_late).between(FIRST, SECOND).se == pytest.approx(
        means_of(students).between(FIRST, SECOND).se
    )


def test_the_distance_from_everyone_is_a_share_of_the_gap_to_the_rest():
    students = students_of(4, 3)
    means = means_of(students, "sex")
    (difference, variance), rest = means.from_everyone(), means.n[::-1] / len(students)
    assert difference == pytest.approx(means.mean - students["score"].mean())
    assert variance.se == pytest.approx(rest * means.between(FIRST, SECOND).se)
    sampled = means_of(students_of(4, 30), "sex")
    rest = sampled.n[::-1] / sampled.n.sum()
    assert sampled.from_everyone()[1].se == pytest.approx(rest * sampled.between(FIRST, SECOND).se)
    assert np.isnan(means_of(students).from_everyone()[0]).all()


@given(st.integers(0, 99), st.integers(1, 14), st.integers(1, 4), st.floats(0.01, 1000))
def test_neither_the_order_of_rows_nor_the_unit_of_weights_matters(seed, schools, size, unit):
    rng = np.random.default_rng(seed)
    students = students_of(seed, schools, size).assign(weight=rng.uniform(0.5, 3, schools * size))
    students.loc[rng.random(len(students)) < 0.2, "school"] = ""
    students.loc[rng.random(len(students)) < 0.2, "score"] = np.nan

    def figures(own):
        means = means_of(own, "sex")
        table = means.cells.labels.assign(
            mean=means.mean, se=means.variance.se, far=means.from_everyone()[1].se
        )
        return table.set_index("sex").sort_index()

    shuffled = students.sample(frac=1, random_state=seed).assign(weight=lambda own: unit * own["weight"])
    pd.testing.assert_frame_equal(figures(students), figures(shuffled), atol=1e-7)
    for sex, own in students.dropna().groupby("sex"):
        assert figures(students)["mean"][sex] == pytest.approx(
            np.average(own["score"], weights=own["weight"])
        )
