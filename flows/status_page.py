"""The one artifact that says where a programme stands: what is live, what waits and why, and what to do."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.client.schemas.filters import ArtifactFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.settings import get_current_settings

from flows.runtime.homes import served
from flows.runtime.reports import REPORT, report_url
from irt.errors import Unavailable
from irt.gates import blocking
from programme.failures import failures, public_text
from programme.hashing import digest
from programme.inbox import survey, unread
from programme.news import consequences
from programme.planning import current_block
from programme.programme import Programme, disk_errors
from programme.publishing.folders import release_folder, review_folder
from programme.status import situation
from programme.store.releases import Release
from tasks.announce import announce_history, artifact_key
from tasks.markdown import findings, paragraphs, text
from tasks.stage import in_flow

_WARNINGS_SHOWN = 6
_FILES_SHOWN = 10

log = logging.getLogger("vertiscale")


@contextmanager
def status_renewed(programme: Programme) -> Iterator[None]:
    """Renews the status when a flow's work ends or fails. The caller holds the programme's lock."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, Unavailable):  # It would only wait for the store once more.
            _renew(programme)
        raise
    _renew(programme)


def _renew(programme: Programme) -> None:
    try:
        if in_flow():
            show_status(Programme(programme.folder))
    except Exception as error:  # It must not change the outcome of the run.
        log.warning("The status in Prefect's UI could not be renewed (%s)", type(error).__name__)


def show_status(programme: Programme, announcing: bool = True) -> UUID:
    """Rewrites the artifact in place, so that its address stays the same, and returns its id.

    `announcing` also sends the events that are still due, and needs the programme's lock.
    """
    with get_client(sync_client=True) as client:
        links = _Links(client, programme.folder.resolve())
        parts = [f"As of {_time(datetime.now(UTC))}. Reload the page for news.", *_overview(programme, links)]
        try:
            with disk_errors():
                parts += _inbox(programme, links)
                for subject in programme.subjects():
                    if announcing:
                        announce_history(programme, subject)
                    parts += _subject(programme, subject, links)
        except Exception as error:
            parts += ["## The programme cannot be read", paragraphs(public_text(error))]
        page = "\n\n".join(filter(None, parts))
        # A server of the user's own may hold several programmes with one name.
        name = f"{links.folder.name}-{digest(str(links.folder))[:6]}"
        key = "status" if links.own_server else artifact_key(name, "status")
        if found := client.read_artifacts(artifact_filter=ArtifactFilter(key={"any_": [key]}), limit=1):
            client.update_artifact(found[0].id, ArtifactUpdate(data=page))
            return found[0].id
        # It belongs to no run, or Prefect would delete it along with that run.
        title = f"Status of {text(links.folder.name)}"
        return client.create_artifact(
            ArtifactCreate(key=key, type="markdown", description=title, data=page)
        ).id


def is_paused(deployment: DeploymentResponse) -> bool:
    return deployment.paused or not all(schedule.active for schedule in deployment.schedules)


class _Links:
    """Links to what the server has. One that it lacks is left out, or is given as a path."""

    def __init__(self, client: SyncPrefectClient, folder: Path) -> None:
        settings, own = get_current_settings(), served(folder)
        self.folder, self.own_server = folder, own and settings.api.url == f"{own.address}/api"
        self._ui = "" if self.own_server else (settings.ui_url or "").rstrip("/")
        self.deployments = {
            (found.entrypoint or "").replace(":", ".").rpartition(".")[2]: found
            for found in client.read_deployments()
            if Path(str(found.parameters.get("folder"))).resolve() == folder
        }

    def page(self, words: str, path: str) -> str:
        return f"[{words}]({self._ui}/{path})"

    def report(self, words: str, folder: Path) -> str:
        path = folder.resolve() / REPORT
        if self.own_server and path.is_relative_to(self.folder):
            return f"[{words}]({report_url(self.folder, path)})"
        return f"{words}: {text(path)}"

    def form(self, words: str, flow: str, **parameters: object) -> str:
        """Opens the form that starts this flow function's deployment, with these parameters filled in."""
        if not (deployment := self.deployments.get(flow)):
            return ""
        filled = quote(json.dumps(deployment.parameters | parameters), safe="")
        return self.page(words, f"deployments/deployment/{deployment.id}/run?parameters={filled}")


def _time(moment: datetime) -> str:
    """The store's times are in UTC, and people read the machine's."""
    return f"{moment.replace(tzinfo=UTC).astimezone():%Y-%m-%d %H:%M %Z}"


def _row(*links: str) -> str:
    return " · ".join(filter(None, links))


def _overview(programme: Programme, links: _Links) -> Iterator[str]:
    if (inbox := links.deployments.get("run_programme")) and is_paused(inbox):
        switch = links.page("Switch it on", f"deployments/deployment/{inbox.id}")
        yield f"**The schedule is paused**, so nothing new is taken. {switch}"
    for failure in failures(programme):
        yield f"## {'A run by hand' if failure.by_hand else 'The last run'} failed"
        yield paragraphs(f"{_time(failure.happened)}: {failure.public}")


def _inbox(programme: Programme, links: _Links) -> list[str]:
    ready, notes = survey(programme)
    notes += [f"{incoming.name} is not taken yet." for incoming in unread(programme, ready)]
    lines = [f"- {text(note)}" for note in notes[:_FILES_SHOWN]]
    lines += [f"- And {len(notes) - _FILES_SHOWN:,} more."] if len(notes) > _FILES_SHOWN else []
    actions = _row(links.form("Run now", "run_programme"), links.form("Withdraw a file", "withdraw_file"))
    return ["## Inbox", "\n".join(lines) or "No file waits.", actions]


def _subject(programme: Programme, subject: str, links: _Links) -> Iterator[str]:
    standing, now = programme.store.releases.standing(subject), situation(programme, subject)
    yield f"## {text(subject)}: {now.state}"
    if now.state == "awaiting approval" and standing.candidate:
        yield from _awaiting(programme, standing.candidate, links)
    elif now.state == "blocked" and (block := current_block(programme, subject)):
        gates = blocking(block.gates)
        names = list(dict.fromkeys(gate.name for gate in gates))
        waive = links.form("Waive", "waive_gates", subject=subject, gates=names, code=block.code)
        report = links.report("Report of the block", programme.blocked(subject, block.wave))
        yield findings(gates, _WARNINGS_SHOWN)
        yield _row(report, waive if all(gate.waivable for gate in gates) else "")
    elif now.state == "rolled back":
        yield "The schedule leaves it alone. Mend the cause first, or the same scores are published again."
        yield links.form("Resume", "run_programme", subject=subject, scheduled=False)
    else:
        yield paragraphs(now.public_message)
        if now.state == "stopped":
            yield links.form("Run a wave again", "rerun_wave", subject=subject)
    if standing.live is None:
        yield "Nothing is published yet."
        return
    live, parent = standing.live, standing.live.step.parent
    since = max(event.happened for event in standing.history if event.action in ("published", "rolled back"))
    yield f"**Release {live.number} is live** ({text(live.step.purpose)}), since {_time(since)}."
    yield _row(
        links.report(f"Report of release {live.number}", release_folder(programme, live)),
        links.form(f"Roll back to release {parent}", "roll_back_release", subject=subject, release=parent)
        if parent
        else "",
    )
    yield _warnings(programme, live)


def _awaiting(programme: Programme, release: Release, links: _Links) -> Iterator[str]:
    subject, number = release.subject, release.number
    changes = consequences(programme, subject, release.step.parent, number)
    yield f"**Release {number} awaits approval** ({text(release.step.purpose)}). {text(changes)}"
    yield _row(
        links.report(f"Report of release {number}", review_folder(programme, subject, number)),
        links.page("Differences", f"artifacts/key/{artifact_key(subject, 'differences')}"),
        links.form("Approve", "approve_release", subject=subject, code=release.code),
    )
    yield _warnings(programme, release)


def _warnings(programme: Programme, release: Release) -> str:
    gates = programme.store.releases.edition(release.subject, release.number).gates
    return findings([gate for gate in gates if gate.scope.wave in release.step.waves], _WARNINGS_SHOWN)
