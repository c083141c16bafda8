"""Where Vertiscale's Prefect servers keep their files. The user's own `~/.prefect` is never used.

A server migrates the database in its home, after which an older Prefect cannot open it. And the active
profile in that home may name Prefect Cloud, where nobody asked for findings to go.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import platformdirs
from filelock import FileLock, Timeout

from irt.errors import InputError

LOOPBACK = "127.0.0.1"


class Served(NamedTuple):
    address: str
    login: str


def shared_home() -> Path:
    """For commands that report to a server, and for the files of the UI, which differ between versions."""
    return platformdirs.user_state_path("vertiscale") / f"prefect-{version('prefect')}"


def server_home(folder: Path) -> Path:
    """For `vertiscale serve` on this programme."""
    return folder.resolve() / ".prefect"


def login_file(folder: Path) -> Path:
    return server_home(folder) / "login"


def make_private(home: Path) -> None:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    home.chmod(0o700)


def use_home(home: Path) -> None:
    """Call this before Prefect is imported, which is when it reads its settings."""
    make_private(home)
    os.environ.pop("PREFECT_PROFILE", None)
    os.environ.update(
        PREFECT_HOME=str(home),
        PREFECT_PROFILES_PATH=str(home / "profiles.toml"),
        # This outranks a database that the user's shell or a prefect.toml names for a server of their own.
        PREFECT_SERVER_DATABASE_CONNECTION_URL=f"sqlite+aiosqlite:///{home / 'prefect.db'}",
    )
    # The terminal gets Vertiscale's progress and one message. Prefect's log still goes to its server.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    # With HTTP_PROXY set, as it is in many schools, even requests to loopback would go to the proxy.
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if exempt != "*" and LOOPBACK not in exempt.split(","):
        os.environ["no_proxy"] = ",".join(filter(None, [exempt, LOOPBACK]))


def keep_login(folder: Path, chosen: str | None) -> str:
    """The `name:password` of a served programme: the chosen one, else the one it had, else a new one."""
    path = login_file(folder)
    path.touch(mode=0o600)
    path.chmod(0o600)
    login = chosen or path.read_text("utf-8").strip() or f"admin:{secrets.token_urlsafe(24)}"
    if not all(login.partition(":")):
        source = "PREFECT_SERVER_API_AUTH_STRING" if chosen else path
        raise InputError(f"{source} must hold a name and a password, in the form `name:password`.")
    path.write_text(f"{login}\n", "utf-8")
    return login


@contextmanager
def sole_server(folder: Path) -> Iterator[Path]:
    """Yields the file in which the server leaves its address for `served`."""
    make_private(home := server_home(folder))
    try:
        held = FileLock(home / "serving.lock").acquire(timeout=1)
    except Timeout:
        other = served(folder)
        where = f"at {other.address}" if other else "by a server that is still starting"
        raise InputError(f"{folder} is served already, {where}.") from None
    with held:
        (home / "address").unlink(missing_ok=True)
        yield home / "address"


def served(folder: Path) -> Served | None:
    """This user's running `vertiscale serve` on the programme. A killed one holds its lock no longer."""
    home = server_home(folder)
    try:
        found = Served((home / "address").read_text("utf-8"), login_file(folder).read_text("utf-8").strip())
        with FileLock(home / "serving.lock", timeout=0):
            return None
    except Timeout:
        return found
    except (FileNotFoundError, PermissionError):
        return None
