"""A stage is a function that is a Prefect task inside a flow, and a plain function anywhere else.

This module loads no Prefect, so that a command with no server to report to does without it.
"""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from functools import partial, wraps
from inspect import signature
from threading import Event
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

import pyarrow as pa

from irt.errors import Unavailable
from programme.failures import public_text
from programme.programme import disk_errors

P = ParamSpec("P")
R = TypeVar("R")

RETRY_SECONDS = [10.0, 60.0, 180.0]
"""How long a run that nobody watches waits before each new try, when something is busy or does not answer."""

Send = Callable[[str, Callable[[], Any]], Any]
"""Makes a named call on another process, and returns its result."""

unattended: ContextVar[bool] = ContextVar("unattended", default=False)
workers: ContextVar[Send | None] = ContextVar("workers", default=None)
_cancelled: ContextVar[Event] = ContextVar("cancelled")

log = logging.getLogger("vertiscale")


class Ending(NamedTuple):
    """How a flow ended well. In Prefect these are the name and the message of its state."""

    name: str
    message: str


@dataclass(frozen=True)
class Stage(Generic[P, R]):
    """Inside a flow or outside, it raises its error in the caller."""

    function: Callable[P, R]
    run_name: str
    subflow: str | None

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> R:
        if _cancelled.get(Event()).is_set():
            raise CancelledError
        # Arrow keeps the memory that earlier stages have freed, and NumPy and JAX cannot use it.
        pa.default_memory_pool().release_unused()
        if in_flow():
            from tasks.states import run_in_prefect

            return run_in_prefect(self, arguments, keywords)
        with disk_errors():
            return self.function(*arguments, **keywords)

    def map(self, calls: Mapping[str, tuple[Any, ...]]) -> dict[str, R]:
        """Makes a call with each tuple of arguments, side by side in threads or on the `workers`."""
        send = workers.get()
        work = replace(self, function=self._sent(send)) if send else self
        with _side_by_side(work, calls.values(), len(calls) if send else os.cpu_count()) as futures:
            return {key: future.result() for key, future in zip(calls, futures, strict=True)}

    def on_worker(self, *arguments: P.args, **keywords: P.kwargs) -> R:
        return self.map({"": arguments})[""]

    def _sent(self, send: Send) -> Callable[P, R]:
        @wraps(self.function)
        def call(*arguments: P.args, **keywords: P.kwargs) -> R:
            name = self.run_name.format_map(signature(self.function).bind(*arguments, **keywords).arguments)
            return send(name, partial(self.function, *arguments, **keywords))

        return call


def stage(run_name: str, subflow: str | None = None) -> Callable[[Callable[P, R]], Stage[P, R]]:
    """`run_name` is formatted with the arguments. With a `subflow` name, the stage is a flow of its own."""
    return lambda function: Stage(function, run_name, subflow)


def in_flow() -> bool:
    context = sys.modules.get("prefect.context")
    return context is not None and context.FlowRunContext.get() is not None


def retried(function: Callable[P, R]) -> Callable[P, R]:
    """An `unattended` run waits out passing troubles. Only outer stages do so, or the tries multiply."""

    @wraps(function)
    def tries(*arguments: P.args, **keywords: P.kwargs) -> R:
        for seconds in RETRY_SECONDS if unattended.get() else ():
            try:
                return function(*arguments, **keywords)
            except Unavailable as error:
                log.info("Trying again soon. %s", public_text(error))
            if _cancelled.get(Event()).wait(seconds):
                raise CancelledError
        return function(*arguments, **keywords)

    return tries


def outcomes(work: Stage[..., R], calls: Iterable[tuple[Any, ...]]) -> list[R | BaseException]:
    """Runs the calls side by side. If the run is cancelled, waits for each to stop at its next stage."""
    with holding(_cancelled, cancelled := Event()), _side_by_side(work, calls, None) as futures:
        try:
            return [future.exception() or future.result() for future in futures]
        except BaseException:
            log.info("Stopping after the stage under way. Nothing is lost.")
            cancelled.set()
            raise


@contextmanager
def holding(variable: ContextVar[R], value: R) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def _side_by_side(
    work: Stage[..., R], calls: Iterable[tuple[Any, ...]], threads: int | None
) -> Iterator[list[Future[R]]]:
    with ThreadPoolExecutor(threads or None) as pool:
        yield [pool.submit(copy_context().run, work, *arguments) for arguments in calls]
