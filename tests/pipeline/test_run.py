import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from programme.hashing import file_hash, folder_hashes
from tests.pipeline.school import School, answers, one_grade, renamed

COLUMNS = {
    "scores": "student_id wave grade theta theta_se scaled_score scaled_se status",
    "groups": "wave grade n mean sd mean_se sd_se link_se scaled_mean scaled_sd",
    "items": "item_id version model n a a_se b b_se c d e",
    "growth": "student_id from_wave to_wave gain gain_se verdict",
    "trend": "grade from_wave to_wave n_from n_to change change_se",
    "anchors": "wave grade item_id shift status",
    "gates": "wave gate value limit verdict detail",
}


@pytest.mark.parametrize("name", COLUMNS)
def test_published_tables_have_their_columns(second_year, name):
    assert set(COLUMNS[name].split()) <= set(second_year.table(name))


def test_scores_recover_the_abilities_behind_the_answers(second_year):
    both = second_year.table("scores").merge(one_grade().abilities, on=["student_id", "wave"])
    assert len(both) == 500
    errors = (both["theta_x"] - both["theta_y"]) / both["theta_se"]
    # The origin is itself estimated from 250 students, to about 0.07, or 0.15 of a score's error.
    assert abs(errors.mean()) < 0.5
    assert 0.8 < errors.std() < 1.25
    assert (both["scaled_score"] == np.floor(500 + 100 * both["theta_x"] + 0.5)).all()


def test_parquet_holds_the_same_scores(second_year):
    parquet, csv = pd.read_parquet(second_year.release() / "scores.parquet"), second_year.table("scores")
    assert parquet["student_id"].tolist() == csv["student_id"].tolist()
    assert parquet["theta"].tolist() == csv["theta"].tolist()


def test_a_later_wave_moves_neither_the_bank_nor_earlier_scores(second_year):
    for name in ("items", "scores", "groups"):
        before = second_year.table(name, 1)
        pd.testing.assert_frame_equal(second_year.table(name, 2).head(len(before)), before, check_dtype=False)
    assert second_year.table("differences").empty


def test_the_manifest_traces_every_file_and_number(second_year):
    manifest, files = second_year.manifest(), folder_hashes(second_year.release())
    assert manifest["files"] == {name: files[name] for name in files if name != "manifest.json"}
    (source,) = manifest["waves"][0]["inputs"]
    assert source["sha256"] == file_hash(second_year.folder / "inbox/2024/answers.csv")
    assert manifest["documents"]["items.csv"] == file_hash(second_year.folder / "items.csv")
    assert all(fit["seed"] and fit["fingerprint"] for own in manifest["calibrations"] for fit in own["fits"])
    assert manifest["rules"]["model"] == "auto"
    assert {"jax", "numpyro", "vertiscale"} <= manifest["software"].keys()


def test_with_nothing_new_a_run_reads_fits_and_changes_nothing(school, forbid, last_run):
    school.do("run")  # The copy's files are hashed once, since their times differ.
    before = school.live(), file_hash(school.folder / "store.duckdb")
    for name in ("programme.ingest.read_delivery", "programme.inbox.file_hash", "programme.waves.assemble"):
        forbid(name)
    assert "Nothing new" in school.do("run", "--scheduled")
    assert last_run().state_name == "Idle"
    assert (school.live(), file_hash(school.folder / "store.duckdb")) == before


def test_the_same_answers_under_another_name_and_order_publish_nothing(school):
    frame = one_grade().frame("2024")
    assert "holds the same answers" in school.run(frame.iloc[::-1, ::-1], "again.csv")
    assert school.status()["live_release"] == 1


def test_the_order_and_shape_of_the_files_do_not_enter_a_score(first_year, new_school):
    frame = one_grade().frame("2024").sample(frac=1, random_state=0)
    school = new_school(one_grade().items)
    long = frame[100:].melt(["student_id", "wave", "grade"], var_name="item_id", value_name="response")
    frame[:100].iloc[:, ::-1].to_parquet(wide := school.folder.parent / "wide.parquet")
    school.do("run", school.file(long, "long.csv"), wide)
    for name in ("scores.csv", "items.csv", "groups.csv"):
        assert (school.release() / name).read_bytes() == (first_year.release() / name).read_bytes()


def test_every_row_is_accounted_for(school):
    frame = one_grade().frame("2024")
    absent = renamed(frame[:1], "absent-").assign(**dict.fromkeys(answers(frame)))
    said = school.run(pd.concat([frame[:3], renamed(frame[:2]), absent]), "more.csv")
    assert "Added 3 students to wave 2024." in said
    assert "  duplicates  grade G3: 3 rows are copies" in said
    (wave,) = school.manifest()["waves"]
    assert sum(source["rows"] for source in wave["inputs"]) == 256
    assert (wave["scored"], wave["unscored"], wave["set_aside"]) == (252, 1, {"duplicate": 3})
    row = school.table("scores").set_index("student_id").loc[absent["student_id"].iloc[0]]
    assert row["status"] == "no answers"
    assert row[["theta", "scaled_score"]].isna().all()
    assert school.table("set_aside")["file"].tolist() == ["more.csv"] * 3


def test_bad_input_names_its_place_and_leaves_the_store_unchanged(school, last_run):
    frame, before = one_grade().frame("2025").copy(), file_hash(school.folder / "store.duckdb")
    frame.loc[7, answers(frame)[2]] = 77
    good = school.file(renamed(one_grade().frame("2024")[:5]), "good.csv")
    said = school.run(frame, "bad.csv", good, expect=2)
    assert f"bad.csv, row 9: item {answers(frame)[2]} has the value '77'" in said
    assert file_hash(school.folder / "store.duckdb") == before
    assert last_run().state_name == "BadInput"
    assert f"bad.csv, row 9: item {answers(frame)[2]} has the value [withheld]" in last_run().state.message
    assert "bad.csv, row 9" in school.do("status")


def test_a_fault_of_ours_is_no_block_and_keeps_its_text_from_prefect(school, monkeypatch, last_run):
    student = one_grade().frame("2025")["student_id"][0]

    def broken(*_, **__):
        raise KeyError(student)

    monkeypatch.setattr("programme.waves.check_wave", broken)
    before = school.live()
    with pytest.raises(KeyError):
        school.run(one_grade().frame("2025"), "2025.csv")
    for run in (last_run(), last_run("vertiscale-wave")):
        assert run.state_name == "Failed"
        assert student not in run.state.message
    assert student in school.programme.error_file.read_text()
    assert school.live() == before


def test_status_tells_programs_and_people(older_school):
    older_school.drop(one_grade().frame("2026"), "2026", ready=False)
    facts = json.loads(older_school.do("status", "--json"))
    (main,) = facts["subjects"]
    assert (main["state"], main["live_release"]) == ("up to date", 2)
    means = [group["scaled_mean"] for group in main["groups"]]
    assert means == pytest.approx(older_school.table("groups")["scaled_mean"].tolist())
    assert f"{means[1]:.1f}" in older_school.do("status")
    assert facts["inbox"]["notes"] == ["inbox/2026 is not taken until it holds a file named READY."]


def test_help_and_status_load_neither_jax_nor_prefect(second_year):
    script = f"""
import contextlib, sys
from flows.cli import main
for arguments in (["--help"], ["run", "--help"], ["status", {str(second_year.folder)!r}]):
    with contextlib.suppress(SystemExit):
        main(arguments)
print("loaded:", sorted({{"jax", "prefect", "great_expectations", "arviz"}} & sys.modules.keys()))
"""
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "release 2 is live" in said
    assert said.endswith("loaded: []\n")


def test_explain_traces_a_score_from_the_row_to_the_rounded_number(older_school):
    row = one_grade().frame("2025").iloc[4]
    published = older_school.table("scores").set_index("student_id").loc[row["student_id"]]
    older_school.set_item(
        answers(row.to_frame().T)[0], role="excluded"
    )  # It explains the release, not today.
    said = older_school.do("explain", row["student_id"])
    assert "Read from 2025.csv, row 6" in said
    lines = {line.split()[0]: line.split()[1:3] for line in said.splitlines() if line.startswith("M0")}
    assert lines == {item: [str(row[item])] * 2 for item in answers(row.to_frame().T)}
    assert f"theta {published['theta']:.6f}" in said
    assert f"halves up: {published['scaled_score']}," in said
    assert "no student nobody" in older_school.do("explain", "nobody", expect=2)


def test_cards_show_each_student_the_published_score(older_school, tmp_path):
    student = older_school.table("scores").iloc[-1]
    older_school.do("cards", student["student_id"], "--out", tmp_path / "one", "--language", "ja")
    (page,) = (tmp_path / "one").iterdir()
    assert f">{student['scaled_score']}<" in page.read_text()
    older_school.do("cards", "--wave", "2024")
    pages = "".join(path.read_text() for path in (older_school.folder / "cards/main/2/2024").iterdir())
    assert all(student_id in pages for student_id in one_grade().frame("2024")["student_id"])


def test_the_ui_has_named_runs_and_tables(school, last_run):
    from prefect import get_client
    from prefect.artifacts import Artifact

    school.run(one_grade().frame("2025"), "2025.csv")
    run = last_run("vertiscale-wave")
    assert (run.name, run.state_name, last_run().state_name) == ("main 2025", "Published", "Published")
    with get_client(sync_client=True) as client:
        own = [artifact for artifact in client.read_artifacts() if artifact.flow_run_id == run.id]
    assert {artifact.key for artifact in own} >= {
        f"main-{name}" for name in ("data-findings", "gates", "anchors", "differences")
    }
    assert [artifact.data for artifact in own if artifact.type == "progress"] == [100]
    (trend,) = json.loads(Artifact.get("main-trend").data)
    assert trend["Change (points)"] == pytest.approx(school.table("trend")["change"][0], abs=0.01)


def test_the_demo_leaves_other_folders_alone(tmp_path):
    (tmp_path / "programme.yaml").write_text("model: rasch\n")
    assert "not empty" in School(tmp_path).do("demo", expect=2)
    assert [path.name for path in tmp_path.iterdir()] == ["programme.yaml"]
