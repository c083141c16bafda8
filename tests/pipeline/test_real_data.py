import pandas as pd
import pytest

from programme.hashing import folder_hashes

PISA = "pisa_math_2003_2009_2012"


def run_pisa(data, new_school, **rules):
    table = pd.read_csv(data / PISA / "items.csv")
    items = pd.DataFrame({"item_id": table["item"], "scores": table["max_score"].map({1: "0 1", 2: "0 1 2"})})
    school = new_school(
        items,
        columns={"wave": "year"},
        ignore=["country", "booklet"],
        polytomous="gpcm",
        blank="not-presented",
        **rules,
    )
    school.do("run", data / PISA / "responses.csv.gz")
    assert school.table("scores")["scaled_score"].notna().sum() == 13_026
    return school


@pytest.mark.slow
def test_pisa_with_every_anchor_matches_mirts_fixed_calibrations(data, new_school):
    groups = run_pisa(data, new_school, model="2pl", screening=False).table("groups").set_index("wave")
    for wave in ("2009", "2012"):
        reference = pd.read_csv(data / PISA / f"reference_fixed_{wave}_groups.csv").loc[0, ["mean", "sd"]]
        assert groups.loc[wave, ["mean", "sd"]].tolist() == pytest.approx(reference.tolist(), abs=0.015)


def test_pisa_publishes_under_default_gates_and_names_what_drifted(data, new_school):
    anchors = run_pisa(data, new_school).table("anchors").query("wave == '2009'")
    dropped = set(anchors["item_id"][anchors["status"] == "dropped"])
    # 61% got it right in 2003, and 38% in 2009.
    assert anchors.set_index("item_id")["shift"]["M603Q01T"] < -0.5
    # All 30 anchors vary by 0.4 logits between these countries, so only the largest shifts stand out.
    assert len(anchors) == 30
    assert "M446Q01" in dropped
    assert len(dropped) <= 4


def test_learning_to_learn_keeps_its_growth(data, new_school):
    path = data / "learning_to_learn_grades6and9" / "responses_anchor_design.csv"
    items = pd.read_csv(path, nrows=0).columns[3:]
    reading = {"columns": {"student_id": "person"}, "ignore": ["student_id"]}
    school = new_school(items, model="2pl", screening=False, **reading)
    school.do("run", path, "--wave", "2020")
    assert school.table("scores")["theta"].notna().sum() == 2 * 782  # The same pupils sat both grades.
    assert "two_grades" in set(school.table("gates").query("verdict == 'warn'")["gate"])
    assert school.table("anchors")["status"].tolist() == ["kept"] * 13
    assert school.table("groups").set_index("grade").loc["9", "mean"] == pytest.approx(2.538, abs=0.1)


def test_sat12_is_blocked_waived_corrected_and_rolled_back(data, new_school, tmp_path):
    key = pd.read_csv(data / "sat12" / "key.csv").rename(columns={"item": "item_id"})
    school = new_school(key[["item_id", "key"]], model="2pl", codes={"omitted": [8]})
    said = school.do("run", data / "sat12" / "responses_raw.csv", "--wave", "2003", expect=3)
    assert "item32" in said
    assert "option 3" in said
    assert not (school.folder / "published").exists()

    mended = school.copy(tmp_path / "mended")
    mended.set_item("item32", key="3")
    mended.do("run")
    assert not mended.manifest()["waivers"]

    (gate,) = set(pd.read_csv(school.folder / "blocked/2003/gates.csv").query("verdict == 'block'")["gate"])
    school.do("waive", gate, "--reason", "The manual's key")
    school.do("run")
    first = folder_hashes(school.release())
    school.set_item("item32", key="3")
    assert "item item32 of items.csv changed" in school.do("run", expect=2)
    school.do("run", "--recalibrate", "2003")
    assert (school.release() / "scores.csv").read_bytes() == (mended.release() / "scores.csv").read_bytes()
    raw = pd.read_csv(data / "sat12" / "responses_raw.csv", dtype={"student_id": str})
    moved = school.table("differences").merge(raw, on="student_id")
    gain = (moved["new_theta"] - moved["old_theta"]).groupby(moved["item32"]).mean()
    assert gain[3] > 0 > gain[5]

    school.do("rollback")
    assert folder_hashes(school.release()) == first
