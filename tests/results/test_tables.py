"""The tables on awkward rolls: lone students, unknown schools, absentees and weights of 0."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.results_studies import NO_LINK, SCALE, WAVES, divided, results_of
from irt.linking import LinkingError, LinkRecord
from irt.results.classification import classification_table
from irt.results.summaries import gaps_table, levels_table, results_table
from irt.scoring import scaled_scores
from irt.scoring.progress import percentiles


def roll(seed, size, schools, weights=(1.0,)):
    rng = np.random.default_rng(seed)
    students = pd.DataFrame(
        {
            "student_id": np.tile(np.arange(size), 2).astype(str),
            "wave": np.repeat(WAVES, size),
            "grade": "G3",
            "school": rng.choice(["", *map(str, range(schools))], 2 * size),
            "class": rng.choice(["", "a", "b"], 2 * size),
            "sex": rng.choice(["", "f", "m"], 2 * size),
            "weight": rng.choice(weights, 2 * size),
            "theta": np.where(rng.random(2 * size) < 0.1, np.nan, rng.normal(size=2 * size)),
            "theta_se": 0.3,
        }
    )
    return scaled_scores(students, SCALE).assign(
        posterior_mean=0.9 * students["theta"], posterior_variance=0.1
    )


@settings(max_examples=12)
@given(st.integers(0, 99), st.sampled_from([1, 2, 7, 90]), st.sampled_from([0, 1, 12]), st.booleans())
@pytest.mark.filterwarnings("error")
def test_counts_and_shares_add_up_and_no_figure_is_infinite(seed, size, schools, zeros):
    students = roll(seed, size, schools, (0.0, 2.0) if zeros else (1.0, 3.0))
    results, breakdowns = results_of(students)[0], divided(students)
    levels, scored = levels_table(breakdowns, NO_LINK, SCALE), students.dropna(subset="theta")
    for by in ("school", "class", "sex"):
        assert results.loc[results["by"] == by, "n"].sum() == (scored[by] != "").sum()
    assert not results.duplicated(["wave", "by", "school", "value"]).any()
    shares = levels.dropna(subset="share").groupby(["wave", "by", "school", "value"])["share"].sum()
    assert shares.to_numpy() == pytest.approx(1)
    assert not levels.eval("low > at_or_above + 1e-9 or high < at_or_above - 1e-9").any()
    assert results.query("n < 5").filter(regex="verdict").isna().all(axis=None)
    for table in (results, levels, gaps_table(breakdowns), classification_table(students, SCALE, WAVES)):
        assert not np.isinf(table.select_dtypes(float)).any(axis=None)


def test_linking_error_widens_changes_and_nothing_else():
    # Leaving out any of four anchors moves the second wave by 0.05, so the linking error is 10 points.
    moves = {f"A{k}": [(0.05 * (-1) ** k, 0)] for k in range(4)}
    record = LinkRecord(wave="2025", grades=["G3"], reference=None, moves=moves, sensitivities={}, sources={})
    students, none = roll(0, 2000, 3), pd.DataFrame(columns=["gain", "percentile", "beyond_intake"])
    errors, breakdowns = (NO_LINK, LinkingError([record])), divided(students)
    firm, shaky = (results_table(breakdowns, none, own, SCALE).query("wave == '2025'") for own in errors)
    assert (shaky["change_se"] ** 2 - firm["change_se"] ** 2).to_numpy() == pytest.approx(100)
    assert shaky[["mean_se", "difference_se"]].equals(firm[["mean_se", "difference_se"]])
    firm, shaky = (levels_table(breakdowns, own, SCALE).query("wave == '2025'").iloc[1] for own in errors)
    crossing = students.query("wave == '2025'")["scaled_score"].dropna().between(400, 499).mean() / 10
    assert np.sqrt(shaky["change_se"] ** 2 - firm["change_se"] ** 2) == pytest.approx(crossing, rel=0.15)


def test_percentiles_rise_with_the_later_score_and_are_equal_for_equal_histories():
    rng = np.random.default_rng(0)
    before = np.round(rng.normal(size=3000), 1)
    after = np.round(before**2 + np.exp(before / 2) * rng.normal(size=3000), 1)
    table = pd.DataFrame({"before": before, "after": after, "rank": percentiles(before, after)})
    assert (table.groupby(["before", "after"])["rank"].nunique() == 1).all()
    assert table.sort_values("after").groupby("before")["rank"].is_monotonic_increasing.all()
    assert np.isnan(percentiles(before[:29], after[:29])).all()
