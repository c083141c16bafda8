"""How a function becomes a Prefect task, and how a failure becomes a state that names no student."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import CancelledError
from contextvars import ContextVar
from functools import wraps
from threading import Event
from typing import Any, Generic, ParamSpec, TypeVar, cast

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.futures import PrefectFuture, wait
from prefect.states import Cancelled, Failed, State
from prefect.transactions import CommitMode, transaction
from prefect.utilities.annotations import quote

from irt.errors import Blocked, InputError
from programme.failures import public_text
from programme.programme import disk_errors
from tasks.unattended import without_private_text, worth_retrying

P = ParamSpec("P")
R = TypeVar("R")

UNFINISHED = (
    "Nothing was lost, and the next run publishes any new answers. A recalibration, or a run after a "
    "rollback, must be started again."
)
RETRY_SECONDS = [10.0, 60.0, 180.0]
"""How long a run that nobody watches waits before each new try, when something is busy or does not answer."""


def failure(error: Exception) -> State:
    """The error travels as the state's data, which stays in memory. Only the message reaches Prefect."""
    if isinstance(error, Blocked):
        return Failed(name="Blocked", message=str(error), data=error)
    if isinstance(error, CancelledError):
        return Cancelled(message=f"The run was cancelled. {UNFINISHED}", data=error)
    name = "BadInput" if isinstance(error, InputError) else "Failed"
    return Failed(name=name, message=public_text(error), data=error)


def result(run: State[R] | PrefectFuture[R]) -> R:
    """Raises what the task or flow failed with, without Prefect's frames in the traceback."""
    outcome = run.result(raise_on_failure=False)
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def guarded(function: Callable[P, R]) -> Callable[P, R | State]:
    """Prefect would store the text of whatever a task or a flow raises."""

    @wraps(function)
    def guard(*arguments: P.args, **keywords: P.kwargs) -> R | State:
        try:
            with disk_errors():
                return function(*arguments, **keywords)
        except Exception as error:
            return without_private_text(failure(error))

    return guard


_cancelled: ContextVar[Event] = ContextVar("cancelled")


class Stage(Generic[P, R]):
    """In a flow this is a task, whose arguments Prefect neither walks nor keeps, and elsewhere a function.

    Either way it raises its error in the caller.
    """

    def __init__(self, function: Callable[P, R], run_name: str, retried: bool) -> None:
        self._function = function
        self._task: Task[Any, Any] = Task(
            guarded(function),
            task_run_name=run_name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(RETRY_SECONDS) if retried else 0,
            retry_delay_seconds=RETRY_SECONDS,
            retry_condition_fn=worth_retrying,
        )

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> R:
        if _cancelled.get(Event()).is_set():
            raise CancelledError
        if not in_flow():
            return self._function(*arguments, **keywords)
        return result(self._task(*map(quote, arguments), **keywords, return_state=True))

    def submit(self, *arguments: P.args, **keywords: P.kwargs) -> PrefectFuture[R]:
        return self._task.submit(*map(quote, arguments), **keywords)

    def map(self, calls: Mapping[str, Any]) -> dict[str, R]:
        """Makes a call with each tuple of arguments, side by side on the flow's workers."""
        if not in_flow():
            return {key: self(*arguments) for key, arguments in calls.items()}  # type: ignore[call-arg]
        futures = {key: self.submit(*arguments) for key, arguments in calls.items()}  # type: ignore[call-arg]
        return {key: result(future) for key, future in futures.items()}

    def on_worker(self, *arguments: P.args, **keywords: P.kwargs) -> R:
        return self.map({"": arguments})[""]


def in_flow() -> bool:
    return FlowRunContext.get() is not None


def outcomes(work: Stage[..., R], calls: Iterable[tuple[Any, ...]]) -> list[R | BaseException]:
    """Runs the calls side by side. If the flow is cancelled, waits for each to stop at its next stage."""
    if not in_flow():
        done = [guarded(work)(*arguments) for arguments in calls]
        return [cast(BaseException, own.data) if isinstance(own, State) else own for own in done]
    token = _cancelled.set(cancelled := Event())
    # Otherwise a block would make Prefect show the finished tasks of earlier waves as rolled back.
    with transaction(commit_mode=CommitMode.EAGER):
        futures = [work.submit(*arguments) for arguments in calls]
    try:
        return [future.result(raise_on_failure=False) for future in futures]
    finally:
        cancelled.set()
        wait(futures)
        _cancelled.reset(token)


def stage(run_name: str, retried: bool = False) -> Callable[[Callable[P, R]], Stage[P, R]]:
    """`run_name` is formatted with the arguments. Only outer stages are `retried`, or tries multiply."""
    return lambda function: Stage(function, run_name, retried)
