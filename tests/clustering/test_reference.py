"""Against the output of Shojima's own program on J35S515."""

import numpy as np
import pandas as pd
import pytest

from irt.clustering import cluster

STATISTICS = {
    "cycles": "N of EM Cycles",
    "log_likelihood": "Log-Likelihood(Analysis Model)",
    "benchmark_log_likelihood": "Log-Likelihood(Benchmark Model)",
    "null_log_likelihood": "Log-Likelihood(Null Model)",
    "chi_square": "Chi-square(Analysis Model)",
    "df": "DF(Analysis Model)",
    "null_chi_square": "Chi-square(Null Model)",
    "null_df": "DF(Null Model)",
    **{name: name.upper() for name in ("nfi", "rfi", "ifi", "tli", "cfi", "rmsea", "aic", "caic", "bic")},
}
both_methods = pytest.mark.parametrize("method", ["biclustering", "ranklustering"])


def reference(data, method, table):
    return pd.read_csv(data / "exametrika_j35s515" / f"reference_{method}_{table}.csv", index_col=0)


def clustered(data, method):
    return cluster(data / "exametrika_j35s515" / "responses.csv", method, classes=6, fields=5)


def assert_close(ours, theirs, tolerance=1e-6):
    np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), atol=tolerance, rtol=0)


@both_methods
def test_the_command_writes_the_reference_tables(data, method, vertiscale, tmp_path):
    file = data / "exametrika_j35s515" / "responses.csv"
    outcome = vertiscale(
        "cluster", file, "--out", tmp_path, "--method", method, "--classes", 6, "--fields", 5
    )
    assert outcome.status == 0
    profiles, students, items, classes = (
        pd.read_csv(tmp_path / f"{name}.csv") for name in ("profiles", "students", "items", "classes")
    )
    # Rows are compared by position, since the reference calls its 503rd student 403.
    assert students["student_id"].tolist() == list(range(1, 516))
    expected = reference(data, method, "profiles").filter(like="FRP")
    assert_close(profiles.filter(like="class_"), expected[:5])
    assert_close(classes["expected_score"], expected.iloc[5])
    assert_close(classes["students"], expected.iloc[6], 0)
    for ours, table, kind, prefix in (
        (students, "students", "class", "Membership"),
        (items, "items", "field", "Field"),
    ):
        theirs = reference(data, method, table)
        assert ours[kind].tolist() == theirs.filter(like="Estimate").iloc[:, 0].tolist()
        assert_close(ours.filter(like="membership_"), theirs.filter(regex=rf"^{prefix} \d"))


@pytest.mark.parametrize(
    ("method", "log_likelihood"), [("biclustering", -6947.080), ("ranklustering", -7273.063)]
)
def test_fit_indices(data, method, log_likelihood):
    found, theirs = clustered(data, method), reference(data, method, "test")["value"]
    assert round(found.statistics["log_likelihood"], 3) == log_likelihood
    assert found.statistics == pytest.approx(
        {k: float(theirs[name]) for k, name in STATISTICS.items()}, rel=1e-5
    )
    assert set(found.gates["verdict"]) == {"pass"}
    assert found.notes == []


def test_odds_and_field_indices(data):
    found = clustered(data, "ranklustering")
    students, profiles = (reference(data, "ranklustering", table) for table in ("students", "profiles"))
    assert_close(
        found.students[["rank_up_odds", "rank_down_odds"]], students[["Rank-Up Odds", "Rank-Down Odds"]]
    )
    ours = found.profiles[["slope_rank", "slope", "location_rank", "location"]]
    assert_close(ours, profiles[["Alpha", "A", "Beta", "B"]][:5])


def test_the_can_do_chart_follows_the_reference_profiles(data):
    chart = clustered(data, "ranklustering").can_do.pivot(index="class", columns="field", values="status")
    assert chart.loc[1].tolist() == ["partly", "not yet", "not yet", "not yet", "not yet"]
    assert chart.loc[4].tolist() == ["can do", "can do", "partly", "not yet", "not yet"]
    assert chart.loc[6].tolist() == ["can do", "can do", "can do", "can do", "partly"]
