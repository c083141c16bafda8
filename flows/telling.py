"""How a run tells Prefect of its progress."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from prefect.context import FlowRunContext, TaskRunContext
from prefect.logging.handlers import APILogHandler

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
