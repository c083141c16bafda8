import shutil

import pandas as pd
import pytest

from programme.hashing import folder_hashes
from tests.pipeline.school import School, answers, one_grade, renamed

FIGURES = ["theta", "theta_se", "scaled_score", "scaled_se"]


def scores_of(school, number="latest"):
    return school.table("scores", number).set_index("student_id")[FIGURES]


def all_right(frame):
    return frame.assign(**dict.fromkeys(answers(frame), 1))


def test_fifty_late_students_change_nobody_elses_score(older_school, forbid):
    school, twins = older_school, one_grade().frame("2024")[:50]
    forbid("irt.linking.wave.calibrate")
    school.drop(renamed(twins), "2024", "late.csv")
    school.do("run", "--scheduled")
    before, after = scores_of(school, 2), scores_of(school, 3)
    assert after.loc[before.index].equals(before)
    assert (
        after.loc["late-" + twins["student_id"]].to_numpy() == before.loc[twins["student_id"]].to_numpy()
    ).all()
    assert (school.release(3) / "items.csv").read_bytes() == (school.release(2) / "items.csv").read_bytes()
    assert school.table("groups")["n"].tolist() == [300, 250]
    assert school.table("differences")["change"].tolist() == ["added"] * 50
    assert school.table("gates").query("gate == 'trend'")["wave"].tolist() == ["2025"]

    assert "next run starts with wave 2024" in school.do(
        "withdraw", "late.csv", "--reason", "another school's"
    )
    school.do("run")
    for name in ("scores.csv", "groups.csv", "trend.csv"):
        assert (school.release(4) / name).read_bytes() == (school.release(2) / name).read_bytes()
    assert school.table("differences")["change"].tolist() == ["removed"] * 50


def test_other_answers_need_a_correction_and_change_only_that_student(school, tmp_path):
    fixed = all_right(one_grade().frame("2024")[5:6])
    said = school.run(fixed, "fixed.csv", expect=2)
    assert "answers.csv, row 7 and fixed.csv, row 2" in said
    school.run(fixed, "fixed.csv", "--correction")
    (change,) = school.table("differences").itertuples()
    assert (change.student_id, change.change) == (fixed["student_id"].iloc[0], "changed")
    assert change.new_scaled_score > change.old_scaled_score
    assert scores_of(school).drop(change.student_id).equals(scores_of(school, 1).drop(change.student_id))
    assert school.table("items").equals(school.table("items", 1))
    assert "Set aside as corrected: inbox/2024/answers.csv, row 7" in school.do("explain", change.student_id)
    assert change.student_id in school.do("diff", 1, 2, "--out", tmp_path / "moved.csv")
    assert (tmp_path / "moved.csv").read_bytes() == (school.release() / "differences.csv").read_bytes()


def test_correcting_much_of_a_calibration_blocks_until_it_is_redone(school):
    frame = one_grade().frame("2024")
    swapped = frame[:60].assign(student_id=frame["student_id"][:60].to_numpy()[::-1])
    assert "--recalibrate 2024" in school.run(swapped, "swapped.csv", "--correction", expect=3)
    school.do("run", "--recalibrate", "2024")
    assert school.status()["state"] == "up to date"
    # The same sheets were fitted, so the bank comes out the same and the students trade scores.
    assert sorted(scores_of(school)["theta"]) == sorted(scores_of(school, 1)["theta"])
    assert len(school.table("differences")) == 60


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda school: school.set_item("M003", role="excluded"), "item M003 of items.csv"),
        (lambda school: school.set_item("M003", key="0"), "item M003 of items.csv"),
        (lambda school: school.set_rules(model="rasch"), "`model`"),
        (lambda school: school.set_rules(estimator="eap"), "`estimator`"),
        (lambda school: school.set_rules(scale={"max": 700}), "`scale.max`"),
        (lambda school: school.do("withdraw", "answers.csv"), "inbox/2024/answers.csv, which is withdrawn"),
    ],
)
def test_a_changed_key_rule_or_calibrated_file_stops_the_run(school, change, named):
    before = school.live()
    change(school)
    assert school.status()["state"] == "stopped"
    said = school.run(one_grade().frame("2025"), "2025.csv", expect=2)
    assert named in said
    assert "--recalibrate 2024" in said
    assert school.live() == before


def test_changes_that_move_no_score_stop_nothing(school):
    school.set_item("M003", role="no-anchor")
    school.set_item("M030", key="1")
    school.set_rules(blank="omitted", seed=5, gates={"min_ess": 500}, approval="manual")
    assert "Nothing new" in school.do("run")


@pytest.mark.parametrize("rules", [{"scale": {"mean": 50, "sd": 10}}, {"reference_grade": "G4"}])
def test_the_scale_is_pinned_for_good(school, rules):
    school.set_rules(**rules)
    assert "for good" in school.do("run", "--recalibrate", "2024", expect=2)


def test_a_recalibration_redoes_that_wave_and_the_later_ones(older_school):
    school, new_in_2025 = older_school, answers(one_grade().frame("2025"))[-1]
    assert "no wave 202 " in school.do("run", "--recalibrate", "202", expect=2)
    assert "changes nothing" in school.do("run", "--recalibrate", "2025")
    assert school.status()["live_release"] == 2

    school.set_item(new_in_2025, role="excluded")
    school.do("run", "--recalibrate", "2025")
    assert set(school.table("differences")["wave"]) == {"2025"}
    assert new_in_2025 not in set(school.table("items")["item_id"])

    school.set_item("M001", role="excluded")
    assert "--recalibrate 2024" in school.do("run", "--recalibrate", "2025", expect=2)
    school.do("run", "--recalibrate", "2024")
    assert set(school.table("differences")["wave"]) == {"2024", "2025"}
    curves = pd.concat([school.table("items", number) for number in (2, 3, 4)])
    assert curves.groupby(["item_id", "version"])["a"].nunique().max() == 1


def test_a_rollback_holds_until_an_explicit_run(older_school, first_year, last_run):
    school, second = older_school, folder_hashes(older_school.release())
    school.do("rollback", "--reason", "leaked paper")
    assert school.live() == first_year.live()
    assert folder_hashes(school.release(2)) == second
    school.drop(renamed(one_grade().frame("2024")[:2]), "2024", "late.csv")
    school.do("run", "--scheduled")
    assert last_run().state_name == "RolledBack"
    assert school.live() == first_year.live()
    school.do("withdraw", "late.csv")
    school.do("run")
    assert school.status()["live_release"] == 3
    assert folder_hashes(school.release())["scores.csv"] == second["scores.csv"]


def test_a_rollback_refuses_a_release_that_is_absent_or_altered(older_school):
    assert "never published" in older_school.do("rollback", 9, expect=2)
    (older_school.release(1) / "groups.csv").unlink()
    assert "groups.csv" in older_school.do("rollback", expect=2)
    assert older_school.status()["live_release"] == 2


def test_a_copy_that_made_latest_a_real_folder_still_works(second_year, first_year, tmp_path):
    school = School(shutil.copytree(second_year.folder, tmp_path / "school"))
    school.do("rollback")
    assert school.live() == first_year.live()


def test_approval_is_bound_to_the_content_that_was_reviewed(school, monkeypatch, forbid, last_run):
    events, frame, before = [], one_grade().frame("2024"), school.live()
    monkeypatch.setattr("prefect.events.emit_event", lambda name, _, payload: events.append(name))
    school.set_rules(approval="manual")
    assert "No release of main awaits" in school.do("approve", expect=2)
    school.run(renamed(frame[:2]), "late.csv")
    assert last_run().state_name == "AwaitingApproval"
    reviewed = school.status()["candidate"]["code"]
    assert reviewed in school.do("diff")
    school.drop(one_grade().frame("2025"), "2025")
    forbid("irt.linking.wave.calibrate")
    school.do("run", "--scheduled")
    assert school.status()["candidate"]["code"] == reviewed

    school.run(renamed(frame[2:4]), "later.csv")
    assert "not be what you reviewed" in school.do("approve", reviewed, expect=2)
    assert "prepared more than once" in school.do("approve", expect=2)
    code, scores = school.status()["candidate"]["code"], school.folder / "review/main/2/scores.csv"
    content = scores.read_bytes()
    scores.write_bytes(content.replace(b",scored", b"1,scored", 1))
    assert "scores.csv" in school.do("approve", code, expect=2)
    scores.write_bytes(content)
    school.set_rules(growth=False)
    assert "changed after" in school.do("approve", code, expect=2)
    assert school.live() == before

    school.set_rules(growth=True)
    school.do("approve", code)
    assert (school.release() / "scores.csv").read_bytes() == content
    school.do("withdraw", "2025/answers.csv")
    school.do("run", "--scheduled")
    assert events == [
        "vertiscale.prepared",
        "vertiscale.prepared",
        "vertiscale.approved",
        "vertiscale.published",
    ]


@pytest.mark.slow
def test_a_recalibration_can_await_approval(school):
    school.set_rules(approval="manual", estimator="ml")
    # Full marks under an id of another form would be taken for the key.
    perfect = all_right(one_grade().frame("2024")[:1].assign(student_id="S2021-0900"))
    school.run(perfect, "perfect.csv", "--recalibrate", "2024")
    assert "awaits approval" in school.do("run", "--scheduled")
    school.do("approve")
    assert school.status()["state"] == "up to date"
    assert (
        school.table("scores").set_index("student_id")["status"][perfect["student_id"][0]]
        == "no finite estimate"
    )


def test_a_correction_moves_students_to_other_schools_and_forgets_nothing_that_it_omits(school):
    frame = one_grade().frame("2024").assign(school=["North", "South"] * 125, **{"class": "A"})
    frame.loc[2, "school"] = "north"
    assert "give it with --correction" in school.run(frame, "placed.csv")
    school.run(frame, "placed.csv", "--correction")
    moved = pd.concat([frame[:1], all_right(frame[4:5])]).assign(school="South").drop(columns="class")
    school.run(moved, "moved.csv", "--correction")
    scores = school.table("scores")
    assert scores["school"][:6].tolist() == ["South", "South", "North", "South", "South", "South"]
    assert set(scores["class"]) == {"A"}
    assert school.table("differences")["student_id"].tolist() == [frame["student_id"][4]]
