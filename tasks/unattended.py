"""Failures of runs that a deployment started.

No caller takes their error, so Prefect raises it and sends the traceback, text and all, to its server.
"""

import logging
from typing import Any

from prefect.context import FlowRunContext, TaskRunContext
from prefect.states import State


class Reported(Exception):
    """Says no more than the run's state does."""


def without_private_text(state: State[Any]) -> State[Any]:
    """A task or a subflow keeps its error, which its caller needs."""
    flow = FlowRunContext.get()
    if flow and flow.flow_run and flow.flow_run.deployment_id and not TaskRunContext.get():
        state.data = Reported(state.message)
    return state


def _is_news(record: logging.LogRecord) -> bool:
    """A traceback would make a block look like a crash. For a failed task Prefect even logs an empty one."""
    return not record.exc_info or record.exc_info[0] not in (None, Reported)


for _name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_name).addFilter(_is_news)
