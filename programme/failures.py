"""Why the last runs failed: in full for people on this machine, and without private text for Prefect."""

import traceback
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from pydantic import BaseModel, TypeAdapter

from irt.errors import Blocked, InputError, withheld
from programme.programme import Programme, disk_errors
from programme.request import Request
from programme.store.database import now

_KEPT_FOR = timedelta(days=7)
_IN_FULL = "The whole text is in blocked/error.txt and `vertiscale status`."


class Failure(BaseModel):
    by_hand: bool
    happened: datetime
    text: str
    public: str


_FAILURES = TypeAdapter(list[Failure])


def public_text(error: Exception) -> str:
    """Only Vertiscale's own errors mark their private text, so nothing of another error's text is shown."""
    if not isinstance(error, InputError):
        frames = "".join(traceback.format_tb(error.__traceback__)[-3:])
        return f"A fault in Vertiscale: {type(error).__name__}. {_IN_FULL}\n{frames}"
    shown = withheld(str(error))
    return shown if shown == str(error) else f"{shown}\n{_IN_FULL}"


def failures(programme: Programme) -> list[Failure]:
    """At most two: that of the last run, and that of an earlier run by hand."""
    try:
        return _FAILURES.validate_json(programme.error_file.with_name(".failures").read_bytes())
    except (OSError, ValueError):
        return []


@contextmanager
def failure_kept(programme: Programme, request: Request) -> Iterator[None]:
    """The schedule does not try given files or a recalibration again, so it keeps the reason they failed."""
    by_hand = bool(request.files or request.recalibrate)
    earlier = failures(programme) if request.scheduled and not by_hand else []
    kept = [failure for failure in earlier if failure.by_hand and now() - failure.happened < _KEPT_FOR]
    _write(programme, kept)
    try:
        with disk_errors():
            yield
    except (Blocked, CancelledError):
        raise
    except Exception as error:
        text = str(error) if isinstance(error, InputError) else "".join(traceback.format_exception(error))
        failure = Failure(by_hand=by_hand, happened=now(), text=text, public=public_text(error))
        _write(programme, [failure, *kept])
        raise


def _write(programme: Programme, kept: list[Failure]) -> None:
    record = programme.error_file.with_name(".failures")
    with suppress(OSError):  # The failure may be that the disk is full.
        for path in (programme.error_file, record):
            path.unlink(missing_ok=True)
        if kept:
            record.parent.mkdir(exist_ok=True)
            programme.error_file.write_text("\n".join(f"{failure.text}\n" for failure in kept), "utf-8")
            record.write_bytes(_FAILURES.dump_json(kept))
