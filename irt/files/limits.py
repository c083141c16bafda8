"""How large an input may be. Each limit is well above a national exam of a million students."""

from collections.abc import Sequence

from irt.errors import InputError
from irt.files.layout import Layout
from irt.files.text import keyword
from irt.files.usual import HEADERS

LIMITS = {
    "bytes": 4_000_000_000,
    "bytes of workbook": 200_000_000,
    "bytes of unpacked workbook": 2_000_000_000,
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


def require_size(name: str, rows: int, titles: Sequence[str], layout: Layout) -> None:
    """Each row is a student, unless the table is long."""
    require_within(name, len(titles), "columns")
    require_within(name, rows * len(titles), "cells")
    item_columns = {"item_id", *HEADERS["item_id"], keyword(layout.columns.get("item_id", "item_id"))}
    if item_columns.isdisjoint(map(keyword, titles)):
        require_within(name, rows, "students")
