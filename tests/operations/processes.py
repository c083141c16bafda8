"""The product in processes of its own, as an operator starts it, and what Prefect's server then holds."""

import base64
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
import platformdirs
from websockets import InvalidStatus
from websockets.sync.client import connect

from programme.hashing import folder_hashes

_HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
LOOPBACK = {"127.0.0.1", "::1", "localhost"}
ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


def until(condition, seconds=400):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.5)
    return found


class Machine:
    """A user who also uses Prefect for other work, in a folder with that work's `flows/` and `tasks.py`.

    The proxy and the servers in the profile and in prefect.toml are one listener, which nothing may call.
    """

    def __init__(self, folder):
        self.folder, self.elsewhere = folder, socket.create_server(("127.0.0.1", 0))
        self.elsewhere.setblocking(False)
        elsewhere = f"http://127.0.0.1:{self.elsewhere.getsockname()[1]}"
        self.home, self.work = folder / "home", folder / "work"
        theirs = {
            "home/.prefect/profiles.toml": (
                f'active = "work"\n[profiles.work]\nPREFECT_API_URL = "{elsewhere}/api"\n'
            ),
            "work/prefect.toml": (
                f'api.url = "{elsewhere}/api"\n'
                f'server.database.connection_url = "sqlite+aiosqlite:///{self.home}/.prefect/prefect.db"\n'
            ),
            "work/flows/__init__.py": "",
            "work/tasks.py": "",
        }
        for name, text in theirs.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        with closing(sqlite3.connect(self.home / ".prefect/prefect.db")) as database:
            database.execute("CREATE TABLE theirs (run TEXT)")
        self._their_prefect = folder_hashes(self.home / ".prefect")
        ours = (
            "PREFECT_",
            "DO_NOT_TRACK",
            "NO_PROXY",
            "no_proxy",
            "http_proxy",
            "PYTEST_",
            "CI",
            "XDG_STATE",
        )
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(ours)
        } | {
            "HOME": str(self.home),
            "XDG_CACHE_HOME": str(platformdirs.user_cache_path()),  # What JAX compiled is there.
            "PYTHONPATH": os.pathsep.join(map(str, [_HERE / "watch", _HERE.parents[1]])),
            "WATCH_LOG": str(folder / "watch.log"),
            "HTTP_PROXY": elsewhere,
        }

    @contextmanager
    def started(self, program, *arguments, **variables):
        """Yields the process, which has a group of its own, and a function that reads its output."""
        log = self.folder / f"{program}-{time.monotonic_ns()}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [BIN / program, *map(str, arguments)],
                env=self.environment | variables,
                cwd=self.work,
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
            login = Path(said().partition("name:password in ")[2].splitlines()[0]).read_text().strip()
            with Api(said().partition("UI: ")[2].split()[0], login) as api:
                yield process, said, api

    def watched(self):
        """Process, action and address."""
        return {tuple(line.split()) for line in (self.folder / "watch.log").read_text().splitlines()}

    def assert_nothing_else_was_touched(self):
        used = {(action, host) for _, action, host in self.watched() if action.startswith("socket.")}
        assert {("socket.bind", "127.0.0.1"), ("socket.connect", "127.0.0.1")} <= used
        assert {(action, host) for action, host in used if host not in LOOPBACK} == set()
        with suppress(BlockingIOError):
            raise AssertionError(f"another server was called: {self.elsewhere.accept()[0].recv(200)}")
        assert folder_hashes(self.home / ".prefect") == self._their_prefect


class Api(httpx.Client):
    def __init__(self, address, login):
        super().__init__(
            base_url=f"{address}/api", auth=tuple(login.split(":")), trust_env=False, timeout=120
        )
        self.address, self.login = address, login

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
        return self.runs(deployment, *ENDED)

    def start(self, deployment, **parameters):
        return self.ask(f"deployments/{deployment['id']}/create_flow_run", parameters=parameters)["id"]

    def state(self, run):
        return self.get(f"flow_runs/{run}").json()["state"]

    def final_state(self, run):
        return until(lambda: (state := self.state(run))["type"] in ENDED and state)

    def outcome(self, deployment, **parameters):
        return self.final_state(self.start(deployment, **parameters))

    def tasks(self, run):
        return self.ask("task_runs/filter", flow_runs={"id": {"any_": [run]}})

    def artifact(self, key):
        """Its text as a reader sees it, without Markdown's escapes."""
        return self.get(f"artifacts/{key}/latest").raise_for_status().json()["data"].replace("\\", "")

    def events(self, prefix, folder):
        of_programme = {"labels": {"vertiscale.programme": str(folder)}}
        chosen = {"event": {"prefix": [prefix]}, "resource": of_programme, "order": "ASC"}
        return self.ask("events/filter", filter=chosen)["events"]


def answers_to(address, **headers):
    """The status codes that a request for runs and a websocket for events get, with these headers."""
    host = headers.pop("Host", address.removeprefix("http://"))
    # There is no Content-Type, as in a request that a web page may send without asking first.
    runs = httpx.post(
        f"{address}/api/flow_runs/filter", content="{}", headers=headers | {"Host": host}, trust_env=False
    )
    with socket.create_connection(("127.0.0.1", httpx.URL(address).port)) as connection:
        try:
            with connect(
                f"ws://{host}/api/events/out", sock=connection, additional_headers=headers
            ) as events:
                return runs.status_code, events.response.status_code
        except InvalidStatus as refusal:
            return runs.status_code, refusal.response.status_code


def basic(login):
    return {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}


def everything_in(home):
    """Each row of Prefect's database as text, and the bytes of every file beside it."""
    with closing(sqlite3.connect(next(home.glob("prefect*.db")))) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        rows = [str(database.execute(f'SELECT * FROM "{table}"').fetchall()) for (table,) in tables]
    files = [path.read_bytes().decode("latin-1") for path in home.rglob("*") if path.is_file()]
    return "\n".join(rows + files)
