"""A Prefect server on loopback. It runs in a thread, so not even `kill -9` leaves one behind."""

import os
import socket
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from threading import Thread
from typing import TYPE_CHECKING

from flows.runtime.homes import LOOPBACK
from irt.errors import InputError

if TYPE_CHECKING:
    from starlette.routing import Route


def listen(port: int) -> socket.socket:
    """Port 0 means any free port."""
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"Port {port} cannot be used: {reason}. Choose another with --port.") from None


def address(listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}"


@contextmanager
def running_server(listener: socket.socket, login: str, routes: Sequence["Route"]) -> Iterator[None]:
    """The `routes` come before Prefect's own."""
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    from flows.runtime.access import owner_only

    app = create_app(final=True)
    app.router.routes[:0] = routes
    # Without the timeout, a browser that still shows the UI would keep the server from stopping.
    server = uvicorn.Server(
        uvicorn.Config(owner_only(app, login), lifespan="on", log_config=None, timeout_graceful_shutdown=2)
    )
    thread = Thread(target=copy_context().run, args=(server.run, [listener]), daemon=True)
    home, path = get_current_settings().home, [*sys.path]
    thread.start()
    while thread.is_alive() and not server.started:
        time.sleep(0.05)
    # The migrations put the current folder first, where a team's `tasks.py` would hide Vertiscale's package.
    sys.path[:] = path
    if not server.started:
        raise InputError(
            f"Prefect's server cannot use {home / 'prefect.db'}. Make room on the disk, or move that file "
            "away. It holds Vertiscale's history of runs and its automations, but no answers or scores."
        )
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
