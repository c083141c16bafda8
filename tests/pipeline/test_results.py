"""Schools' results in a release, and groups that describe all their published students."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

from irt.results.tables import TABLES
from irt.simulation import simulate
from tests.pipeline.school import School, answers, one_grade, renamed

CUTS = {"G3": [450, 560], "G4": [500, 610]}
LEVELS = ["low", "middle", "high"]
TEXT = dict.fromkeys(["wave", "grade", "value", "school", "class"], str)


@cache
def simulation():
    shape = {"grades": 2, "waves": 2, "students": 250, "items": 20, "anchors": 10, "seed": 4}
    return simulate(**shape, schools=5, classes=2, sex_gap=0.3, domains=2)


def frame(wave):
    rows = simulation().frame(wave)
    weights = np.random.default_rng(0).integers(1, 4, len(rows))
    return rows.assign(name="Zyx " + rows["student_id"], weight=weights, status="pupil")


def table(school, name):
    return pd.read_csv(school.release() / f"{name}.csv", dtype=TEXT)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    rules = {
        "attributes": ["sex", "status"],
        "scale": {"levels": LEVELS, "cuts": CUTS},
        "plausible_values": 3,
    }
    items = simulation().item_table[["item_id", "domain"]]
    school = School.start(tmp_path_factory.mktemp("results") / "school", items, model="2pl", **rules)
    for wave in ("2024", "2025"):
        school.drop(frame(wave), wave)
    school.do("run")
    return school


@pytest.fixture
def network(published, tmp_path, forbid):
    forbid("irt.linking.wave.calibrate")
    return published.copy(tmp_path / "school")


def test_every_mean_count_and_share_can_be_recomputed_from_the_scores(published):
    scores, results, levels = (table(published, name) for name in ("scores", "results", "levels"))
    assert list(scores)[-5:] == ["school", "class", "sex", "status_attribute", "weight"]
    assert len(results) == 4 * (1 + 5 + 10 + 2 + 1)
    for row in results.itertuples():
        own = scores.assign(all="all").query("wave == @row.wave and grade == @row.grade")
        own = own[(own[row.by] == row.value) & (pd.isna(row.school) | (own["school"] == row.school))]
        assert (row.n, row.mean) == (
            len(own),
            pytest.approx(np.average(own["scaled_score"], weights=own["weight"])),
        )
        shares = levels.merge(results.loc[[row.Index], "wave":"school"]).set_index("level")["share"]
        for level in LEVELS:
            assert shares[level] == pytest.approx(np.average(own["level"] == level, weights=own["weight"]))


def test_changes_gaps_and_growth_agree_with_the_other_tables(published):
    results, trend = table(published, "results"), table(published, "trend")
    everyone = results.query("by == 'all' and wave == '2025'")
    # A latent mean and a mean of scores differ by a point or two, and so their changes do.
    assert everyone["change"].to_numpy() == pytest.approx(trend["change"], abs=4)
    assert everyone["change_se"].to_numpy() == pytest.approx(trend["change_se"], rel=0.2)
    means = results.query("by == 'sex'").set_index(["wave", "grade", "value"])["mean"]
    for gap in table(published, "gaps").itertuples():
        assert gap.gap == pytest.approx(
            means[gap.wave, gap.grade, gap.value] - means[gap.wave, gap.grade, gap.reference]
        )
    grown = results.dropna(subset="growth")
    assert set(zip(grown["wave"], grown["grade"], strict=True)) == {("2025", "G4")}
    assert grown.groupby("by")["n_matched"].sum().to_dict() == dict.fromkeys(["class", "school", "sex"], 250)
    assert everyone["gain"].iloc[-1] == pytest.approx(table(published, "matched_growth")["gain"][0], abs=0.1)
    assert table(published, "growth")["percentile"].mean() == pytest.approx(50, abs=0.5)
    assert len(table(published, "domains")) == 2 * len(results)


def test_plausible_values_are_drawn_for_everyone_about_the_groups_mean(published):
    values = table(published, "plausible_values").merge(
        table(published, "scores")[["student_id", "wave", "weight"]]
    )
    assert len(values) == 3 * 1000
    for group in table(published, "groups").itertuples():
        own = values.query("wave == @group.wave and grade == @group.grade")
        mean = np.average(own["scaled"], weights=own["weight"])
        assert mean == pytest.approx(group.scaled_mean, abs=3 * group.scaled_total_se)


def test_no_name_is_in_a_release(published):
    for path in published.release().iterdir():
        assert b"Zyx" not in path.read_bytes(), path.name
    assert "name" not in pd.read_parquet(published.release() / "scores.parquet")


def test_renaming_levels_and_domains_makes_a_release_without_a_fit(network):
    before = table(network, "scores")
    network.set_rules(scale={"levels": ["C", "B", "A"], "cuts": CUTS}, attributes=["sex"])
    network.set_items(simulation().item_table[["item_id", "domain"]].replace({"D1": "Number"}))
    network.do("run")
    expected = before.drop(columns="status_attribute").replace(
        {"level": dict(zip(LEVELS, "CBA", strict=True))}
    )
    pd.testing.assert_frame_equal(table(network, "scores"), expected)
    assert set(table(network, "raw_to_scale")["level"]) == {*"ABC"}
    assert set(table(network, "domains")["domain"]) == {"Number", "D2"}
    assert f"the level is {expected['level'][0]}." in network.do("explain", before["student_id"][0])
    network.run(renamed(frame("2025").head(1).drop(columns="status")), "late.csv")
    assert table(network, "differences")["change"].tolist() == ["added"]


def test_new_cuts_start_from_their_wave_and_change_no_published_level_by_themselves(network):
    before, higher = table(network, "scores"), {"G4": [550, 610]}
    network.set_rules(scale={"levels": LEVELS, "cuts": CUTS | higher})
    assert "cuts_from" in network.do("run", expect=2)
    network.set_rules(scale={"levels": LEVELS, "cuts": CUTS, "cuts_from": {"2025b": higher}})
    assert "Nothing new" in network.do("run")
    edition = network.programme.store.releases.live_edition("main")
    # The start need not be a wave that was sat.
    network.set_rules(scale={"levels": LEVELS, "cuts": CUTS, "cuts_from": {"2024b": higher}})
    summary = network.programme.summary(edition)
    moved = before.eval("wave == '2025' and grade == 'G4' and 500 <= scaled_score < 550")
    assert summary.scores["level"].tolist() == before["level"].mask(moved, "low").tolist()
    changes = TABLES["levels"].of(summary).query("by == 'all' and wave == '2025' and level != 'low'")
    assert changes["change"].isna().tolist() == [False, False, True, False]


def test_late_students_move_the_mean_and_trend_but_no_score_and_no_item(older_school):
    school, rows = older_school, one_grade().frame("2025")
    before = {name: school.table(name) for name in ("scores", "items", "groups", "trend")}
    # They are the weaker half once more, so the group's mean must fall as the mean of the scores does.
    weaker = before["scores"].query("wave == '2025'").nsmallest(125, "theta")
    school.run(renamed(rows[rows["student_id"].isin(weaker["student_id"])]), "late.csv")
    scores, trend = school.table("scores"), school.table("trend").iloc[0]
    assert len(scores.merge(before["scores"])) == 500
    pd.testing.assert_frame_equal(school.table("items"), before["items"])
    pd.testing.assert_series_equal(school.table("groups").iloc[0], before["groups"].iloc[0])
    fall = np.subtract(
        *(own.query("wave == '2025'")["scaled_score"].mean() for own in (scores, before["scores"]))
    )
    assert fall < -20
    assert (trend["n_to"], trend["change"] - before["trend"]["change"][0]) == (
        375,
        pytest.approx(fall, abs=3),
    )
    assert (
        f"{trend['change'] / 100:+.2f} SD" in school.table("gates").query("gate == 'trend'")["detail"].item()
    )
    assert school.status()["groups"][1]["n"] == 375


def test_the_trend_follows_the_scores_when_students_run_out_of_time_and_says_how_much(school):
    rows = one_grade().frame("2025")
    rows.loc[rows.index % 3 == 0, answers(rows)[-5:]] = 8
    school.set_rules(codes={"not_reached": [8]})
    school.run(rows, "2025.csv")
    trend, means = (
        school.table("trend").iloc[0],
        school.table("scores").groupby("wave")["scaled_score"].mean(),
    )
    assert trend["change"] == pytest.approx(means["2025"] - means["2024"], abs=3)
    fitted = school.programme.store.releases.live_edition("main").populations["2025", "G3"]
    assert trend["not_reached"] < -5
    assert trend["change"] - trend["not_reached"] == pytest.approx(100 * fitted.mean, abs=1)


def test_schools_get_their_own_students_and_stale_levels_are_pointed_out(network):
    network.set_rules(scale={"levels": ["C", "B", "A"], "cuts": CUTS}, report={"title": "Oak Trust"})
    assert "levels of release 2, which differ" in network.do("reports")
    folder, scores = network.folder / "reports/main/2/2025", table(network, "scores").query("wave == '2025'")
    for school, own in scores.groupby("school"):
        sheets = pd.read_excel(folder / f"schools/{school}/{school}.xlsx", None, header=2, engine="openpyxl")
        listed = pd.concat(list(sheets.values())[1:-1]).sort_values("Student id")
        expected = own.assign(name="Zyx " + own["student_id"]).sort_values("student_id")
        assert (
            listed[["Name", "Score", "Level"]].to_numpy().tolist()
            == expected[["name", "scaled_score", "level"]].to_numpy().tolist()
        )
    assert "Oak Trust" in (folder / "overview.html").read_text()

    school, grade, name = own.iloc[0][["school", "grade", "class"]]
    said = network.do("cards", "--school", school, "--grade", grade, "--class", name)
    (page,) = (network.folder / "cards").rglob("*.html")
    assert "which differ" in said and "Your topics" in page.read_text()
    assert page.read_text().count("Zyx ") == ((own["grade"] == grade) & (own["class"] == name)).sum()


def test_a_programme_with_no_schools_levels_or_domains_has_reports_too(older_school, tmp_path):
    for wave in ("2024", "2025"):
        older_school.do("reports", "--wave", wave, "--out", tmp_path / wave)
        listed = pd.read_excel(tmp_path / wave / "students.xlsx", "G3", header=2, engine="openpyxl")
        published = older_school.table("scores").query("wave == @wave")["scaled_score"]
        assert listed["Score"].tolist() == published.tolist()
        assert (
            f"Average scores: G3 ({published.mean():.0f})" in (tmp_path / wave / "overview.html").read_text()
        )


def test_the_report_names_the_programme_and_the_day_and_has_every_items_statistics(published):
    html = (published.release() / "report.html").read_text()
    assert re.search(r"<h1>school: release 2 <time>\d{4}-\d\d-\d\d</time>", html) and "Consistency" in html
    statistics = table(published, "item_statistics").groupby(["wave", "grade", "item_id"])
    assert statistics["share"].sum().to_numpy() == pytest.approx(np.ones(len(table(published, "tests"))))
