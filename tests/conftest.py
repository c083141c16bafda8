import logging
import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

import flows  # noqa: F401  Its defaults must be set before NumPy and Prefect are imported.

# The tests use neither the developer's Prefect server nor the folders in which Prefect keeps its history.
_homes = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
os.environ.update(PREFECT_HOME=_homes.name, XDG_STATE_HOME=_homes.name)
os.environ.pop("PREFECT_API_URL", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def lacking(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    """Public exam data with other programs' results. It keeps its own licences, so it lies outside."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        lacking(f"No reference data in {folder}")
    return folder


@pytest.fixture(scope="session")
def chromium():
    return (
        shutil.which("chromium") or shutil.which("chromium-browser") or lacking("Chromium is not on the PATH")
    )


@pytest.fixture(scope="session")
def prefect():
    """One Prefect server for the process, since starting one is slow."""
    from prefect.settings import PREFECT_API_URL
    from prefect.testing.utilities import prefect_test_harness

    with prefect_test_harness(server_startup_timeout=180), pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_API_URL", PREFECT_API_URL.value())
        yield


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def vertiscale(capsys):
    """Runs the command in this process, which saves its imports."""
    from flows.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    yield run
    logging.getLogger("vertiscale").handlers.clear()  # They write to this test's captured stream.
