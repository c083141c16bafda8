"""What `vertiscale serve` does between runs, so that the UI stays true.

Commands and people change a programme without telling Prefect, and a killed run cannot tell it anything.
"""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter, TaskRunFilter
from prefect.states import Cancelled, Crashed

from flows.run import run_programme
from flows.runtime.session import BY_COMMAND
from flows.status_page import is_paused, show_status
from irt.errors import Unavailable
from programme.programme import Programme
from tasks.states import UNFINISHED

_SECONDS = 3
_UNDER_WAY = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
_KILLED = f"The process was killed. {UNFINISHED}"
_WATCHED = ("[!.]*.*", "inbox/**/*", "blocked/*", "published/*/latest", "published/*/latest/*")

log = logging.getLogger("vertiscale")


def close_abandoned_runs() -> None:
    """At the start. Prefect would show the runs of a server that was killed as Running for ever."""
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(_UNDER_WAY)):
            client.set_flow_run_state(run.id, Crashed(message=_KILLED), force=True)
        _close_children(client)


def _close_children(client: SyncPrefectClient) -> None:
    """The tasks and subflows of a run that crashed or was cancelled end as that run did."""
    for ending, state in (("CRASHED", Crashed), ("CANCELLED", Cancelled)):
        while tasks := client.read_task_runs(
            flow_run_filter=FlowRunFilter.model_validate({"state": {"type": {"any_": [ending]}}}),
            task_run_filter=TaskRunFilter.model_validate(_UNDER_WAY),
        ):
            message = _KILLED if state is Crashed else "The run was cancelled."
            of_tasks = _UNDER_WAY | {"parent_task_run_id": {"any_": [task.id for task in tasks]}}
            for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(of_tasks)):
                client.set_flow_run_state(run.id, state(message=message), force=True)
            for task in tasks:
                client.set_task_run_state(task.id, state(message=message), force=True)


async def keep_current(folder: Path) -> None:
    seen = None
    with get_client(sync_client=True) as client:
        while True:
            try:
                with suppress(Unavailable):  # A run holds the programme, and tells Prefect when it ends.
                    seen = await asyncio.to_thread(_look, client, folder, seen)
            except Exception:
                log.debug("The programme's status could not be renewed", exc_info=True)
            await asyncio.sleep(_SECONDS)


def _look(client: SyncPrefectClient, folder: Path, seen: object) -> object:
    """Returns what it saw, so that the next look can tell whether anything changed."""
    _close_children(client)
    files = {path: path.lstat().st_ctime_ns for pattern in _WATCHED for path in folder.glob(pattern)}
    now = files, [is_paused(deployment) for deployment in client.read_deployments()]
    if now != seen or _commands_under_way(client):
        programme = Programme(folder)
        with programme.locked(wait=False):
            # A command holds the lock for as long as its run lasts, so these were killed.
            for run in _commands_under_way(client):
                client.set_flow_run_state(run, Crashed(message=_KILLED), force=True)
            show_status(programme)
    return now


def _commands_under_way(client: SyncPrefectClient) -> list[UUID]:
    runs = client.read_flow_runs(
        flow_filter=FlowFilter.model_validate({"name": {"any_": [run_programme.name]}}),
        flow_run_filter=FlowRunFilter.model_validate(_UNDER_WAY | {"tags": {"all_": [BY_COMMAND]}}),
    )
    return [run.id for run in runs]
