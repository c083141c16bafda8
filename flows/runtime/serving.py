"""The deployments of a programme, and the loop that carries out their runs one at a time."""

import asyncio
import logging
import signal
from datetime import UTC, datetime
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

from prefect import Flow, get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.events.clients import get_events_subscriber
from prefect.events.filters import EventFilter, EventNameFilter
from prefect.runner import Runner
from prefect.states import Cancelled, State
from pydantic import ValidationError
from tzlocal import get_localzone_name

from flows.cluster import cluster_wave
from flows.decisions import approve_release, roll_back_release, waive_gates, withdraw_file
from flows.rerun import rerun_wave
from flows.run import run_programme
from flows.runtime.homes import login_file
from flows.runtime.upkeep import close_abandoned_runs, keep_current
from flows.status_page import show_status
from irt.errors import InputError
from programme.programme import Programme
from programme.rules import RULES_FILE
from tasks.states import UNFINISHED

# prefect.yaml has the same deployments.
DEPLOYMENTS: dict[str, Flow[..., Any]] = {
    "inbox": run_programme,
    "wave": rerun_wave,
    "classes": cluster_wave,
    "approve": approve_release,
    "waive": waive_gates,
    "withdraw": withdraw_file,
    "rollback": roll_back_release,
}
# Servers before this version paused every deployment when they stopped, so their pauses are not kept.
_VERSION = "2"
_POLL_SECONDS = 2
_FROM_TERMINAL = (signal.SIGINT, signal.SIGHUP)
_CANCELLED_IN_THE_UI = "Flow run was cancelled successfully."
_ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")

log = logging.getLogger("vertiscale")


def schedule_of(cron: str) -> CronSchedule:
    """The times are in this machine's time zone, as they are for cron."""
    try:
        return CronSchedule(cron=cron, timezone=get_localzone_name())
    except ValidationError:
        raise InputError(
            f"{RULES_FILE}: `schedule: {cron}` is no cron expression. "
            'Every five minutes is "*/5 * * * *", and daily at seven "0 7 * * *".'
        ) from None


async def serve_deployments(folder: Path, schedule: CronSchedule, address: str, notice: Path) -> None:
    """Serves until Ctrl-C, SIGTERM or SIGHUP, and then cancels the run that is under way."""
    await asyncio.to_thread(close_abandoned_runs)
    # The limit is the runner's. One on the deployments would never free the slot of a killed server's run.
    runner = Runner(
        name="vertiscale", limit=1, query_seconds=_POLL_SECONDS, prefetch_seconds=0, pause_on_shutdown=False
    )
    await _deploy(runner, folder, schedule)
    _stop_in_good_order(runner)
    notice.write_text(address, "utf-8")
    page = await asyncio.to_thread(show_status, Programme(folder), announcing=False)
    log.info('Watching %s on the schedule "%s". Ctrl-C stops.', folder / "inbox", schedule.cron)
    log.info("Sign in with the name:password in %s", login_file(folder))
    log.info("Status: %s/artifacts/artifact/%s\nUI: %s", address, page, address)
    chores = [asyncio.create_task(chore) for chore in (_tell_outcomes(), keep_current(folder))]
    try:
        await runner.start(webserver=False)
    finally:
        for chore in chores:
            chore.cancel()


async def _deploy(runner: Runner, folder: Path, schedule: CronSchedule) -> None:
    """Keeps what the operator paused. The UI has a switch for a deployment, and one for its schedule."""
    async with get_client() as client:
        earlier = [found for found in await client.read_deployments() if found.version == _VERSION]
    for name, flow in DEPLOYMENTS.items():
        own = [found for found in earlier if found.name == name]
        active = all(timetable.active for found in own for timetable in found.schedules)
        scheduled = flow is run_programme
        await runner.aadd_flow(
            flow,
            name,
            version=_VERSION,
            paused=any(found.paused for found in own),
            schedules=[DeploymentScheduleCreate(schedule=schedule, active=active)] if scheduled else None,
            parameters={"folder": str(folder)} | ({"scheduled": True} if scheduled else {}),
        )


def _stop_in_good_order(runner: Runner) -> None:
    """The terminal also signals the runs, which would end as Crashed before the runner could cancel them.

    New processes inherit the signals that this thread masks, while the server's thread still receives them.
    """
    resource_tracker.ensure_running()  # If it started later, it would unmask them.
    signal.pthread_sigmask(signal.SIG_BLOCK, _FROM_TERMINAL)
    for stop in _FROM_TERMINAL:
        if (stop, signal.getsignal(stop)) != (signal.SIGHUP, signal.SIG_IGN):  # nohup ignores SIGHUP.
            asyncio.get_running_loop().add_signal_handler(stop, runner.handle_sigterm)


async def _tell_outcomes() -> None:
    """Prints a line whenever a run ends differently from the last. Says what a cancellation left undone."""
    of_runs = EventFilter(event=EventNameFilter(prefix=["prefect.flow-run."]))
    # A new subscriber is also sent the last minute's events, which belong to the server before this one.
    last, start = None, datetime.now(UTC)
    async with get_events_subscriber(filter=of_runs) as events, get_client() as client:
        async for event in events:
            deployed = "deployment" in event.resource_in_role and event.occurred >= start
            if deployed and event.resource.get("prefect.state-type") in _ENDED:
                outcome = event.resource["prefect.state-name"], event.resource["prefect.state-message"]
                if outcome == ("Cancelled", _CANCELLED_IN_THE_UI):
                    run = event.resource.id.removeprefix("prefect.flow-run.")
                    told: State = Cancelled(message=f"An operator cancelled the run. {UNFINISHED}")
                    await client.set_flow_run_state(run, told, force=True)
                elif outcome != last:
                    log.info("%s %s: %s", f"{datetime.now():%F %T}", *outcome)
                    last = outcome
