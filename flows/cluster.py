"""Classes and fields for each grade of a stored wave. No score, bank or release is touched."""

from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run
from prefect.states import Completed, Failed, State

from flows.telling import log_to_prefect
from irt.clustering.settings import ClusterOptions, Method
from irt.errors import Blocked, InputError
from irt.files import safe_name
from irt.files.text import label
from programme.programme import Programme
from tasks.cluster import Outcome, cluster_group, read_groups
from tasks.stage import guarded


def _run_name() -> str:
    return " ".join(filter(None, ["cluster", *map(flow_run.parameters.get, ("subject", "wave"))]))


@flow(name="vertiscale-cluster", flow_run_name=_run_name, persist_result=False)
@guarded
def cluster_wave(
    folder: str,
    wave: str | None = None,
    subject: str | None = None,
    out: str | None = None,
    method: Method | None = None,
    classes: int | None = None,
    fields: int | None = None,
    monotone: bool | None = None,
    seed: int | None = None,
) -> State:
    """Sorts each grade's students into classes or ranks, and its items into fields.

    Args:
        folder: The programme's folder.
        wave: By default the last.
        subject: Needed where there are several.
        out: Gets a folder for each grade. By default clusters/SUBJECT/WAVE in the programme.
        method: By default ranklustering, or unfolding if any item has more than two scores.
        classes: By default chosen by fit.
        fields: By default chosen by fit.
        monotone: Whether every field's profile must rise from class to class.
        seed: For unfolding. By default from the answers.
    """
    given = {"method": method, "classes": classes, "fields": fields, "monotone": monotone, "seed": seed}
    options = ClusterOptions.checked(given)
    programme = Programme.open(folder)
    subject = programme.subject(subject)
    wave = label(wave) if wave else _last_wave(programme, subject)
    root = Path(out) if out else programme.folder / "clusters" / safe_name(subject) / safe_name(wave)
    with log_to_prefect():
        groups = read_groups(programme, subject, wave)
        return _final_state(
            [cluster_group(group, options, root / safe_name(group.grade)) for group in groups]
        )


def _last_wave(programme: Programme, subject: str) -> str:
    if waves := list(programme.receipts(subject)):
        return waves[-1]
    raise InputError(f"Every file of {subject} is withdrawn, so there is nothing to cluster.")


def _final_state(outcomes: list[Outcome]) -> State:
    message = "\n".join(outcome.message for outcome in outcomes)
    for kind, name in ((InputError, "BadInput"), (Blocked, "Blocked")):
        if any(outcome.error is kind for outcome in outcomes):
            return Failed(name=name, message=message, data=kind(message))
    return Completed(name="Clustered", message=message)
