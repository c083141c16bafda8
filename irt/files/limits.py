"""How large an input may be. Each limit is well above a national exam of a million students."""

from irt.errors import InputError

LIMITS = {
    "bytes": 4_000_000_000,
    "bytes of workbook": 200_000_000,
    "columns": 20_000,
    "cells": 600_000_000,
    "students": 5_000_000,
    "different answers": 65_000,
    "tests and booklets": 20_000,
}


def require_within(name: str, count: int, unit: str) -> None:
    if count > LIMITS[unit]:
        raise InputError(
            f"{name} has more than {LIMITS[unit]:,} {unit}, which is the limit. "
            "Split it into several files, for instance one for each grade."
        )
