import signal
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import pytest

from tests.operations.crashes import Run, assert_the_next_run_finishes, whole_release
from tests.operations.processes import until
from tests.pipeline.school import School, one_grade


@pytest.fixture(autouse=True)
def no_server(monkeypatch):
    """Reporting to Prefect would be most of each run's time, and test_serve.py kills runs that do report."""
    monkeypatch.delenv("PREFECT_API_URL", raising=False)


@pytest.fixture(scope="module")
def delivered(first_year, tmp_path_factory):
    """Release 1 is live, and the next wave lies in the inbox."""
    school = first_year.copy(tmp_path_factory.mktemp("delivered") / "school")
    school.drop(one_grade().frame("2025"), "2025")
    return school


@pytest.fixture(scope="module")
def prepared(delivered):
    """Release 2 is written, so a run has only to publish it."""
    school = delivered.copy(delivered.folder.with_name("prepared"))
    school.set_rules(approval="manual")
    school.do("run")
    school.set_rules(approval="automatic")
    return school


@pytest.fixture(scope="module")
def undisturbed(prepared):
    school = prepared.copy(prepared.folder.with_name("undisturbed"))
    school.do("run")
    return school


def test_a_kill_at_each_step_of_a_publication_leaves_one_whole_release(prepared, undisturbed, tmp_path):
    whole = Run(prepared.copy(tmp_path / "whole"))
    assert whole.wait() == 0, whole.said
    # Of the many like steps that copy one file after another, the first and the last.
    like = groupby(enumerate(whole.changes), lambda step: ".incoming/" in step[1] or step[0])
    moments = sorted({step[0] for _, steps in like for own in [list(steps)] for step in (own[0], own[-1])})
    live = set()
    for moment in moments:
        school = prepared.copy(tmp_path / str(moment))
        assert Run(school, kill_before_change=moment).wait() == -signal.SIGKILL
        live.add((whole_release(school, undisturbed), school.status()["live_release"]))
        assert_the_next_run_finishes(school, undisturbed)
    # Kills fell before the store's commit, between that and the move of the link, and after both.
    assert live == {(1, 1), (1, 2), (2, 2)}


@pytest.mark.slow
def test_a_kill_while_a_release_is_written_loses_nothing(delivered, undisturbed, tmp_path):
    school = delivered.copy(tmp_path / "school")
    run = Run(school, kill_before_change=10)
    assert run.wait() == -signal.SIGKILL
    assert "review/main/2/" in run.changes[-1]
    assert whole_release(school, undisturbed) == 1
    assert_the_next_run_finishes(school, undisturbed)


def test_no_room_for_the_release_loses_nothing(prepared, undisturbed, tmp_path):
    """A limit on the size of files stands in for a full disk here. The benchmark fills a real one."""
    school = prepared.copy(tmp_path / "school")
    run = Run(school, largest_file=20_000)
    assert run.wait() == 2, run.said
    assert "Nothing was lost" in run.said
    assert whole_release(school, undisturbed) == 1
    assert_the_next_run_finishes(school, undisturbed)


def test_no_room_for_the_store_to_grow_loses_nothing(prepared, undisturbed, tmp_path):
    school = prepared.copy(tmp_path / "school")
    assert Run(school, largest_file=(school.folder / "review/main/2/report.html").stat().st_size).wait() == 0
    assert (school.folder / "store.duckdb.wal").exists()  # Only this holds the commit.
    assert_the_next_run_finishes(school, undisturbed)


def test_two_runs_at_once_give_one_release(delivered, undisturbed, tmp_path):
    school = delivered.copy(tmp_path / "school")
    runs = [Run(school), Run(school)]
    assert [run.wait() for run in runs] == [0, 0], [run.said for run in runs]
    first, second = sorted((run.said for run in runs), key=lambda said: "Nothing new" in said)
    assert "Release 2 of main is live" in first
    assert "Waiting for another run" in second
    assert "Nothing new" in second
    assert_the_next_run_finishes(school, undisturbed)


@pytest.fixture
def held(prepared, tmp_path):
    """A programme whose store an analyst has open, until the process's input is closed."""
    school = prepared.copy(tmp_path / "school")
    script = (
        "import sys, duckdb; store = duckdb.connect(sys.argv[1], read_only=True); print(); sys.stdin.read()"
    )
    command = [sys.executable, "-uc", script, school.folder / "store.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as analyst:
        analyst.stdout.readline()
        yield school, analyst


def test_a_run_waits_for_someone_who_holds_the_store(held, undisturbed):
    school, analyst = held
    run = Run(school)
    until(lambda: "Waiting for another program to close" in run.said)
    analyst.stdin.close()
    assert run.wait() == 0, run.said
    assert whole_release(school, undisturbed) == 2


def test_a_run_says_so_when_the_store_stays_held(held, undisturbed, monkeypatch):
    school, analyst = held
    monkeypatch.setattr("programme.store.database.PATIENCE", 1.5)
    assert "Another program has held" in school.do("run", expect=2)
    assert whole_release(school, undisturbed) == 1
    analyst.communicate()
    assert_the_next_run_finishes(school, undisturbed)


@pytest.mark.slow
def test_the_documented_backup_waits_for_a_run_and_restores(prepared, undisturbed, tmp_path):
    page = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    backup, restore = (
        next(line for line in page.splitlines() if flag in line) for flag in ("tar -c", "tar -x")
    )
    school = prepared.copy(tmp_path / "exams")
    with school.programme.locked():
        saving = subprocess.Popen(backup, shell=True, cwd=tmp_path)
        with pytest.raises(subprocess.TimeoutExpired):
            saving.wait(1)
    assert saving.wait() == 0
    subprocess.run(restore, shell=True, cwd=tmp_path, check=True)
    restored = School(tmp_path / "restored")
    assert restored.live() == school.live()
    assert_the_next_run_finishes(restored, undisturbed)
