"""The deployments of a programme, and the loop that carries out their runs one at a time."""

import asyncio
import logging
import signal
from datetime import datetime
from multiprocessing import resource_tracker
from pathlib import Path

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.schedules import CronSchedule
from prefect.events.clients import get_events_subscriber
from prefect.events.filters import EventFilter, EventNameFilter
from prefect.runner import Runner
from prefect.states import Crashed
from pydantic import ValidationError
from tzlocal import get_localzone_name

from flows.cluster import cluster_wave
from flows.rerun import rerun_wave
from flows.run import run_programme
from irt.errors import InputError
from programme.rules import RULES_FILE
from tasks.stage import UNFINISHED

_POLL_SECONDS = 2
_FROM_TERMINAL = (signal.SIGINT, signal.SIGHUP)
_UNFINISHED = ["PENDING", "RUNNING", "CANCELLING"]
_ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")

log = logging.getLogger("vertiscale")


def schedule_of(cron: str) -> CronSchedule:
    """In this machine's time zone, as cron has it."""
    try:
        return CronSchedule(cron=cron, timezone=get_localzone_name())
    except ValidationError:
        raise InputError(
            f"{RULES_FILE}: `schedule: {cron}` is no cron expression. "
            'Every five minutes is "*/5 * * * *", and daily at seven "0 7 * * *".'
        ) from None


async def serve_deployments(folder: Path, schedule: CronSchedule, address: str, notice: Path) -> None:
    """Until Ctrl-C, SIGTERM or SIGHUP. A run that is under way then is cancelled."""
    await _close_abandoned_runs()
    # No limit on the deployments: the slot of a killed server's run would never be freed.
    runner = Runner(name="vertiscale", limit=1, query_seconds=_POLL_SECONDS, prefetch_seconds=0)
    place = {"folder": str(folder.resolve())}
    await runner.aadd_flow(
        run_programme, "inbox", schedules=[schedule], parameters=place | {"scheduled": True}
    )
    await runner.aadd_flow(rerun_wave, "wave", parameters=place)
    await runner.aadd_flow(cluster_wave, "classes", parameters=place)
    _stop_in_good_order(runner)
    notice.write_text(address, "utf-8")
    log.info(
        'Watching %s on the schedule "%s". Ctrl-C stops.\nUI: %s', folder / "inbox", schedule.cron, address
    )
    telling = asyncio.create_task(_tell_outcomes())
    try:
        await runner.start(webserver=False)
    finally:
        telling.cancel()


def _stop_in_good_order(runner: Runner) -> None:
    """The terminal signals the runs too, and they would end as Crashed before the runner cancels them.

    Processes inherit the signals that this thread blocks, while the server's thread still receives them.
    """
    resource_tracker.ensure_running()  # Its start would unblock them.
    signal.pthread_sigmask(signal.SIG_BLOCK, _FROM_TERMINAL)
    for stop in _FROM_TERMINAL:
        if (stop, signal.getsignal(stop)) != (signal.SIGHUP, signal.SIG_IGN):  # As under nohup.
            asyncio.get_running_loop().add_signal_handler(stop, runner.handle_sigterm)


async def _close_abandoned_runs() -> None:
    """Prefect would show the runs of a server that was killed as Running for ever."""
    unfinished = FlowRunFilter.model_validate({"state": {"type": {"any_": _UNFINISHED}}})
    message = f"The server was killed. {UNFINISHED}"
    async with get_client() as client:
        for run in await client.read_flow_runs(flow_run_filter=unfinished):
            await client.set_flow_run_state(run.id, Crashed(message=message), force=True)


async def _tell_outcomes() -> None:
    """In the terminal, whenever a run ends otherwise than the one before it."""
    of_runs = EventFilter(event=EventNameFilter(prefix=["prefect.flow-run."]))
    last = None
    async with get_events_subscriber(filter=of_runs) as events:
        async for event in events:
            deployed = "deployment" in event.resource_in_role
            if deployed and event.resource.get("prefect.state-type") in _ENDED:
                outcome = event.resource["prefect.state-name"], event.resource["prefect.state-message"]
                if outcome != last:
                    log.info("%s %s: %s", f"{datetime.now():%F %T}", *outcome)
                last = outcome
