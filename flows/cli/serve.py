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

    from flows.runtime.server import address, listen, running_server, server_home, sole_server
    from programme.programme import Programme, disk_errors

    programme = Programme.open(folder)
    _ = programme.catalogue  # A mistake in the rules need not wait for Prefect to start.
    with disk_errors(), sole_server(folder) as notice, listen(port) as listener, ExitStack() as last:
        _configure_prefect(server_home(folder), address(listener))
        from flows.runtime.serving import schedule_of, serve_deployments

        schedule = schedule_of(programme.rules.schedule)
        log.info("Starting Prefect's server")
        with running_server(listener, temporary=False):
            asyncio.run(serve_deployments(folder, schedule, address(listener), notice))
            # A `vertiscale run` that is under way reports to this server.
            last.enter_context(programme.locked())
            notice.unlink()
    log.info("Stopped.")


def _configure_prefect(home: Path, address: str) -> None:
    """Before Prefect is imported."""
    import platformdirs

    from flows.runtime.server import bypass_proxy
    from flows.runtime.session import quiet_prefect

    quiet_prefect()
    bypass_proxy()
    os.environ.update(PREFECT_HOME=str(home), PREFECT_API_URL=f"{address}/api")
    for name, value in {
        "PREFECT_UI_API_URL": "/api",  # So that the UI also works through an SSH tunnel.
        "PREFECT_UI_STATIC_DIRECTORY": str(platformdirs.user_cache_path("vertiscale") / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    }.items():
        os.environ.setdefault(name, value)


COMMANDS = [serve]
