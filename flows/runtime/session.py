"""Which Prefect server a command reports to: PREFECT_API_URL, `vertiscale serve`, or a temporary one."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from flows.runtime.homes import new_login, served, shared_home, use_home
from flows.runtime.server import address, listen, running_server
from irt.errors import InputError
from programme.programme import disk_errors

BY_COMMAND = "command"
"""The tag of the runs that a command reports to its programme's own `vertiscale serve`."""

log = logging.getLogger("vertiscale")


@contextmanager
def prefect_session(folder: Path | None = None) -> Iterator[None]:
    """Import flows inside it, so that Prefect starts with Vertiscale's settings."""
    with disk_errors():
        use_home(shared_home())
    # Only the variable counts. A profile, a .env file or a prefect.toml was written for other work.
    named = os.environ.get("PREFECT_API_URL", "").rstrip("/")
    own = served(folder) if folder else None
    if own and named in ("", f"{own.address}/api"):
        from prefect import tags

        with _running_elsewhere(f"{own.address}/api", own.login), tags(BY_COMMAND):
            yield
    else:
        with _running_elsewhere(named, os.environ.get("PREFECT_API_AUTH_STRING")) if named else _temporary():
            yield


@contextmanager
def _temporary() -> Iterator[None]:
    from prefect import settings
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    login = new_login()
    with listen() as listener:
        updates: dict[Any, str] = {
            settings.PREFECT_API_URL: f"{address(listener)}/api",
            settings.PREFECT_API_AUTH_STRING: login,
            # Otherwise the server would also ask for a password that the user set for a server of their own.
            settings.PREFECT_SERVER_API_AUTH_STRING: login,
        }
        with settings.temporary_settings(updates), running_server(listener, login, temporary=True):
            try:
                yield
            finally:
                # Logs and task runs are sent in the background, and must arrive before the server stops.
                APILogWorker.drain_all()
                EventsWorker.drain_all()


@contextmanager
def _running_elsewhere(url: str, login: str | None) -> Iterator[None]:
    import httpx
    from prefect import get_client, settings

    parts = urlsplit(url)
    shown = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    log.info("Reporting to Prefect's server at %s", shown)
    with settings.temporary_settings(
        {settings.PREFECT_API_URL: url, settings.PREFECT_API_AUTH_STRING: login}
    ):
        try:
            with get_client(sync_client=True) as client:
                client.hello()
        except httpx.HTTPStatusError as error:
            answer = f"{error.response.status_code} {error.response.reason_phrase}"
            raise InputError(
                f"Prefect's server at {shown} answers {answer}. "
                "Check PREFECT_API_URL, and PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
            ) from None
        except httpx.HTTPError as error:
            raise InputError(
                f"Prefect's server at {shown} does not answer ({error}). Start it, or unset PREFECT_API_URL."
            ) from None
        yield
