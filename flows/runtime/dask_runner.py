"""Sends a stage's function to Dask, and keeps its Prefect task here.

prefect-dask would run Prefect's engine on the workers. They would have to reach Prefect's server, which
listens on loopback only.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from dask import config
from distributed import Client, KilledWorker, LocalCluster

from flows.runtime.homes import LOOPBACK
from flows.runtime.worker import call_with
from irt.errors import InputError, Unavailable
from programme.provenance import software

log = logging.getLogger("vertiscale")


@contextmanager
def connected(dask: int | str) -> Iterator[Client]:
    """Starts this many workers on this machine, or connects to the scheduler at this address."""
    with ExitStack() as stack:
        cluster = stack.enter_context(_local_cluster(dask)) if isinstance(dask, int) else dask
        try:
            client = stack.enter_context(Client(cluster, set_as_default=False))
        except (OSError, ValueError) as error:
            raise Unavailable(
                f"No Dask scheduler answers at {dask} ({error}). Start it, or unset `dask`."
            ) from None
        if not client.nthreads():
            log.info("Waiting for a worker to join the Dask cluster at %s", dask)
        yield client


@contextmanager
def _local_cluster(workers: int) -> Iterator[LocalCluster]:
    log.info("Starting %d Dask workers", workers)
    # Dask always starts web servers, which ask for no password. These have no pages.
    no_pages: dict[str, list[str]] = {
        f"distributed.{role}.http.routes": [] for role in ("scheduler", "worker")
    }
    with (
        config.set(no_pages),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=LOOPBACK,
            # A scheduler runs any code that it is sent. This makes TLS keys, which stay in these processes.
            security=True,
            # By default the scheduler's web server would listen on every interface.
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
            dashboard_address=None,
            memory_limit=None,  # An equal share for each would kill the worker with the largest fit.
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def send(client: Client, name: str, call: Callable[[], Any]) -> Any:
    log.info("Sent to Dask: %s", name)
    try:
        return client.submit(call_with, software(), call, pure=False).result()
    except KilledWorker:
        raise InputError(
            f"Every Dask worker that tried to {name} died, perhaps for lack of memory."
        ) from None
