"""Where the fits of a run are carried out: in threads, or with `dask:` on a Dask cluster."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from importlib.util import find_spec
from threading import Lock
from typing import TYPE_CHECKING

from irt.errors import InputError
from programme.rules import RULES_FILE
from tasks.stage import Send, holding, workers

if TYPE_CHECKING:
    from distributed import Client


class _Cluster(ExitStack):
    """The first fit that needs the cluster starts it, so that an idle run starts none."""

    def __init__(self) -> None:
        super().__init__()
        self._client: Client | None = None
        self._starting = Lock()

    def sender(self, dask: int | str) -> Send:
        if find_spec("distributed") is None:
            raise InputError(f"{RULES_FILE}: `dask` needs `pip install 'vertiscale[dask]'`.")
        from flows.runtime.dask_runner import connected, send

        with self._starting:
            self._client = self._client or self.enter_context(connected(dask))
        return partial(send, self._client)


_shared: ContextVar[_Cluster] = ContextVar("cluster")


@contextmanager
def one_cluster() -> Iterator[None]:
    """All the subjects and waves of a run share their workers, which take seconds to start."""
    with _Cluster() as cluster, holding(_shared, cluster):
        yield


def fitting_on(dask: int | str | None) -> AbstractContextManager[None]:
    """Call this inside `one_cluster`."""
    return holding(workers, _shared.get().sender(dask) if dask else None)
