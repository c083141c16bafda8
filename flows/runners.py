"""Where the fits of a run are carried out."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from programme.rules import Rules


@contextmanager
def fitting_runner(rules: Rules) -> Iterator[TaskRunner[Any]]:
    """Entered once for each step that fits something."""
    yield ThreadPoolTaskRunner(max_workers=os.cpu_count())
