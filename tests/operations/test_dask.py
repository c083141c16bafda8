import socket
from types import SimpleNamespace

import dask
import httpx
import pytest
from distributed import Client, LocalCluster, Security

from programme.hashing import folder_hashes
from programme.provenance import software
from tests.operations.processes import Machine
from tests.pipeline.school import School, one_grade, two_grades


def scores_and_items(school):
    files = folder_hashes(school.release())
    return [files[name] for name in ("scores.csv", "items.csv", "groups.csv")]


@pytest.fixture(scope="module")
def on_dask(tmp_path_factory):
    """`vertiscale run` with two workers and no server to report to."""
    machine = Machine(tmp_path_factory.mktemp("machine"))
    school = School.start(machine.folder / "school", two_grades().items, dask=2)
    school.drop(two_grades().frame("2024"), "2024")
    return SimpleNamespace(
        machine=machine, school=school, said=machine.run("vertiscale", "run", school.folder)
    )


def test_two_workers_give_the_scores_of_one_process(on_dask, prefect, tmp_path):
    alone = School.start(tmp_path / "school", two_grades().items)
    alone.run(two_grades().frame("2024"), "2024.csv")
    assert scores_and_items(on_dask.school) == scores_and_items(alone)
    assert "Traceback" not in on_dask.said


def test_one_process_does_its_linear_algebra_in_one_thread_as_the_workers_do(on_dask):
    """Small fits hide the difference, since BLAS keeps small matrices to one thread anyway."""
    script = "import flows.cli, numpy, scipy.linalg, psutil; print(psutil.Process().num_threads())"
    assert on_dask.machine.run("python", "-Pc", script, OPENBLAS_NUM_THREADS="2") == "1\n"


def test_the_workers_fit_and_no_process_loads_prefect(on_dask):
    def importing(module):
        return {process for process, *what in on_dask.machine.watched() if what == ["import", module]}

    assert (len(importing("jax")), importing("prefect")) == (3, set())


def test_a_run_leaves_the_users_prefect_and_its_server_alone(on_dask):
    on_dask.machine.assert_nothing_else_was_touched()


def test_only_the_run_can_use_its_dask_scheduler():
    from flows.runtime.dask_runner import connected

    with connected(0) as client:
        scheduler = client.scheduler_info()
        assert scheduler["address"].startswith("tls://127.0.0.1:")
        with pytest.raises(OSError):
            Client(scheduler["address"], security=Security.temporary(), timeout=1)
        pages = f"http://127.0.0.1:{scheduler['services']['dashboard']}"
        assert httpx.get(f"{pages}/json/identity.json", trust_env=False).status_code == 404


@pytest.fixture
def with_scheduler(school):
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:
        school.set_rules(dask=cluster.scheduler_address)
        yield school


@pytest.mark.slow
def test_fits_go_to_a_scheduler_at_an_address(with_scheduler, second_year):
    assert "Sent to Dask: link main 2025" in with_scheduler.run(one_grade().frame("2025"), "2025.csv")
    assert scores_and_items(with_scheduler) == scores_and_items(second_year)


@pytest.mark.slow
def test_a_worker_with_other_versions_fits_nothing(with_scheduler, monkeypatch):
    monkeypatch.setattr("flows.runtime.dask_runner.software", lambda: software() | {"jax": "9.9"})
    said = with_scheduler.run(one_grade().frame("2025"), "2025.csv", expect=2)
    assert f"A Dask worker has jax {software()['jax']}, not 9.9" in said


def test_a_scheduler_that_does_not_answer_is_named(school):
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        deaf.bind(("127.0.0.1", 0))
        school.set_rules(dask=(address := f"tcp://127.0.0.1:{deaf.getsockname()[1]}"))
        assert "Nothing new" in school.do("run")
        said = school.run(one_grade().frame("2025"), "2025.csv", expect=2)
    assert f"No Dask scheduler answers at {address}" in said
