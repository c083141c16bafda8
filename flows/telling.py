"""How a run tells of itself: its progress, its final state, and an error that Prefect must not see."""

import logging
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from prefect.context import FlowRunContext, TaskRunContext
from prefect.logging.handlers import APILogHandler
from prefect.states import Completed, State

from irt.errors import Blocked, InputError
from programme.programme import Programme, disk_errors
from programme.status import Situation

log = logging.getLogger("vertiscale")


@contextmanager
def log_to_prefect() -> Iterator[None]:
    """Progress messages name files, grades and items, and never a student."""
    handler = APILogHandler()
    handler.addFilter(lambda _: bool(TaskRunContext.get() or FlowRunContext.get()))
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


@contextmanager
def errors_kept(programme: Programme) -> Iterator[None]:
    """In the programme's error file, which `vertiscale status` shows until the next run."""
    programme.error_file.unlink(missing_ok=True)
    try:
        with disk_errors():
            yield
    except Blocked:
        raise
    except Exception as error:
        text = str(error) if isinstance(error, InputError) else "".join(traceback.format_exception(error))
        with suppress(OSError):  # The error may be that the disk is full.
            programme.error_file.parent.mkdir(exist_ok=True)
            programme.error_file.write_text(f"{text}\n", "utf-8")
        raise


def final_state(outcomes: Sequence[Situation | BaseException]) -> State:
    """From each subject's outcome. A fault of ours comes before bad input, and that before a block."""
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
    return (
        Completed(name="Published", message=message)
        if message
        else Completed(name="Idle", message="Nothing new.")
    )
