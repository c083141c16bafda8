"""Clusters the tests of a stored wave. It reads the store and never writes to it."""

import logging
from pathlib import Path
from typing import NamedTuple

from irt.clustering import ClusterOptions, cluster_responses
from irt.errors import Blocked, InputError
from irt.files import safe_name
from irt.files.text import label
from irt.labels import grade_name
from irt.marking.group import Group
from programme.programme import Programme
from programme.waves import stored_wave
from tasks.stage import Ending, stage

log = logging.getLogger("vertiscale")


class Outcome(NamedTuple):
    message: str
    """It may name items, and never a student."""
    error: type[InputError | Blocked] | None = None


def cluster_programme(
    programme: Programme, options: ClusterOptions, subject: str | None, wave: str | None, out: str | None
) -> Ending:
    subject = programme.subject(subject)
    wave = label(wave) if wave else _last_wave(programme, subject)
    root = Path(out) if out else programme.folder / "clusters" / safe_name(subject) / safe_name(wave)
    groups = read_groups(programme, subject, wave)
    outcomes = [cluster_group(group, options, root / safe_name(group.grade)) for group in groups]
    message = "\n".join(outcome.message for outcome in outcomes)
    for kind in (InputError, Blocked):
        if any(outcome.error is kind for outcome in outcomes):
            raise kind(message)
    return Ending("Clustered", message)


def _last_wave(programme: Programme, subject: str) -> str:
    if waves := list(programme.receipts(subject)):
        return waves[-1]
    raise InputError(f"Every file of {subject} is withdrawn, so there is nothing to cluster.")


@stage("read {subject} {wave}")
def read_groups(programme: Programme, subject: str, wave: str) -> list[Group]:
    groups = stored_wave(programme, subject, wave).groups
    return [groups[grade] for grade in programme.rules.grade_order(groups)]


@stage("cluster {group.subject} {group.wave} grade {group.grade}")
def cluster_group(group: Group, options: ClusterOptions, folder: Path) -> Outcome:
    """A grade that cannot be clustered must not hold up the others."""
    log.info("%s %s: clustering grade %s", group.subject, group.wave, group.grade)
    students = group.students[["student_id"]].assign(wave=group.wave, grade=group.grade)
    domains = {entry.item_id: entry.domain for entry in group.entries}
    try:
        found = cluster_responses(group.scoring, students, options, domains)
        report = found.write(folder, title=f"{group.subject}, wave {group.wave}, grade {group.grade}")
    except (InputError, Blocked) as error:
        return Outcome(f"{grade_name(group.grade)}: {error}", type(error))
    if found.refusal:
        return Outcome(f"{grade_name(group.grade)}: {found.refusal} See {report}.", Blocked)
    return Outcome(f"{grade_name(group.grade)}: {report}")
