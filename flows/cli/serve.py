"""The command `serve`."""

import logging
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from flows.cli.arguments import Folder

log = logging.getLogger("vertiscale")


def serve(
    folder: Folder,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. With 0, any free one.")] = 4200,
) -> None:
    """Start the Prefect server, its UI and the schedule that watches the inbox."""
    import asyncio

    from flows.runtime.homes import keep_login, sole_server
    from flows.runtime.server import address, listen, running_server
    from programme.programme import Programme, disk_errors

    folder = folder.resolve()
    programme = Programme.open(folder)
    _ = programme.catalogue  # A mistake in the rules need not wait for Prefect to start.
    with disk_errors(), sole_server(folder) as notice, listen(port) as listener, ExitStack() as last:
        # The variable is removed, or Prefect would ask for the same password a second time.
        login = keep_login(folder, os.environ.pop("PREFECT_SERVER_API_AUTH_STRING", None))
        _configure_prefect(folder, address(listener), login)
        from flows.runtime.reports import report_route
        from flows.runtime.serving import schedule_of, serve_deployments

        schedule = schedule_of(programme.rules.schedule)
        log.info("Starting Prefect's server")
        with running_server(listener, login, [report_route(folder)]):
            asyncio.run(serve_deployments(folder, schedule, address(listener), notice))
            # A `vertiscale run` that is under way reports to this server, so the server waits for it.
            last.enter_context(programme.locked())
            notice.unlink()
    log.info("Stopped.")


def _configure_prefect(folder: Path, address: str, login: str) -> None:
    """Call this before Prefect is imported."""
    from flows.runtime.homes import server_home, shared_home, use_home

    use_home(server_home(folder))
    os.chdir(folder)  # Prefect reads settings from the current folder, which may belong to other work.
    os.environ.update(PREFECT_API_URL=f"{address}/api", PREFECT_API_AUTH_STRING=login)
    for name, value in {
        "PREFECT_UI_API_URL": "/api",  # Without a host, the UI also works through an SSH tunnel.
        "PREFECT_UI_STATIC_DIRECTORY": str(shared_home() / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    }.items():
        os.environ.setdefault(name, value)


COMMANDS = [serve]
