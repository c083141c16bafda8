"""Programmes of other shapes than one grade a year."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.linking_designs import easier
from irt.simulation import draw_responses
from irt.tables import items_table
from tests.pipeline.school import School, answers, one_grade, renamed, two_grades


def assert_means_recovered(school, simulation):
    """In the reference group's units, within 3.5 standard errors."""
    thetas = simulation.abilities.groupby(["wave", "grade"])["theta"]
    truth = (thetas.mean() - thetas.mean().iloc[0]) / thetas.std().iloc[0]
    groups = school.table("groups")
    assert (abs(groups["mean"] - truth.to_numpy()) <= 3.5 * groups["total_se"]).all()


@pytest.fixture(scope="module")
def growing(prefect, tmp_path_factory):
    """Grades G9 and G10, which sort wrongly as text. Wave 2024 is published."""
    cuts = {"G9": [450], "G10": [500]}
    scale = {"levels": ["low", "high"], "cuts": cuts, "min": 300, "max": 700}
    school = School.start(tmp_path_factory.mktemp("growing") / "school", two_grades().items, scale=scale)
    school.run(as_g9_and_g10("2024"), "2024.csv")
    return school


def as_g9_and_g10(wave):
    return two_grades().frame(wave).replace({"grade": {"G3": "G9", "G4": "G10"}})


def test_growth_and_trend_are_published_with_their_linking_error(growing, tmp_path):
    school = growing.copy(tmp_path / "school")
    school.run(as_g9_and_g10("2025"), "2025.csv")
    groups, scores, growth = (school.table(name) for name in ("groups", "scores", "growth"))
    assert groups["grade"].tolist() == ["G9", "G10", "G9", "G10"]
    assert groups.loc[0, ["mean", "sd", "link_se"]].tolist() == [0, 1, 0]
    assert (groups["link_se"][1:] > 0).all()
    assert_means_recovered(school, two_grades())
    trend = school.table("trend")
    assert (trend["change_se"] >= trend["link_se"]).all()
    assert (trend["link_se"] > 0).all()

    by_wave = scores.pivot(index="student_id", columns="wave", values=["scaled_score", "scaled_se"]).dropna()
    growth = growth.set_index("student_id").loc[by_wave.index]
    assert len(growth) == 250
    assert (growth["gain"] == by_wave["scaled_score", "2025"] - by_wave["scaled_score", "2024"]).all()
    variance = (by_wave["scaled_se"] ** 2).sum(axis=1) + growth["link_se"] ** 2
    assert growth["gain_se"].to_numpy() ** 2 == pytest.approx(variance.to_numpy(float))
    assert (scores["scaled_score"].min(), scores["scaled_score"].max()) == (300, 700)
    high = scores["scaled_score"] >= scores["grade"].map({"G9": 450, "G10": 500})
    assert (scores["level"] == np.where(high, "high", "low")).all()


def test_the_same_answers_get_the_same_score_in_any_grade_and_alone(growing, tmp_path):
    school = growing.copy(tmp_path / "school")
    sheets = as_g9_and_g10("2024").query("grade == 'G9'").dropna(axis=1)[:3]
    school.set_rules(
        scale={
            **school.programme.rules.scale.model_dump(mode="json"),
            "cuts": {"G9": [450], "G10": [500], "G11": [550]},
        },
        shared_ids="same-item",
    )
    school.run(renamed(sheets[:1], "alone-").assign(grade="G11"), "alone.csv")
    school.run(renamed(sheets[::-1], "batch-").assign(grade="G10", form="easy"), "batch.csv")
    theta = school.table("scores").set_index("student_id")["theta"]
    ids = sheets["student_id"]
    assert theta["alone-" + ids.iloc[0]] == theta[ids.iloc[0]]
    assert theta["batch-" + ids].tolist() == theta[ids].tolist()
    small = school.table("groups").set_index("grade").loc["G11"]
    assert (small["n"], np.isnan(small["mean"])) == (1, True)
    assert "small_groups" in set(school.table("gates").query("verdict == 'warn'")["gate"])


def test_seat_numbers_are_caught_and_can_be_published_without_growth(growing, tmp_path):
    school, frame = growing.copy(tmp_path / "school"), as_g9_and_g10("2025")
    seats = frame.assign(student_id=two_grades().frame("2024")["student_id"].to_numpy())
    said = school.run(seats, "2025.csv", expect=3)
    assert "year_to_year_correlation" in said
    assert "seat numbers" in said
    waived = school.copy(tmp_path / "waived")
    school.set_rules(growth=False)
    school.do("run")
    assert school.table("growth").empty
    assert len(school.table("trend")) == 2
    school.set_rules(growth=True)
    assert "`growth` in programme.yaml changed" in school.do("run", expect=2)

    # A waiver for one wave says nothing about the ids of the next.
    waived.do("waive", "year_to_year_correlation", "--reason", "A hard year")
    again = frame.assign(wave="2026", student_id=seats["student_id"].to_numpy()[np.r_[249:-1:-1, 499:249:-1]])
    waived.set_rules(shared_ids="same-item")
    said = waived.run(again, "2026.csv", expect=3)
    assert "Wave 2026 of main did not pass year_to_year_correlation" in said
    assert waived.table("growth")["to_wave"].unique().tolist() == ["2025"]


def test_an_id_in_two_grades_blocks_and_once_waived_gets_no_growth_or_page(growing, tmp_path):
    school, frame = growing.copy(tmp_path / "school"), as_g9_and_g10("2024")
    twice = frame["student_id"].iloc[0]
    assert "two_grades" in school.run(frame[-1:].assign(student_id=twice), "slip.csv", expect=3)
    school.do("waive", "two_grades", "--reason", "She sat both")
    school.drop(as_g9_and_g10("2025"), "2025")
    school.do("run")
    assert school.table("differences", 2)[["student_id", "change"]].to_numpy().tolist() == [[twice, "added"]]
    assert len(school.table("growth")) == 249
    assert twice not in set(school.table("growth")["student_id"])
    assert f"no student {twice}" in school.do("cards", twice, expect=2)

    # The waiver was for one student in one file.
    more = frame[-100:].assign(student_id=frame["student_id"][1:101].to_numpy())
    assert "two_grades" in school.run(more, "more.csv", expect=3)


def test_two_papers_headed_by_position_stop_and_link_once_they_are_mapped(new_school):
    simulation, frames, forms = two_grades(), [], []
    for grade in ("G3", "G4"):
        frame = simulation.frame("2024", grade)
        easy_to_hard = sorted(answers(frame), key=lambda item: simulation.items[item].b)
        columns = {item: f"Q{place}" for place, item in enumerate(easy_to_hard, 1)}
        frames.append(frame.rename(columns=columns))
        forms += [("2024", grade, "", column, item) for item, column in columns.items()]
    both = pd.concat(frames).replace({"grade": {"G3": "中1", "G4": "中2"}})
    school = new_school(answers(both))
    assert "forms.csv" in school.run(both, "both.csv", expect=2)
    assert not (school.folder / "store.duckdb").exists()
    table = pd.DataFrame(forms, columns=["wave", "grade", "form", "column", "item_id"])
    table.replace({"grade": {"G3": "中1", "G4": "中2"}}).to_csv(school.folder / "forms.csv", index=False)
    school.set_items(pd.DataFrame({"item_id": list(simulation.items)}))
    school.run(both, "both.csv")
    groups = school.table("groups")
    assert groups["grade"].tolist() == ["中1", "中2"]
    assert groups["mean"][1] == pytest.approx(0.5, abs=3.5 * groups["total_se"][1])
    assert set(school.table("anchors")["item_id"]) == set(answers(simulation.frame("2024", "G3"))) & set(
        answers(simulation.frame("2024", "G4"))
    )


def assert_every_version_has_its_intervals(school):
    items = school.table("items").melt(["item_id", "version"], ["a", "b"], "parameter")
    both = items.merge(school.table("intervals"), how="outer", validate="1:1")
    np.testing.assert_allclose(both["estimate"], both["value"], equal_nan=False)
    assert both["value"].between(both["low"], both["high"]).all()


def test_a_drifted_anchor_gets_a_new_version_and_earlier_waves_keep_the_old(school):
    simulation, frame = one_grade(), one_grade().frame("2025")
    leaked = min(
        set(answers(frame)) & set(answers(simulation.frame("2024"))),
        key=lambda item: -simulation.items[item].b[0],
    )
    theta = simulation.abilities.query("wave == '2025'")["theta"].to_numpy()
    frame[leaked] = draw_responses(
        np.random.default_rng(0), [easier(simulation.items[leaked], 2)], theta
    ).categories[:, 0]
    school.run(frame, "2025.csv")
    assert school.table("anchors").set_index("item_id").loc[leaked, "status"] == "dropped"
    assert school.table("tests").query("item_id == @leaked")["version"].tolist() == [1, 2]
    assert school.table("differences").empty
    assert school.programme.store.releases.live_edition("main").newest[leaked].number == 2
    assert_every_version_has_its_intervals(school)


@pytest.mark.slow
def test_a_back_dated_wave_that_reuses_a_whole_paper_is_linked_to_the_bank(school):
    school.set_rules(shared_ids="same-item")
    school.run(renamed(one_grade().frame("2024")).assign(wave="2023"), "2023.csv")
    groups = school.table("groups")
    assert groups["wave"].tolist() == ["2023", "2024"]
    assert groups.loc[1, ["mean", "sd"]].tolist() == [0, 1]
    assert groups.loc[0, "mean"] == pytest.approx(0, abs=0.05)  # The same answers, so no sampling error.
    assert school.table("anchors")["status"].tolist() == ["kept"] * 20
    assert school.table("items").equals(school.table("items", 1))


def test_a_group_that_comes_late_is_linked_to_the_bank(school):
    school.run(one_grade().frame("2025").assign(wave="2024", grade="G4"), "G4.csv")
    groups = school.table("groups")
    assert groups["grade"].tolist() == ["G3", "G4"]
    assert groups["mean"][1] == pytest.approx(0, abs=3.5 * groups["total_se"][1])
    assert set(school.table("differences")["change"]) == {"added"}


def test_only_the_items_that_the_bank_lacks_are_calibrated_from_late_students(school):
    late = renamed(one_grade().frame("2025")).assign(wave="2024", form="make-up")
    assert "late_items" in school.run(late[:5], "few.csv", expect=3)
    school.run(late[5:], "more.csv")
    items = school.table("items")
    assert items[:20].equals(school.table("items", 1))
    assert set(items["item_id"][20:]) == set(answers(late)) - {"form"} - set(items["item_id"][:20])
    (group,) = school.table("groups").itertuples()
    assert group.n == 500
    assert group.scaled_mean == pytest.approx(school.table("scores")["scaled_score"].mean(), abs=3)
    assert set(school.table("differences")["change"]) == {"added"}


def test_field_test_items_are_calibrated_and_count_in_no_score(first_year, new_school):
    frame = one_grade().frame("2024")
    theta = one_grade().abilities.query("wave == '2024'")["theta"].to_numpy()
    frame["trial"] = draw_responses(np.random.default_rng(0), [one_grade().items["M030"]], theta).categories[
        :, 0
    ]
    school = new_school([*one_grade().items, "trial"])
    school.set_item("trial", role="field-test")
    school.run(frame, "2024.csv")
    assert school.table("scores")["theta"].equals(first_year.table("scores")["theta"])
    trial = school.table("items").set_index("item_id").loc["trial"]
    assert trial["field_test"] == 1
    assert trial["b"] == pytest.approx(one_grade().items["M030"].b[0], abs=3.5 * trial["b_se"])
    assert "field test" in school.do("explain", frame["student_id"][0])
    school.set_item("trial", role="scored")  # For later waves. This one stays as it was scored.
    school.run(renamed(frame[:1]), "late.csv")
    theta = school.table("scores").set_index("student_id")["theta"]
    assert theta["late-" + frame["student_id"][0]] == theta[frame["student_id"][0]]
    assert_every_version_has_its_intervals(school)


def test_a_programme_starts_from_a_bank_with_its_d_stated(new_school):
    simulation = one_grade()
    banked = [simulation.items[item].rescaled(1, 2) for item in answers(simulation.frame("2024"))]
    school = new_school(simulation.items, starting_bank={"file": "bank.csv", "D": 1.7})
    items_table(banked, D=1.7).to_csv(school.folder / "bank.csv", index=False)
    school.run(simulation.frame("2024")[:1], "one.csv")
    assert school.table("scores")["status"].tolist() == ["scored"]
    assert school.table("items")["a"].tolist() == pytest.approx([item.a for item in banked])
    school.do("withdraw", "one.csv")
    school.do("run")
    assert school.table("scores").empty
    school.run(simulation.frame("2025"), "2025.csv")
    (group,) = school.table("groups").itertuples()
    assert group.mean == pytest.approx(2, abs=3.5 * group.total_se)
    items_table(banked, D=1).to_csv(school.folder / "bank.csv", index=False)
    assert "starting bank has changed" in school.do("run", expect=2)


@pytest.mark.slow
def test_a_blocked_subject_does_not_hold_up_another(new_school, tmp_path):
    frame, items = one_grade().frame("2024"), list(one_grade().items)
    school = new_school(
        pd.concat(pd.DataFrame({"item_id": items, "subject": s}) for s in ("maths", "../読解"))
    )
    both = pd.concat([frame.assign(subject="maths"), frame[:12].assign(subject="../読解")])
    assert "Wave 2024 of ../読解" in school.run(both, "both.csv", expect=3)
    assert (school.status("maths")["state"], school.status("../読解")["state"]) == ("up to date", "blocked")
    school.run(frame[12:].assign(subject="../読解"), "rest.csv")
    assert school.table("scores", subject="../読解").equals(school.table("scores", subject="maths"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["both.csv", "rest.csv", "school"]
    for arguments in (["diff"], ["run", "--recalibrate", "2024"]):
        assert "Choose one with --subject" in school.do(*arguments, expect=2)

    school.run(renamed(frame[:1]).assign(subject="maths"), "late.csv")
    school.do("rollback", "--subject", "maths")
    school.run(renamed(frame[:1]).assign(subject="../読解"), "later.csv")
    assert (school.status("maths")["state"], school.status("../読解")["live_release"]) == ("rolled back", 2)


@pytest.mark.parametrize("model", ["rasch", "1pl"])
def test_the_first_wave_pins_the_unit_and_the_common_slope(new_school, model):
    school = new_school(one_grade().items, model=model)
    school.run(pd.concat(one_grade().frame(wave) for wave in ("2024", "2025")), "both.csv")
    assert school.table("items")["a"].nunique() == 1
    assert school.table("groups").loc[0, ["scaled_mean", "scaled_sd"]].tolist() == pytest.approx([500, 100])
    scores, table = (
        school.table("scores").query("wave == '2024'"),
        school.table("raw_to_scale").query("wave == '2024'"),
    )
    frame = one_grade().frame("2024")
    by_hand = frame[answers(frame)].sum(axis=1).map(table.set_index("raw_score")["scaled_score"])
    assert abs(scores["scaled_score"] - by_hand).max() <= 1  # The table's grid may round the other way.


@pytest.mark.slow
def test_attributes_are_checked_for_dif_and_plausible_values_are_drawn(new_school):
    simulation = one_grade()
    frame = simulation.frame("2024").assign(sex=["F", "M"] * 125)
    theta, boys = simulation.abilities["theta"][:250].to_numpy(), frame["sex"] == "M"
    biased = draw_responses(np.random.default_rng(0), [easier(simulation.items["M001"], 2.5)], theta)
    frame["M001"] = frame["M001"].mask(boys, biased.categories[:, 0])
    school = new_school(simulation.items, attributes=["sex"], plausible_values=5, predictive_draws=40)
    school.run(frame, "2024.csv")
    school.run(renamed(frame[:1]), "late.csv")  # So that the tables come back from the store.
    assert school.table("dif").set_index("item_id").loc[
        "M001", ["reference", "focal", "category"]
    ].tolist() == ["F", "M", "C"]
    assert (
        "by sex: M001 in grade G3"
        in school.table("gates").query("gate == 'dif' and verdict == 'warn'")["detail"].item()
    )
    draws = school.table("plausible_values").pivot(index="student_id", columns="draw", values="theta")
    assert draws.shape == (251, 5)
    assert draws.to_numpy().std() == pytest.approx(1, abs=0.1)
    assert np.corrcoef(draws.loc[frame["student_id"]].mean(axis=1), theta)[0, 1] > 0.8
    predictive = school.table("predictive").groupby("statistic")
    assert set(predictive.get_group("student")["student_id"]) == set(frame["student_id"])
    assert predictive.get_group("proportion")["p"].between(0.1, 0.9).all()


def test_a_prior_for_an_unknown_item_stops_the_run(school):
    school.set_rules(priors={"difficulties": {"M0O1": [[0, 1]]}})
    assert "M0O1" in school.run(one_grade().frame("2025"), "2025.csv", expect=2)


@pytest.mark.slow
def test_the_model_can_change_for_new_items_alone(school):
    school.set_rules(model="ogive")
    assert "their `model` in items.csv" in school.run(one_grade().frame("2025"), "2025.csv", expect=2)
    for item_id in school.table("items")["item_id"]:
        school.set_item(item_id, model="2pl")
    school.run(one_grade().frame("2025"), "2025.csv")
    models = school.table("items").groupby("wave")["model"].agg(set)
    assert models.to_dict() == {"2024": {"2pl"}, "2025": {"ogive"}}
