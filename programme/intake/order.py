"""Stops at labels that are out of place, or that do not say which wave or grade comes first."""

import re
from collections.abc import Collection, Iterable
from itertools import pairwise

import numpy as np

from irt.errors import InputError
from irt.files.answers import Answers
from irt.files.reading import Reading
from irt.labels import natural_key, natural_sorted
from irt.marking.sittings import require_one_spelling

_MANY = 20


def require_order(kind: str, labels: Iterable[str], listed: Collection[str]) -> None:
    """A wrong order would give growth the wrong sign. `listed` is the order in programme.yaml, if any."""
    labels = natural_sorted(set(labels))
    unclear = [pair for pair in pairwise(labels) if not _in_order(*pair)]
    if unclear and not listed:
        raise InputError(
            f"Nothing says whether {kind} {unclear[0][0]} comes before or after {unclear[0][1]}. List the "
            f"{kind}s in programme.yaml, first to last, after putting these in order: "
            f"`{kind}s: [{', '.join(labels[:40])}]`. If two are spellings of one {kind}, set "
            f"`aliases: {{{unclear[0][1]}: {unclear[0][0]}}}` instead."
        )


def require_no_stray_label(answers: Answers, rules: Reading) -> None:
    """Stops at a label that may be a student's id or name in the wrong cell, since Prefect is told labels.

    Such a label belongs to one row only. It was also copied from or swapped with that row's id or name, or
    has no place in the order of the waves or grades, or stands in a column that differs from row to row.
    """
    sittings = answers.sittings
    for role in ("subject", "wave", "grade", "form"):
        if len(sittings[role].array.unique()) == 1:
            continue
        counts, listed = sittings[role].value_counts(), getattr(rules, f"{role}s", ())
        lone = np.flatnonzero(sittings[role].isin(counts.index[counts == 1]))
        personal, ordered = len(lone) > max(len(sittings) / 2, _MANY), role in ("wave", "grade")
        for at in lone[:_MANY].tolist():
            text = sittings[role].iloc[at]
            own = [sittings["student_id"].iloc[at], *answers.attributes.filter(["name"]).iloc[at]]
            other = counts.index[int(counts.index[0] == text)]
            placed = text in listed if listed else _in_order(*natural_sorted([text, other]))
            # Every student may have a numbered form of their own.
            unlikely = (personal or not placed) if ordered else (personal and not placed)
            copied, swapped = text in own, not placed and counts.index.isin(own).any()
            if unlikely or (len(text) > 2 and (copied or swapped)):
                require_one_spelling(role, [other, text])
                typo = f"a typo for {role} {other}, or " * bool(counts[other] > 1)
                remedy = f" If it is right, list the {role}s under `{role}s:`." * (ordered and not placed)
                raise InputError(
                    f"{answers.where(at)}: the {role} is {text!r}, which no other row has. "
                    f"Look for {typo}a cell or a column that has slipped.{remedy}"
                )


def _in_order(first: str, second: str) -> bool:
    """Only a number orders two labels, and only if no year that follows it says otherwise."""
    pairs = zip(natural_key(first)[0], natural_key(second)[0], strict=False)
    differing = [(one, other) for one, other in pairs if one != other]
    if not differing or not isinstance(differing[0][0], int):
        return False
    years = [
        (int(one), int(other)) for one, other in differing[1:] if re.fullmatch("(19|20)[0-9]{2}", str(one))
    ]
    return all(one < other for one, other in years)
