"""Classes and fields for each grade of a stored wave. No score, bank or release is touched."""

from prefect import flow
from prefect.runtime import flow_run

from flows.telling import log_to_prefect
from irt.clustering.settings import ClusterOptions, Method
from programme.programme import Programme
from tasks.cluster import cluster_programme
from tasks.stage import Ending
from tasks.states import guarded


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
) -> Ending:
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
    with log_to_prefect():
        return cluster_programme(Programme.open(folder), ClusterOptions.checked(given), subject, wave, out)
