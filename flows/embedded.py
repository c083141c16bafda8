"""Running a flow from the command line: on the server that PREFECT_API_URL names, or on a temporary one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from irt.errors import InputError

_PATIENCE = 10
"""Seconds to wait for the temporary server to record the last task runs."""


@contextmanager
def prefect_session() -> Iterator[None]:
    """Import flows inside it."""
    # The terminal gets our own progress and one message. Prefect's log still goes to its server.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from prefect import get_client
    from prefect.settings import get_current_settings

    url = get_current_settings().api.url
    with get_client(sync_client=True) as client:
        if url and (error := client.api_healthcheck()):
            raise InputError(
                f"Prefect's server at {url} does not answer ({error}). Start it, or unset PREFECT_API_URL."
            )
    try:
        yield
    finally:
        if not url:
            _wait_for_history()


def _wait_for_history() -> None:
    """Task runs reach the server as events, and a temporary server stops with this process."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all()
    EventsWorker.drain_all()
