"""How a run tells Prefect of its progress and its outcome."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from prefect.context import FlowRunContext, TaskRunContext
from prefect.logging.handlers import APILogHandler
from prefect.states import Completed, State

from irt.errors import Blocked, InputError
from programme.status import Situation

log = logging.getLogger("vertiscale")


@contextmanager
def log_to_prefect() -> Iterator[None]:
    """Progress messages name files, grades and items. They must never name a student."""
    handler = APILogHandler()
    handler.addFilter(lambda _: bool(TaskRunContext.get() or FlowRunContext.get()))
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


def final_state(outcomes: Sequence[Situation | BaseException], recalibrated: str | None) -> State:
    """Joins the subjects' outcomes. A fault in Vertiscale outranks bad input, which outranks a block."""
    errors = [outcome for outcome in outcomes if isinstance(outcome, BaseException)]
    for error in errors:
        if not isinstance(error, InputError | Blocked):
            raise error
    for kind in (InputError, Blocked):
        if messages := [str(error) for error in errors if isinstance(error, kind)]:
            raise kind("\n".join(messages))
    situations = [outcome for outcome in outcomes if isinstance(outcome, Situation)]
    message = " ".join(situation.message for situation in situations if situation.message)
    states = {situation.state for situation in situations}
    for state, name in (("awaiting approval", "AwaitingApproval"), ("rolled back", "RolledBack")):
        if state in states:
            return Completed(name=name, message=message)
    if message:
        return Completed(name="Published", message=message)
    if recalibrated:
        same = f"The recalibration of wave {recalibrated} came out the same, so nothing was published."
        return Completed(name="Unchanged", message=same)
    return Completed(name="Idle", message="Nothing new.")
