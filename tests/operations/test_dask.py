import socket
from types import SimpleNamespace

import dask
import httpx
import psutil
import pytest
from distributed import Client, LocalCluster, Security

from programme.hashing import folder_hashes
from programme.provenance import software
from tests.operations.processes import Machine, answers_to, everything_in, until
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
    with machine.started("vertiscale", "run", school.folder) as (process, said):
        until(lambda: "Starting 2 Dask workers" in said() or process.poll() is not None)
        assert process.poll() is None, said()
        # The run's first listener is Prefect's server.
        first = min(listeners(process.pid), key=lambda listener: listener.fd)
        strangers = answers_to(f"http://127.0.0.1:{first.laddr.port}")
        assert process.wait(900) == 0, said()
        return SimpleNamespace(machine=machine, school=school, said=said(), strangers=strangers)


def listeners(pid):
    return [own for own in psutil.Process(pid).net_connections() if own.status == psutil.CONN_LISTEN]


def test_two_workers_give_the_scores_of_one_process(on_dask, prefect, tmp_path):
    alone = School.start(tmp_path / "school", two_grades().items)
    alone.run(two_grades().frame("2024"), "2024.csv")
    assert scores_and_items(on_dask.school) == scores_and_items(alone)
    assert "Traceback" not in on_dask.said


def test_one_process_does_its_linear_algebra_in_one_thread_as_the_workers_do(on_dask):
    """Small fits hide the difference, since BLAS keeps small matrices to one thread anyway."""
    script = "import flows.cli, numpy, scipy.linalg, psutil; print(psutil.Process().num_threads())"
    assert on_dask.machine.run("python", "-Pc", script, OPENBLAS_NUM_THREADS="2") == "1\n"


def test_the_workers_fit_and_need_no_prefect(on_dask):
    def importing(module):
        return {process for process, *what in on_dask.machine.watched() if what == ["import", module]}

    assert len(importing("jax") - importing("prefect")) == 2


def test_a_run_leaves_the_users_prefect_and_its_server_alone(on_dask):
    on_dask.machine.assert_nothing_else_was_touched()


def test_the_temporary_server_asks_for_a_password(on_dask):
    assert on_dask.strangers == (401, 401)


def test_only_the_run_can_use_its_dask_scheduler():
    from flows.runtime.dask_runner import connected

    with connected(0) as client:
        scheduler = client.scheduler_info()
        assert scheduler["address"].startswith("tls://127.0.0.1:")
        with pytest.raises(OSError):
            Client(scheduler["address"], security=Security.temporary(), timeout=1)
        pages = f"http://127.0.0.1:{scheduler['services']['dashboard']}"
        assert httpx.get(f"{pages}/json/identity.json", trust_env=False).status_code == 404


def test_the_history_of_a_run_is_whole_and_names_no_student(on_dask):
    (database,) = on_dask.machine.home.glob("**/vertiscale/*/prefect.db")
    assert database.parent.stat().st_mode & 0o077 == 0
    held = everything_in(database.parent)
    assert "calibrate main 2024 grade G4" in held
    assert "publish main release 1" in held
    assert [student for student in two_grades().abilities["student_id"] if student in held] == []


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
