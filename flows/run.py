"""The main job as a Prefect flow, for schedules, the UI and commands that have a server to report to."""

from pathlib import Path

from prefect import flow
from prefect.runtime import deployment, flow_run

from flows.status_page import status_renewed
from flows.telling import log_to_prefect
from flows.update import update_programme
from irt.files.text import listing
from programme.programme import Programme
from programme.request import Request
from tasks.stage import Ending
from tasks.states import guarded


def _run_name() -> str:
    given = flow_run.parameters
    if given.get("recalibrate"):
        work = f"recalibrate {given['recalibrate']}"
    else:
        work = listing([Path(file).name for file in given.get("files") or ["inbox"]], 2)
    return " ".join(filter(None, [f"{Path(given['folder']).resolve().name}:", work, given.get("subject")]))


@flow(name="vertiscale-run", flow_run_name=_run_name, persist_result=False)
@guarded
def run_programme(
    folder: str,
    files: list[str] | None = None,
    wave: str | None = None,
    correction: bool = False,
    recalibrate: str | None = None,
    subject: str | None = None,
    scheduled: bool = False,
    encoding: str | None = None,
    grade: str | None = None,
) -> Ending:
    """Takes the files, or else the inbox, and publishes every wave whose gates pass.

    Args:
        folder: The programme's folder.
        files: Response files. Without any, the inbox is read.
        wave: The wave of files that have no wave column.
        correction: The files replace the earlier answers of their students.
        recalibrate: Redo this published wave and those after it.
        subject: Only this subject. It is also the subject of `files` that do not say.
        scheduled: Leave a subject that was rolled back as it is.
        encoding: Of the response files, where it is not that of the rules.
        grade: The grade of files that have no grade column.
    """
    request = Request(tuple(files or ()), wave, correction, recalibrate, subject, scheduled, encoding, grade)
    programme = Programme.open(folder)
    with log_to_prefect(), programme.locked(), status_renewed(programme):
        return update_programme(programme, request, deployed=deployment.id is not None)
