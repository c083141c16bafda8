"""Runs in processes that can be killed, and what must hold afterwards. benchmarks/crashes.py uses it too."""

import json
import multiprocessing
import os
import resource
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from uuid import uuid4

from flows.cli import main
from programme.hashing import folder_hashes

# Each run is forked from a process that has done the imports, which would be most of its time.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        __name__,
        "flows.update",
        "flows.wave",
        "irt.inference.sampling",
        "great_expectations",
        "data_checks.wave",
    ]
)
_CHANGES = ("os.rename", "os.symlink", "os.mkdir", "os.chmod", "os.remove", "shutil.rmtree")


class Run:
    """`vertiscale run` in a process of its own."""

    def __init__(self, school, kill_before_change=None, largest_file=None, log_folder=None):
        self.log = (log_folder or school.folder.parent) / f"{uuid4()}.log"
        arguments = (school.folder, dict(os.environ), self.log, kill_before_change, largest_file)
        self.process = _PROCESSES.Process(target=_run, args=arguments)
        self.process.start()

    def wait(self):
        self.process.join(900)
        return self.process.exitcode

    @property
    def said(self):
        return self.log.read_text() if self.log.exists() else ""

    @property
    def changes(self):
        """What it did to the programme's files, in order, but for what DuckDB does by itself."""
        return [line.split(maxsplit=1)[1] for line in self.said.splitlines() if line.startswith("change ")]


def _run(folder, environment, log, kill_before_change, largest_file):
    os.environ.update(environment)
    output, done = log.open("w", buffering=1), []

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in _CHANGES) and f"{folder}/" in (path := str(arguments[event == "os.symlink"])):
            if len(done) == kill_before_change:
                os.kill(os.getpid(), signal.SIGKILL)
            done.append(path)
            if not largest_file:
                print("change", event, Path(path).relative_to(folder), file=output)

    sys.addaudithook(watch)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    with redirect_stdout(output), redirect_stderr(output):
        main(["run", str(folder)])


def numbers(folder):
    """The hashes of a release's tables. Its report and manifest carry the time."""
    return {name: sha256 for name, sha256 in folder_hashes(folder).items() if name.endswith(".csv")}


def whole_release(school, undisturbed):
    """The number of the release in latest/, which has every file of its manifest and the right tables."""
    files = folder_hashes(school.release())
    del files["manifest.json"]
    assert files == json.loads((school.release() / "manifest.json").read_text())["files"]
    number = school.release().resolve().name
    assert numbers(school.release()) == numbers(undisturbed.release(number))
    return int(number)


def assert_the_next_run_finishes(school, undisturbed):
    school.do("run", "--scheduled")
    assert whole_release(school, undisturbed) == undisturbed.status()["live_release"]
    assert school.live()[0] == undisturbed.live()[0]
    for kind in ("published", "review"):
        found, expected = (
            [path.name for path in own.folder.glob(f"{kind}/main/*")] for own in (school, undisturbed)
        )
        assert sorted(found) == sorted(expected)
