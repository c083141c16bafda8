"""The product in processes of its own, as an operator starts it, and what Prefect's server then holds."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx

_HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
LOOPBACK = {"127.0.0.1", "::1", "localhost"}


def until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.5)
    return found


class Machine:
    """None of the tests' own Prefect settings, and a proxy that must never be asked."""

    def __init__(self, folder):
        self.folder, self.proxy = folder, socket.create_server(("127.0.0.1", 0))
        self.proxy.setblocking(False)
        ours = ("PREFECT_", "DO_NOT_TRACK", "NO_PROXY", "no_proxy", "http_proxy", "PYTEST_", "CI")
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(ours)
        } | {
            "PREFECT_HOME": str(folder / "prefect-home"),
            "PYTHONPATH": os.pathsep.join(map(str, [_HERE / "watch", _HERE.parents[1]])),
            "WATCH_LOG": str(folder / "watch.log"),
            "HTTP_PROXY": f"http://127.0.0.1:{self.proxy.getsockname()[1]}",
        }

    @contextmanager
    def started(self, program, *arguments, **variables):
        """Yields the process, which has a group of its own, and a function that reads its output."""
        log = self.folder / f"{program}-{time.monotonic_ns()}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [BIN / program, *map(str, arguments)],
                env=self.environment | variables,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            yield process, log.read_text
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def run(self, program, *arguments, expect=0, **variables):
        with self.started(program, *arguments, **variables) as (process, said):
            assert process.wait(900) == expect, said()
            return said()

    @contextmanager
    def serving(self, folder):
        """Yields the process, its output and its API."""
        with self.started("vertiscale", "serve", folder, "--port", 0) as (process, said):
            until(lambda: "UI: " in said() or process.poll() is not None)
            assert process.poll() is None, said()
            with Api(said().partition("UI: ")[2].split()[0]) as api:
                yield process, said, api

    def watched(self):
        """Process, action and address."""
        return {tuple(line.split()) for line in (self.folder / "watch.log").read_text().splitlines()}

    def assert_only_loopback(self):
        used = {(action, host) for _, action, host in self.watched() if action.startswith("socket.")}
        assert {("socket.bind", "127.0.0.1"), ("socket.connect", "127.0.0.1")} <= used
        assert {(action, host) for action, host in used if host not in LOOPBACK} == set()
        with suppress(BlockingIOError):
            raise AssertionError(f"the proxy was asked: {self.proxy.accept()[0].recv(200)}")


class Api(httpx.Client):
    def __init__(self, address):
        super().__init__(base_url=f"{address}/api", trust_env=False, timeout=120)
        self.address = address

    def send(self, request, **options):
        """503 means that SQLite was busy, and Prefect's own client also tries again."""
        send = super().send
        return until(lambda: (answer := send(request, **options)).status_code != 503 and answer)

    def ask(self, path, **body):
        answer = self.post(path, json=body).raise_for_status()
        return answer.json() if answer.content else None

    def deployment(self, name):
        return self.get(f"deployments/name/{name}").raise_for_status().json()

    def runs(self, deployment, *types):
        return self.ask(
            "flow_runs/filter",
            flow_runs={"deployment_id": {"any_": [deployment["id"]]}, "state": {"type": {"any_": types}}},
            sort="EXPECTED_START_TIME_ASC",
        )

    def ended(self, deployment):
        return self.runs(deployment, "COMPLETED", "FAILED", "CRASHED", "CANCELLED")

    def start(self, deployment, **parameters):
        return self.ask(f"deployments/{deployment['id']}/create_flow_run", parameters=parameters)["id"]

    def state(self, run):
        return self.get(f"flow_runs/{run}").json()["state"]

    def outcome(self, deployment, **parameters):
        run = self.start(deployment, **parameters)
        until(lambda: run in [ended["id"] for ended in self.ended(deployment)])
        return self.state(run)

    def events(self, prefix, folder):
        of_programme = {"labels": {"vertiscale.programme": str(folder)}}
        chosen = {"event": {"prefix": [prefix]}, "resource": of_programme, "order": "ASC"}
        return self.ask("events/filter", filter=chosen)["events"]


def everything_in(home):
    """Each row of Prefect's database as text, and the bytes of every file beside it."""
    with closing(sqlite3.connect(home / "prefect.db")) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        rows = [str(database.execute(f'SELECT * FROM "{table}"').fetchall()) for (table,) in tables]
    files = [path.read_bytes().decode("latin-1") for path in home.rglob("*") if path.is_file()]
    return "\n".join(rows + files)
