"""The order of waves and grades, which are labels and never indices."""

import re
import unicodedata
from collections.abc import Iterable

DEFAULT_GRADE = "all"


def natural_key(label: str) -> tuple[tuple[str | int, ...], str]:
    """Sorts runs of digits by value: `G9` before `G10`, `中１` before `中2`."""
    parts = re.split(r"([0-9]+)", unicodedata.normalize("NFKC", label).casefold())
    return tuple(int(part) if place % 2 else part for place, part in enumerate(parts)), label


def natural_sorted(labels: Iterable[str]) -> list[str]:
    return sorted(labels, key=natural_key)


def grade_name(grade: str) -> str:
    """To start a sentence with."""
    return "The group" if grade == DEFAULT_GRADE else f"Grade {grade}"
