"""What Prefect is told of a step: tables for its UI, and events for automations. Neither names a student."""

import json
import re
from collections.abc import Callable
from typing import cast
from uuid import UUID

import pandas as pd
from prefect.artifacts import create_progress_artifact, create_table_artifact, update_progress_artifact
from prefect.events import emit_event

from programme.hashing import digest
from programme.programme import Programme
from programme.step import Step
from tasks.stage import in_flow


def artifact_key(subject: str, name: str) -> str:
    """Keys allow only a-z, 0-9 and the hyphen, so any other subject is told apart by its hash."""
    if not re.fullmatch("[a-z0-9-]+", subject):
        subject = "-".join([*re.findall("[a-z0-9]+", subject.lower()), digest(subject)[:6]])
    return f"{subject}-{name}"


def progress_bar(description: str) -> Callable[[float], object]:
    """Returns the function that moves it to a percentage."""
    if not in_flow():
        return lambda _: None
    bar = cast(UUID, create_progress_artifact(0, description=description))
    return lambda percent: update_progress_artifact(bar, percent)


def show_tables(
    step: Step, gates: pd.DataFrame, anchors: pd.DataFrame, trend: pd.DataFrame | None = None
) -> None:
    gates = gates[gates["wave"].isin(step.waves)].drop(columns=["waiver", "grade", "item", "file", "part"])
    gates = gates.sort_values(
        "verdict", key=lambda verdict: verdict.map(["block", "warn", "pass"].index), kind="stable"
    )
    of_data = gates["stage"] == "data"
    tables = {
        "data-findings": gates[of_data].drop(columns="stage"),
        "gates": gates[~of_data],
        "anchors": anchors[anchors["wave"].isin(step.waves)].sort_values("status", kind="stable"),
        "trend": trend,
    }
    for name, table in tables.items():
        if in_flow() and table is not None and len(table):
            # By way of JSON, since Prefect refuses NumPy's numbers and stores infinities as invalid JSON.
            rows = json.loads(table.to_json(orient="records", double_precision=4))
            description = f"{name.replace('-', ' ').capitalize()}: {step.label}"
            create_table_artifact(rows, key=artifact_key(step.subject, name), description=description)


def announce(event: str, programme: Programme, step: Step, **facts: object) -> None:
    """Emits `vertiscale.<event>`."""
    if not in_flow():
        return
    folder = str(programme.folder.resolve())
    resource = {
        "prefect.resource.id": f"vertiscale.subject.{digest(folder, step.subject)}",
        "prefect.resource.name": step.subject,
        "vertiscale.programme": folder,
    }
    emit_event(
        f"vertiscale.{event}", resource, payload={"subject": step.subject, "waves": step.waves, **facts}
    )


def announce_releases(programme: Programme, subject: str) -> None:
    """Also those that went live outside a flow, by approval, or just before a run was killed."""
    releases = programme.store.releases
    for number in releases.unannounced(subject):
        announce("published", programme, releases.standing(subject).release(number).step, release=number)
        releases.mark_announced(subject, number)
