"""`vertiscale cluster`: its folder, its report, and what it refuses to overwrite."""

import json
import subprocess
import sys

import pandas as pd
import pytest

from irt.simulation import simulate

SIZES = ("--classes", 3, "--fields", 2)


@pytest.fixture
def frame():
    return simulate(grades=1, waves=1, students=120, items=12).frame().drop(columns=["wave", "grade"])


@pytest.fixture
def file(frame, tmp_path):
    frame.to_csv(tmp_path / "answers.csv", index=False)
    return tmp_path / "answers.csv"


def test_the_folder_and_the_report(vertiscale, frame, file, tmp_path):
    outcome = vertiscale("cluster", file, "--out", tmp_path / "out")
    assert (outcome.status, outcome.out.strip()) == (0, str(tmp_path / "out" / "report.html"))
    assert "chosen by fit" in outcome.err
    summary = json.loads((tmp_path / "out" / "clustering.json").read_text())
    assert summary["method"] == "ranklustering"
    students, items = (pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("students", "items"))
    assert students.columns[:3].tolist() == ["student_id", "class", "membership_1"]
    assert items.columns[:3].tolist() == ["item_id", "field", "membership_1"]
    assert (students["class"].max(), items["field"].max()) == (summary["classes"], summary["fields"])
    page = (tmp_path / "out" / "report.html").read_text()
    assert all(part in page for part in ("Answers, sorted", "Field profiles", "What each rank can do"))
    assert not any(student in page for student in frame["student_id"])


def test_a_long_file_of_keyed_options_gives_the_same_classes(vertiscale, frame, file, tmp_path):
    long = frame.melt("student_id", var_name="item_id", value_name="response").sample(frac=1, random_state=0)
    long["response"] = long["response"].map({1: "B", 0: "C"})
    long.rename(columns={"student_id": "番号"}).to_csv(tmp_path / "long.csv", index=False, encoding="cp932")
    pd.DataFrame({"item_id": frame.columns[1:], "key": "B", "options": "A B C"}).to_csv(
        tmp_path / "keys.csv", index=False
    )
    reading = ("--items", tmp_path / "keys.csv", "--column", "student_id=番号", "--encoding", "cp932")
    assert (
        vertiscale("cluster", tmp_path / "long.csv", "--out", tmp_path / "long", *SIZES, *reading).status == 0
    )
    assert vertiscale("cluster", file, "--out", tmp_path / "wide", *SIZES).status == 0
    one, other = (pd.read_csv(tmp_path / name / "students.csv", index_col=0) for name in ("long", "wide"))
    pd.testing.assert_frame_equal(one.sort_index(), other.sort_index(), atol=1e-6)


def test_users_text_stays_text(vertiscale, frame, tmp_path):
    frame.loc[0, "student_id"] = "=1+1"
    frame.rename(columns=lambda name: name.replace("M", "<script>x</script>")).to_csv(
        tmp_path / "odd.csv", index=False
    )
    assert vertiscale("cluster", tmp_path / "odd.csv", "--out", tmp_path / "out", *SIZES).status == 0
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;script&gt;x" in page and "<script>x" not in page
    assert "\n'=1+1," in (tmp_path / "out" / "students.csv").read_text()


def test_only_an_earlier_clustering_is_replaced(vertiscale, file, tmp_path):
    (tmp_path / "items.csv").write_text("item_id,key\n")
    outcome = vertiscale("cluster", file, "--out", tmp_path, *SIZES)
    assert outcome.status == 2 and "would replace items.csv" in outcome.err
    assert (tmp_path / "items.csv").read_text() == "item_id,key\n"
    assert vertiscale("cluster", file, "--out", file / "out", *SIZES).status == 2

    assert vertiscale("cluster", file, "--out", tmp_path / "out", *SIZES).status == 0
    assert vertiscale("cluster", file, "--out", tmp_path / "out", "--classes", 2, "--fields", 2).status == 0
    assert len(pd.read_csv(tmp_path / "out" / "classes.csv")) == 2
    own_input = file.rename(tmp_path / "out" / "students.csv")
    assert vertiscale("cluster", own_input, "--out", tmp_path / "out", *SIZES).status == 2


def test_the_binary_methods_load_neither_jax_nor_prefect(file, tmp_path):
    script = (
        "import sys; from irt.clustering import cluster; cluster(sys.argv[1], classes=2).write(sys.argv[2]);"
        "print(sorted({'jax', 'prefect'} & set(sys.modules)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, file, tmp_path / "out"], capture_output=True, text=True
    )
    assert done.stdout == "[]\n", done.stderr
