"""Whether observed responses tie every test to one scale. Priors would hide a gap, and link at random."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from irt.files.text import listing
from irt.gates import Gate, at_most
from irt.graphs import connected_parts
from irt.patterns import booklets
from irt.responses import MISSING, Responses

_BANK = 0


def connectivity_gate(groups: Mapping[str, Responses], bank: Collection[str] = ()) -> Gate:
    """Items are tied when a student answered both, so two papers within one group can be apart too."""
    parts = {name: set(own.values()) for name, own in _parts(groups, bank).items()}
    home = {0} if bank else set(list(next(iter(parts.values()), []))[:1])
    apart = [
        f"part of {name}" if found & home else name
        for name, found in parts.items()
        if found != home or not found
    ]
    target = "the bank" if bank else "the rest"
    detail = (
        f"No answered item ties {', '.join(apart)} to {target}. Give the papers items in common, "
        "under the same ids, and check that those columns are not blank."
        if apart
        else "Answered items tie every test to one scale."
    )
    return at_most("connected", len(apart), 0, detail)


def separate_papers(test: Responses, anchors: Collection[str]) -> list[str]:
    """Returns the items of papers that consist of anchors and share none with the test's main paper.

    A make-up paper may be such a one. The bank ties it to the scale, but a fit of the test alone cannot.
    """
    parts = defaultdict(list)
    for item_id, part in _parts({"": test}, ())[""].items():
        parts[part].append(item_id)
    banked = [own for own in parts.values() if all(item_id in anchors for item_id in own)]
    banked.sort(key=lambda own: (max(test.answered[item_id] for item_id in own), min(own)))
    return sorted(item_id for own in banked[: len(parts) - 1] for item_id in own)


def unscreened_gate(grade: str, item_ids: list[str]) -> Gate:
    detail = (
        f"grade {grade}: the paper with {listing(item_ids)} shares no item with the main one. It is "
        "scored from the bank, and its items are not screened for drift. Check that they are still secret."
    )
    return at_most("unscreened_papers", len(item_ids), 0, detail, "warn").about(grade=grade)


def _parts(groups: Mapping[str, Responses], bank: Collection[str]) -> dict[str, dict[str, int]]:
    """Numbers the connected part that each group's answered items fall in. The bank's part is 0."""
    nodes = dict.fromkeys(bank, _BANK)
    edges, answered = [np.zeros((2, 1), int)], {}
    for name, responses in groups.items():
        own = np.array([nodes.setdefault(item_id, len(nodes) + 1) for item_id in responses.item_ids], int)
        sets = booklets(responses.categories != MISSING).rows
        rows, columns = np.nonzero(sets)
        same_booklet = rows[1:] == rows[:-1]
        edges.append(np.stack([own[columns[:-1][same_booklet]], own[columns[1:][same_booklet]]]))
        answered[name] = np.compress(sets.any(axis=0), responses.item_ids).tolist()
    part = connected_parts(len(nodes) + 1, np.concatenate(edges, axis=1))
    return {name: {item_id: int(part[nodes[item_id]]) for item_id in own} for name, own in answered.items()}
