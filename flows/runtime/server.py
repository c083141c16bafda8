"""A Prefect server on loopback. It lives in a thread, so not even `kill -9` leaves one behind."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from pathlib import Path
from threading import Thread

from filelock import FileLock, Timeout

from irt.errors import InputError

LOOPBACK = "127.0.0.1"


def listen(port: int = 0) -> socket.socket:
    """Port 0 is any free one."""
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"Port {port} cannot be used: {reason}. Choose another with --port.") from None


def address(listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}"


def bypass_proxy() -> None:
    """With HTTP_PROXY set, as it is in many schools, even requests to loopback would go to the proxy."""
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if exempt != "*":
        os.environ["no_proxy"] = ",".join(filter(None, [exempt, LOOPBACK]))


@contextmanager
def running_server(listener: socket.socket, *, temporary: bool) -> Iterator[None]:
    """A temporary server has no UI and no scheduler."""
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    app = create_app(ephemeral=temporary, final=True)
    # The timeout is for the connections of a UI that is still open.
    server = uvicorn.Server(uvicorn.Config(app, lifespan="on", log_config=None, timeout_graceful_shutdown=2))
    thread = Thread(target=copy_context().run, args=(server.run, [listener]), daemon=True)
    home = get_current_settings().home
    with FileLock(home / "starting.lock"):  # Two servers must not create the database's tables at once.
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.05)
    if not server.started:
        raise InputError(
            f"Prefect's server cannot use its database in {home}. That holds only the history of runs: "
            "make room on the disk, or move prefect.db away."
        )
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


def server_home(folder: Path) -> Path:
    """Where `vertiscale serve` keeps Prefect's database."""
    return folder.resolve() / ".prefect"


@contextmanager
def sole_server(folder: Path) -> Iterator[Path]:
    """Yields the file in which to leave the server's address for `served_at`."""
    home = server_home(folder)
    try:
        held = FileLock(home / "serving.lock").acquire(timeout=1)
    except Timeout:
        raise InputError(f"{folder} is served already, at {served_at(folder) or 'a port to come'}.") from None
    with held:
        (home / "address").unlink(missing_ok=True)
        yield home / "address"


def served_at(folder: Path) -> str | None:
    """The address of the `vertiscale serve` that runs on this programme. Its lock dies with it."""
    home = server_home(folder)
    try:
        found = (home / "address").read_text("utf-8")
        with FileLock(home / "serving.lock", timeout=0):
            return None
    except Timeout:
        return found
    except FileNotFoundError:
        return None
