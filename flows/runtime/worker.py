"""What a Dask worker runs. It loads no Prefect."""

from collections.abc import Callable
from typing import Any

from irt.errors import InputError
from programme.provenance import software


def call_with(versions: dict[str, str], call: Callable[[], Any]) -> Any:
    """A release names the versions that its numbers came from, so a worker must have the same ones."""
    if other := [
        f"{name} {own}, not {versions[name]}" for name, own in software().items() if own != versions[name]
    ]:
        raise InputError(f"A Dask worker has {'; '.join(other)}. Install the same versions on every worker.")
    return call()
