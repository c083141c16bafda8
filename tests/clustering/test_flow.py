"""Clustering a wave that a programme has stored."""

import pandas as pd
import pytest

from irt.clustering import cluster
from irt.simulation import simulate
from programme.hashing import folder_hashes
from programme.ingest import ingest
from programme.programme import Programme
from programme.request import Request

SIZES = ("--classes", 3, "--fields", 2)


@pytest.fixture(scope="module")
def made():
    return simulate(grades=2, waves=2, students=150, items=20, anchors=6)


@pytest.fixture
def school(prefect, made, tmp_path):
    """In wave 2024, grade G3 has five students."""
    folder, frame = tmp_path / "school", made.frame()
    folder.mkdir()
    (folder / "programme.yaml").write_text("model: 2pl\n")
    pd.DataFrame({"item_id": list(made.items)}).to_csv(folder / "items.csv", index=False)
    frame.drop(index=range(5, 150)).to_csv(tmp_path / "answers.csv", index=False)
    ingest(Programme.open(folder), Request((str(tmp_path / "answers.csv"),)))
    return folder


def last_run():
    from prefect import get_client
    from prefect.client.schemas.filters import FlowFilter
    from prefect.client.schemas.sorting import FlowRunSort

    with get_client(sync_client=True) as client:
        ours = FlowFilter(name={"any_": ["vertiscale-cluster"]})
        return client.read_flow_runs(flow_filter=ours, sort=FlowRunSort.START_TIME_DESC, limit=1)[0]


def test_each_grade_of_the_last_wave_is_clustered_and_nothing_else_changes(vertiscale, school, made):
    before = folder_hashes(school)
    outcome = vertiscale("cluster", school, *SIZES)
    assert outcome.status == 0, outcome.err
    assert last_run().state.name == "Clustered"
    assert folder_hashes(school) == before
    for grade in ("G3", "G4"):
        folder = school / "clusters" / "main" / "2025" / grade
        assert str(folder / "report.html") in outcome.out
        stored = pd.read_csv(folder / "students.csv")
        direct = cluster(made.frame("2025", grade), classes=3, fields=2).students
        assert (
            stored[["student_id", "class"]].to_numpy().tolist()
            == direct[["student_id", "class"]].to_numpy().tolist()
        )


def test_a_grade_too_small_does_not_hold_up_the_next(vertiscale, school, tmp_path):
    outcome = vertiscale("cluster", school, "--wave", 2024, "--out", tmp_path / "out", *SIZES)
    assert outcome.status == 2 and "Grade G3: Clustering needs at least 10 students" in outcome.err
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["G4"]
    assert last_run().state.name == "BadInput"


def test_bad_usage_is_named(vertiscale, school, tmp_path):
    for arguments, message in (
        ((school, "--wave", 1999), "Its waves are 2024, 2025"),
        ((school, "--subject", "art"), "no subject art"),
        ((school, "--ignore", "M001"), "its own rules"),
        ((tmp_path,), "not a programme"),
        ((tmp_path / "answers.csv",), "--out DIR"),
        ((tmp_path / "answers.csv", "--out", tmp_path / "out", "--wave", 2024), "programme's folder"),
    ):
        outcome = vertiscale("cluster", *arguments)
        assert outcome.status == 2 and message in outcome.err
