"""Where the fits of a run are carried out: in threads, or with `dask:` on a Dask cluster."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from threading import Lock
from typing import TYPE_CHECKING, Any

from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from irt.errors import InputError
from programme.rules import RULES_FILE, Rules

if TYPE_CHECKING:
    from distributed import Client


class _Cluster(ExitStack):
    """The first fit that needs the cluster starts it, so that an idle run starts none."""

    def __init__(self) -> None:
        super().__init__()
        self._client: Client | None = None
        self._starting = Lock()

    def runner(self, dask: int | str) -> TaskRunner[Any]:
        if find_spec("distributed") is None:
            raise InputError(f"{RULES_FILE}: `dask` needs `pip install 'vertiscale[dask]'`.")
        from flows.runtime.dask_runner import DaskRunner, connected

        with self._starting:
            self._client = self._client or self.enter_context(connected(dask))
        return DaskRunner(self._client)


_shared: ContextVar[_Cluster] = ContextVar("cluster")


@contextmanager
def one_cluster() -> Iterator[None]:
    """All the subjects and waves of a run share their workers, which take seconds to start."""
    with _Cluster() as cluster:
        token = _shared.set(cluster)
        try:
            yield
        finally:
            _shared.reset(token)


def fitting_runner(rules: Rules) -> TaskRunner[Any]:
    """Call this inside `one_cluster`."""
    return _shared.get().runner(rules.dask) if rules.dask else ThreadPoolTaskRunner(os.cpu_count())
