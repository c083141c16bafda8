"""Spreads work on large arrays over the cores. NumPy and Arrow release the interpreter's lock meanwhile."""

import os
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

# Each thread holds its own temporary arrays, so more of them would cost memory.
_THREADS = min(os.cpu_count() or 1, 4)
_NAME = "vertiscale-part"
_libraries = cache(ThreadpoolController)


def side_by_side(work: Callable[[T], R], parts: Collection[T]) -> Iterator[R]:
    """Yields what `map` would, errors included. It works only a few parts ahead of the caller."""
    if len(parts) < 2 or threading.current_thread().name.startswith(_NAME):
        yield from map(work, parts)
        return
    # The BLAS's own threads would only compete with these.
    with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(_THREADS, _NAME) as pool:
        begun: deque[Future[R]] = deque()
        for part in parts:
            begun.append(pool.submit(copy_context().run, work, part))
            if len(begun) > _THREADS:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
