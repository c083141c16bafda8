"""Failures of runs that nobody watches: which are tried again, and what Prefect may learn of them."""

import logging
from typing import Any

from prefect.context import FlowRunContext, TaskRunContext
from prefect.runtime import deployment, flow_run
from prefect.states import State

from irt.errors import Unavailable


class Reported(Exception):
    """Says no more than the run's state does."""


def worth_retrying(_task: object, _run: object, state: State[Any]) -> bool:
    """A gate is never tried again. Nor is a command, whose user would rather hear of the trouble at once."""
    unattended = flow_run.parameters.get("scheduled") or deployment.id
    if again := isinstance(state.data, Unavailable) and bool(unattended):
        logging.getLogger("vertiscale").info("Trying again soon. %s", state.message)
    return again


def without_private_text(state: State[Any]) -> State[Any]:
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
