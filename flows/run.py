"""The main job: take what is new, and bring every subject up to date, oldest wave first."""

from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run
from prefect.states import State

from flows.runtime.runners import fitting_runner, one_cluster
from flows.status_page import status_renewed
from flows.telling import final_state, log_to_prefect
from irt.errors import Blocked, InputError
from irt.files.text import label, listing
from programme.failures import failure_kept
from programme.news import consequences
from programme.planning import current_block, next_step, ready_candidate
from programme.programme import Programme
from programme.publishing.folders import damage, settle, tidy
from programme.request import Order, Request
from programme.status import Situation, awaiting_approval, rolled_back
from programme.step import Step
from programme.store.releases import Release
from tasks.announce import announce_history
from tasks.ingest import ingest
from tasks.stage import guarded, in_flow, outcomes, result, stage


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
) -> State:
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
    request = Request(
        tuple(files or ()),
        wave,
        correction,
        recalibrate and label(recalibrate),
        subject,
        scheduled,
        encoding,
        grade,
    )
    programme = Programme.open(folder)
    with (
        log_to_prefect(),
        programme.locked(),
        status_renewed(programme),
        failure_kept(programme, request),
        one_cluster(),
    ):
        orders = ingest(programme, request)
        return final_state(
            outcomes(update_subject, [(folder, order) for order in orders]), request.recalibrate
        )


@stage("update {order.subject}", retried=True)
def update_subject(folder: str, order: Order) -> Situation:
    """Takes one step after another, until the subject is up to date, blocked, or waiting for a person."""
    subject, programme = order.subject, Programme.open(folder)
    settle(programme, subject)
    if in_flow():
        announce_history(programme, subject)
    if problem := order.refusal or damage(programme, subject):
        raise InputError(problem)
    held = programme.store.releases.standing(subject).held
    if held and not order.resume:
        return rolled_back(programme, subject)
    outcome = _take_steps(programme, subject, order.recalibrate)
    # Only a run that has come to its end lifts the hold, so that one which is stopped decides nothing.
    if held:
        programme.store.releases.resume(subject)
    if outcome.state == "blocked":
        raise Blocked(outcome.message)
    return outcome


def _take_steps(programme: Programme, subject: str, recalibrate: str | None) -> Situation:
    before = programme.store.releases.standing(subject).live_number
    while step := next_step(programme, subject, recalibrate):
        if (block := current_block(programme, subject)) and block.step == step:
            return Situation("blocked", block.message)
        release = ready_candidate(programme, step)
        if release and programme.rules.approval == "manual":
            waiting = awaiting_approval(programme, release)
            return _with_consequences(waiting, programme, subject, step.parent, release.number)
        try:
            _take(programme, step, release)
        except Blocked as error:
            return Situation("blocked", str(error))
        programme, recalibrate = Programme.open(programme.folder), None
    tidy(programme, subject)
    live = programme.store.releases.standing(subject).live_number
    if live is None or live == before:
        return Situation("up to date")
    published = Situation("up to date", f"Release {live} of {subject} is live.")
    return _with_consequences(published, programme, subject, before, live)


def _with_consequences(
    outcome: Situation, programme: Programme, subject: str, old: int | None, new: int
) -> Situation:
    return outcome._replace(message=f"{outcome.message} {consequences(programme, subject, old, new)}".strip())


def _take(programme: Programme, step: Step, prepared: Release | None) -> None:
    # These load JAX, which an idle tick does without.
    from flows.wave import process_step
    from tasks.publish import publish

    if prepared:
        publish(programme, prepared)
    elif in_flow():
        subflow = process_step.with_options(task_runner=fitting_runner(programme.rules))
        result(subflow(str(programme.folder), step, return_state=True))
    elif isinstance(error := process_step.fn(str(programme.folder), step).data, BaseException):
        raise error
