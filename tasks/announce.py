"""What Prefect is told of a step: tables for its UI, and events for automations. Neither names a student.

Prefect is imported only inside a flow, since a command with no server to report to does without it.
"""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any, cast
from uuid import UUID

import pandas as pd

from irt.gates import Gate
from programme.actions import APPROVED
from programme.hashing import digest
from programme.programme import Programme
from programme.publishing.comparison import compare
from programme.step import Step
from programme.store.releases import Release
from tasks import markdown
from tasks.stage import in_flow

_MOST_ROWS = 200
# No more columns than fit a window of 1,280 pixels. The release's files have the others.
_HEADINGS = {
    "anchors": {
        "wave": "Wave",
        "grade": "Grade",
        "item_id": "Item",
        "status": "Status",
        "shift": "Shift (logits)",
        "against": "Compared with",
    },
    "trend": {
        "grade": "Grade",
        "from_wave": "From",
        "to_wave": "To",
        "change": "Change (points)",
        "change_se": "Error",
        "verdict": "Verdict",
    },
    "differences": {
        "wave": "Wave",
        "added": "Students added",
        "removed": "Students removed",
        "scores_moved": "Scores moved",
        "levels_moved": "Levels changed",
        "largest_move": "Largest move",
    },
}


def artifact_key(subject: str, name: str) -> str:
    """Keys allow only a-z, 0-9 and the hyphen, so any other subject is told apart by its hash."""
    if not re.fullmatch("[a-z0-9-]+", subject):
        subject = "-".join([*re.findall("[a-z0-9]+", subject.lower()), digest(subject)[:6]])
    return f"{subject}-{name}"


def progress_bar(description: str) -> Callable[[float], object]:
    """Returns the function that moves it to a percentage."""
    if not in_flow():
        return lambda _: None
    from prefect.artifacts import create_progress_artifact, update_progress_artifact

    bar = cast(UUID, create_progress_artifact(0, description=description))
    return lambda percent: update_progress_artifact(bar, percent)


def show_findings(step: Step, gates: Iterable[Gate]) -> None:
    """They are Markdown, since the UI's tables cut a long sentence short."""
    own = [gate for gate in gates if gate.scope.wave in step.waves]
    for name, of_data in (("data-findings", True), ("gates", False)):
        if in_flow() and (chosen := [gate for gate in own if (gate.stage == "data") == of_data]):
            passed = pd.DataFrame(
                [
                    (gate.name, _where(gate), f"{gate.value:.4g}", f"{gate.limit:.4g}")
                    for gate in chosen
                    if gate.verdict == "pass"
                ],
                columns=["Passed", "Where", "Value", "Limit"],
            )
            found = markdown.findings(chosen, _MOST_ROWS) or "Nothing blocks or warns."
            _show_page(step, name, [found, markdown.table(passed[:_MOST_ROWS])])


def _where(gate: Gate) -> str:
    """A fit's name holds its wave already."""
    return gate.scope.part if gate.stage == "convergence" else ", ".join(filter(None, gate.scope))


def show_table(step: Step, name: str, table: pd.DataFrame) -> None:
    if name == "anchors":
        table = table[table["wave"].isin(step.waves)].sort_values("status", kind="stable")
    if in_flow() and len(table):
        from prefect.artifacts import create_table_artifact

        # Prefect refuses NumPy's numbers and stores infinities as invalid JSON, so they go through JSON.
        rows = json.loads(_headed(table, name).to_json(orient="records", double_precision=2))
        create_table_artifact(rows, **_title(step, name))


def show_differences(programme: Programme, release: Release) -> None:
    """Shows what `vertiscale diff` prints, without the students."""
    if in_flow():
        found = compare(programme, programme.store.releases.standing(release.subject), None, release.number)
        parts = [markdown.text(note) for note in found.notes]
        parts += [markdown.table(_headed(found.summary, "differences"))] if len(found.summary) else []
        _show_page(release.step, "differences", parts)


def _show_page(step: Step, name: str, parts: list[str]) -> None:
    from prefect.artifacts import create_markdown_artifact

    create_markdown_artifact("\n\n".join(parts), **_title(step, name))


def _headed(table: pd.DataFrame, name: str) -> pd.DataFrame:
    return table[list(_HEADINGS[name])].rename(columns=_HEADINGS[name])


def _title(step: Step, name: str) -> dict[str, Any]:
    description = f"{name.replace('-', ' ').capitalize()}: {markdown.text(step.label)}"
    return {"key": artifact_key(step.subject, name), "description": description}


def announce(event: str, programme: Programme, step: Step, message: str, **facts: object) -> None:
    """Emits `vertiscale.<event>`."""
    from prefect.events import emit_event

    folder = str(programme.folder.resolve())
    resource = {
        "prefect.resource.id": f"vertiscale.subject.{digest(folder, step.subject)}",
        "prefect.resource.name": step.subject,
        "vertiscale.programme": folder,
    }
    payload = {"subject": step.subject, "waves": step.waves, "message": message, **facts}
    emit_event(f"vertiscale.{event}", resource, payload=payload)


def announce_history(programme: Programme, subject: str) -> None:
    """Announces each publication and rollback once, also one that a command made or a killed run left."""
    releases = programme.store.releases
    for position, event in releases.unannounced(subject).items():
        step, name = releases.standing(subject).release(event.release).step, f"{event.release} of {subject}"
        if event.action == "rolled back":
            told = {"rolled-back": f"Release {name} is live again, after a rollback."}
        else:
            told = {"approved": f"Release {name} was approved."} if event.note.startswith(APPROVED) else {}
            told["published"] = f"Release {name} is live ({step.purpose})."
        for kind, message in told.items():
            announce(kind, programme, step, message, release=event.release)
        releases.mark_announced(position)
