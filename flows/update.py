"""The main job: take what is new, and bring every subject up to date, oldest wave first."""

from collections.abc import Sequence

from flows.runtime.cluster import fitting_on, one_cluster
from irt.errors import Blocked, InputError
from irt.files.text import label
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
from tasks.stage import Ending, holding, in_flow, outcomes, retried, stage, unattended


def update_programme(programme: Programme, request: Request, deployed: bool = False) -> Ending:
    """Nobody watches a scheduled run or a `deployed` one, so those wait out passing troubles."""
    request = request._replace(recalibrate=request.recalibrate and label(request.recalibrate))
    with (
        programme.locked(),
        failure_kept(programme, request),
        holding(unattended, deployed or request.scheduled),
        one_cluster(),
    ):
        calls = [(str(programme.folder), order) for order in ingest(programme, request)]
        return _ending(outcomes(update_subject, calls), request.recalibrate)


@stage("update {order.subject}")
@retried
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
    else:
        with fitting_on(programme.rules.dask):
            process_step(str(programme.folder), step)


def _ending(ended: Sequence[Situation | BaseException], recalibrated: str | None) -> Ending:
    """Joins the subjects' outcomes. A fault in Vertiscale outranks bad input, which outranks a block."""
    errors = [outcome for outcome in ended if isinstance(outcome, BaseException)]
    for error in errors:
        if not isinstance(error, InputError | Blocked):
            raise error
    for kind in (InputError, Blocked):
        if messages := [str(error) for error in errors if isinstance(error, kind)]:
            raise kind("\n".join(messages))
    situations = [outcome for outcome in ended if isinstance(outcome, Situation)]
    message = " ".join(situation.message for situation in situations if situation.message)
    states = {situation.state for situation in situations}
    for state, name in (("awaiting approval", "AwaitingApproval"), ("rolled back", "RolledBack")):
        if state in states:
            return Ending(name, message)
    if message:
        return Ending("Published", message)
    if recalibrated:
        same = f"The recalibration of wave {recalibrated} came out the same, so nothing was published."
        return Ending("Unchanged", same)
    return Ending("Idle", "Nothing new.")
