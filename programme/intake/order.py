"""Stops when the labels of waves or grades do not say which comes first. Growth would get the wrong sign."""

import re
from collections.abc import Collection, Iterable
from itertools import pairwise

from irt.errors import InputError
from irt.labels import natural_key, natural_sorted


def require_order(kind: str, labels: Iterable[str], listed: Collection[str]) -> None:
    """`listed` is the order that programme.yaml states for this kind of label, if any."""
    labels = natural_sorted(set(labels))
    unclear = [pair for pair in pairwise(labels) if not _in_order(*pair)]
    if unclear and not listed:
        raise InputError(
            f"Nothing says whether {kind} {unclear[0][0]} comes before or after {unclear[0][1]}. List the "
            f"{kind}s in programme.yaml, first to last, after putting these in order: "
            f"`{kind}s: [{', '.join(labels[:40])}]`. If two are spellings of one {kind}, set "
            f"`aliases: {{{unclear[0][1]}: {unclear[0][0]}}}` instead."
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
