"""Tells the log how far a long loop has come. A short one says nothing."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_QUIET_SECONDS = 5

log = logging.getLogger("vertiscale")


def with_progress(parts: Iterable[T], what: str, total: int | None = None) -> Iterator[T]:
    spoke = time.monotonic()
    for count, part in enumerate(parts, 1):
        yield part
        if time.monotonic() > spoke + _QUIET_SECONDS:
            log.info("%s: %s %s", what, f"{count:,}", f"of {total:,}" if total else "so far")
            spoke = time.monotonic()
