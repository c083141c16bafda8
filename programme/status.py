"""Where each subject stands, as plain values. It fits nothing and changes nothing."""

import hashlib
import json
from typing import Any, Literal, NamedTuple

import pandas as pd

from irt.errors import InputError, withheld
from programme.inbox import survey, unread
from programme.planning import current_block, current_candidate, next_step, pending_waves
from programme.programme import Programme
from programme.publishing.folders import damage, release_folder, review_folder
from programme.store.releases import Release

State = Literal["up to date", "pending", "awaiting approval", "blocked", "stopped", "rolled back", "damaged"]
_OF_GROUPS = ["wave", "grade", "n", "scaled_mean", "scaled_sd", "scaled_total_se"]


class Situation(NamedTuple):
    state: State
    message: str = ""

    @property
    def public_message(self) -> str:
        """A subject is stopped by an error, whose message may quote a student."""
        return withheld(self.message) if self.state == "stopped" else self.message


def awaiting_approval(programme: Programme, release: Release) -> Situation:
    subject = release.subject
    return Situation(
        "awaiting approval",
        f"Release {release.number} of {subject} ({release.step.purpose}) awaits approval. Review "
        f"{review_folder(programme, subject, release.number)}, then use "
        f"{programme.command('approve', release.code, subject=subject)}.",
    )


def rolled_back(programme: Programme, subject: str) -> Situation:
    run = programme.command("run", subject=subject)
    return Situation(
        "rolled back", f"{subject} was rolled back, so the schedule leaves it alone until {run}."
    )


def situation(programme: Programme, subject: str) -> Situation:
    if damaged := damage(programme, subject):
        return Situation("damaged", damaged)
    if programme.store.releases.standing(subject).held:
        return rolled_back(programme, subject)
    if (candidate := current_candidate(programme, subject)) and programme.rules.approval == "manual":
        return awaiting_approval(programme, candidate)
    block = current_block(programme, subject)
    try:
        step = next_step(programme, subject)
    except InputError as error:
        tried = block and block.step.recalibrated
        return Situation("blocked", block.message) if block and tried else Situation("stopped", str(error))
    if block and block.step == step:
        return Situation("blocked", block.message)
    return (
        Situation("pending", f"The next run starts with {step.purpose}.") if step else Situation("up to date")
    )


def status(programme: Programme, subject: str | None = None) -> dict[str, Any]:
    ready, notes = survey(programme)
    error = programme.error_file
    subjects = programme.subjects() if subject is None else [programme.subject(subject)]
    return {
        "subjects": [_of_subject(programme, own) for own in subjects],
        "inbox": {"new": [incoming.name for incoming in unread(programme, ready)], "notes": notes},
        "last_error": error.read_text("utf-8").strip() if error.exists() else None,
    }


def _groups(programme: Programme, live: Release) -> list[dict[str, Any]]:
    """Reads the published table, since making it again would mark every wave. A damaged one gives no rows."""
    path = release_folder(programme, live) / "groups.csv"
    if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != live.files[path.name]:
        return []
    table = pd.read_csv(path, converters={"wave": str, "grade": str})
    return json.loads(table[_OF_GROUPS].to_json(orient="records"))


def _of_subject(programme: Programme, subject: str) -> dict[str, Any]:
    standing = programme.store.releases.standing(subject)
    edition, live = programme.store.releases.edition(subject, standing.live_number), standing.live
    candidate = current_candidate(programme, subject)
    return {
        "subject": subject,
        **situation(programme, subject)._asdict(),
        "live_release": standing.live_number,
        "folder": str(programme.published(subject) / "latest") if live else None,
        "candidate": {"release": candidate.number, "code": candidate.code} if candidate else None,
        "pending_waves": pending_waves(programme, edition),
        "warnings": sum(gate.shown.verdict == "warn" for gate in edition.gates),
        "groups": _groups(programme, live) if live else [],
        "history": [
            {**event._asdict(), "happened": f"{event.happened.isoformat(timespec='seconds')}Z"}
            for event in standing.history
        ],
    }
