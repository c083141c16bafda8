"""Which Prefect server a command reports to: PREFECT_API_URL, `vertiscale serve`, or a temporary one."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from flows.runtime.server import address, bypass_proxy, listen, running_server, served_at
from irt.errors import InputError


def quiet_prefect() -> None:
    """The terminal gets our own progress and one message. Prefect's log still goes to its server."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


@contextmanager
def prefect_session(folder: Path | None = None) -> Iterator[None]:
    """Import flows inside it."""
    quiet_prefect()
    bypass_proxy()
    from prefect.settings import PREFECT_API_URL, temporary_settings

    url = PREFECT_API_URL.value()
    if not url and folder and (served := served_at(folder)):
        url = f"{served}/api"
    with ExitStack() as stack:
        if url:
            stack.enter_context(temporary_settings({PREFECT_API_URL: url}))
            _require_answer(url)
        else:
            listener = stack.enter_context(listen())
            stack.enter_context(temporary_settings({PREFECT_API_URL: f"{address(listener)}/api"}))
            stack.enter_context(running_server(listener, temporary=True))
            stack.callback(_send_history)
        yield


def _require_answer(url: str) -> None:
    import httpx
    from prefect import get_client

    try:
        with get_client(sync_client=True) as client:
            client.hello()
    except httpx.HTTPStatusError as error:
        raise InputError(
            f"Prefect's server at {url} answers {error.response.status_code} {error.response.reason_phrase}. "
            "Check PREFECT_API_URL, and PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
        ) from None
    except httpx.HTTPError as error:
        raise InputError(
            f"Prefect's server at {url} does not answer ({error}). Start it, or unset PREFECT_API_URL."
        ) from None


def _send_history() -> None:
    """Logs and task runs reach the server in the background, so they must be sent before it stops."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all()
    EventsWorker.drain_all()
