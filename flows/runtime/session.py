"""Which Prefect server a command reports to: that of PREFECT_API_URL, `vertiscale serve`, or none."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from flows.runtime.homes import served, shared_home, use_home
from irt.errors import InputError
from programme.programme import disk_errors

BY_COMMAND = "command"
"""The tag of the runs that a command reports to its programme's own `vertiscale serve`."""

log = logging.getLogger("vertiscale")


@contextmanager
def server_for(folder: Path) -> Iterator[Callable[..., str] | None]:
    """Yields a function that runs a flow on the folder and returns its message, or None without a server.

    Import flows inside it, so that Prefect starts with Vertiscale's settings.
    """
    # Only the variable counts. A profile, a .env file or a prefect.toml was written for other work.
    named, own = os.environ.get("PREFECT_API_URL", "").rstrip("/"), served(folder)
    if own and named in ("", f"{own.address}/api"):
        url, login, tags = f"{own.address}/api", own.login, [BY_COMMAND]
    else:
        url, login, tags = named, os.environ.get("PREFECT_API_AUTH_STRING", ""), []
    if not url:
        yield None
        return
    with disk_errors():
        use_home(shared_home())
    with _connected(url, login or None):
        yield partial(_run, folder, tags)


def _run(folder: Path, tags: list[str], flow: Callable[..., Any], **parameters: object) -> str:
    import prefect

    from tasks.states import result

    with prefect.tags(*tags):
        state = flow(str(folder), **parameters, return_state=True)
    result(state)
    return state.message or ""


@contextmanager
def _connected(url: str, login: str | None) -> Iterator[None]:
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
