"""The jackknife over one wave's anchors, without refitting.

To second order the concurrent fit is a weighted least-squares fit of the groups' scales to their separate
calibrations. Each anchor adds one term to its normal equations, so leaving it out is a small matrix update.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import scipy  # Its submodules load on first use.

from irt.inference.result import Fit
from irt.linking.screening import Anchors
from irt.models.item import Item

_SINGULAR = 1e-8


class _Term(NamedTuple):
    """One anchor's part of the normal equations in every group's (shift, stretch)."""

    information: np.ndarray
    score: np.ndarray


def _sum(terms: Iterable[_Term]) -> _Term:
    return _Term(*(np.sum(parts, axis=0) for parts in zip(*terms, strict=True)))


def _term(consensus: Item, fixed: bool, seen: dict[int, Item], groups: int) -> _Term:
    """`seen` holds the anchor as each group's own answers put it, on the common scale."""
    size = len(consensus.vector)
    change = np.zeros((size, 2))
    change[1 : consensus.categories, 0] = change[0, 1] = -consensus.slope
    design = np.kron(np.eye(groups)[list(seen)], change)
    precisions = [np.linalg.pinv(np.asarray(item.covariance), hermitian=True) for item in seen.values()]
    weight = scipy.linalg.block_diag(*precisions)
    if not fixed:  # The anchor's own parameters follow the groups, so only their disagreement counts.
        stacked = np.vstack(precisions)
        weight = weight - stacked @ np.linalg.pinv(np.sum(precisions, axis=0), hermitian=True) @ stacked.T
    residuals = np.concatenate([consensus.vector - item.vector for item in seen.values()])
    return _Term(design.T @ weight @ design, design.T @ weight @ residuals)


def _terms(anchors: Anchors, fit: Fit) -> dict[str, _Term]:
    seen: dict[str, dict[int, Item]] = defaultdict(dict)
    for place, (grade, items) in enumerate(anchors.separate.items()):
        group = fit.groups[grade]
        for item_id, item in items.items():
            if item_id not in anchors.aliases[grade]:
                seen[item_id][place] = item.rescaled(group.sd, group.mean)
    return {
        key: _term(anchors.bank.get(key) or fit.items[key], key in anchors.bank, views, len(anchors.separate))
        for key, views in seen.items()
        if key in anchors.bank or len(views) > 1
    }


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """It is zero in the directions that are singular, as when one testlet holds all of a link's anchors."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors / np.sqrt(np.where(values > _SINGULAR, values, np.inf)) @ vectors.T


def jackknife(anchors: Anchors, fit: Fit) -> dict[str, Any]:
    """Returns the `moves`, `testlet_moves` and `sensitivities` of a LinkRecord."""
    grades = list(anchors.separate)
    free = np.ravel(
        [(g != anchors.reference, g != anchors.reference and g not in anchors.rigid) for g in grades]
    )
    if not free.any():
        return {"moves": {}, "sensitivities": {}}
    terms = _terms(anchors, fit)
    total = _sum(terms.values())
    # This maps whitened coordinates of the free parameters to every group's (shift, stretch).
    root = np.eye(len(free))[:, free] @ _inverse_root(total.information[np.ix_(free, free)])
    solution = root @ root.T @ total.score

    def move(term: _Term) -> list:
        # Deleting an anchor would take the full inverse of (1 - leverage). Its root is the jackknife's
        # factor (k - 1) / k, made to fit links with unequal anchors (Bell and McCaffrey, 2002).
        rest = _inverse_root(np.eye(free.sum()) - root.T @ term.information @ root)
        return (root @ rest @ root.T @ (term.information @ solution - term.score)).reshape(-1, 2).tolist()

    def sensitivity(term: _Term) -> list:
        derivative = root @ root.T @ term.information @ np.tile(np.eye(2), (len(grades), 1))
        return derivative.reshape(-1, 2, 2).tolist()

    testlets = defaultdict(list)
    for item_id, term in terms.items() if anchors.testlets else ():
        testlets[anchors.testlets.get(item_id, item_id)].append(term)
    return {
        "moves": {item_id: move(term) for item_id, term in terms.items()},
        "testlet_moves": {name: move(_sum(own)) for name, own in testlets.items()},
        "sensitivities": {key: sensitivity(term) for key, term in terms.items() if key in fit.fixed},
    }
