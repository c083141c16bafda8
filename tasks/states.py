"""How a stage runs in Prefect, and how its failure becomes a state that names no student."""

import logging
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Flow, Task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext, TaskRunContext
from prefect.states import Cancelled, Completed, Failed, State
from prefect.transactions import CommitMode, transaction
from prefect.utilities.annotations import quote

from irt.errors import Blocked, InputError
from programme.failures import public_text
from programme.programme import disk_errors
from tasks.stage import Ending, Stage

P = ParamSpec("P")
R = TypeVar("R")

UNFINISHED = (
    "Nothing was lost, and the next run publishes any new answers. A recalibration, or a run after a "
    "rollback, must be started again."
)


class Reported(Exception):
    """Says no more than the run's state does."""


def run_in_prefect(stage: Stage[..., R], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> R:
    """Prefect neither walks nor keeps the arguments of a task. Those of a subflow are its parameters."""
    work: Callable[..., State[R]]
    if stage.subflow:
        work = Flow(
            guarded(stage.function), stage.subflow, flow_run_name=stage.run_name, persist_result=False
        )
    else:
        work = Task(
            guarded(stage.function), task_run_name=stage.run_name, cache_policy=NO_CACHE, persist_result=False
        )
        arguments = tuple(map(quote, arguments))
    # Otherwise a block would make Prefect show the finished tasks of earlier waves as rolled back.
    with transaction(commit_mode=CommitMode.EAGER):
        state = work(*arguments, **keywords, return_state=True)
    return result(state)


def result(state: State[R]) -> R:
    """Raises what the task or flow failed with, without Prefect's frames in the traceback."""
    outcome = state.result(raise_on_failure=False)
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def guarded(function: Callable[P, Any]) -> Callable[P, Any]:
    """Turns an `Ending` or an error into a state. Prefect would store the text of whatever is raised."""

    @wraps(function)
    def guard(*arguments: P.args, **keywords: P.kwargs) -> Any:
        try:
            with disk_errors():
                value = function(*arguments, **keywords)
        except Exception as error:
            return _without_private_text(_failure(error))
        return Completed(name=value.name, message=value.message) if isinstance(value, Ending) else value

    return guard


def _failure(error: Exception) -> State:
    """The error travels as the state's data, which stays in memory. Only the message reaches Prefect."""
    if isinstance(error, Blocked):
        return Failed(name="Blocked", message=str(error), data=error)
    if isinstance(error, CancelledError):
        return Cancelled(message=f"The run was cancelled. {UNFINISHED}", data=error)
    name = "BadInput" if isinstance(error, InputError) else "Failed"
    return Failed(name=name, message=public_text(error), data=error)


def _without_private_text(state: State[Any]) -> State[Any]:
    """No caller takes the error of a deployment's run, so Prefect would raise it and store its text.

    A task or a subflow keeps its error, because its caller needs it.
    """
    flow = FlowRunContext.get()
    if flow and flow.flow_run and flow.flow_run.deployment_id and not TaskRunContext.get():
        state.data = Reported(state.message)
    return state


def _may_be_logged(record: logging.LogRecord) -> bool:
    """Prefect logs a failed task with its error's whole text, and a traceback that suggests a crash."""
    if str(record.msg).startswith("Task run failed with"):
        return False
    return not record.exc_info or record.exc_info[0] not in (None, Reported)


for _name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_name).addFilter(_may_be_logged)
