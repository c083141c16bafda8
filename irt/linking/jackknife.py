"""The jackknife over one wave's anchors, without refitting.

To second order the concurrent fit is a weighted least-squares fit of the groups' scales to their separate
calibrations. Each anchor adds one term to its normal equations, so leaving it out is a small matrix update.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from irt.inference.result import Fit
from irt.linking.screening import Anchors
from irt.models.item import Item


class _Term(NamedTuple):
    """One anchor's part of the normal equations in every group's (shift, stretch)."""

    information: np.ndarray
    score: np.ndarray


def _term(consensus: Item, fixed: bool, seen: dict[int, Item], groups: int) -> _Term:
    """`seen` holds the anchor as each group's own answers put it, on the common scale."""
    size = len(consensus.vector)
    change = np.zeros((size, 2))
    change[1 : consensus.categories, 0] = change[0, 1] = -consensus.slope
    design = np.kron(np.eye(groups)[list(seen)], change)
    precisions = [np.linalg.pinv(np.asarray(item.covariance), hermitian=True) for item in seen.values()]
    weight = block_diag(*precisions)
    if not fixed:  # The anchor's own parameters follow the groups, so only their disagreement counts.
        stacked = np.vstack(precisions)
        weight = weight - stacked @ np.linalg.pinv(np.sum(precisions, axis=0), hermitian=True) @ stacked.T
    residuals = np.concatenate([consensus.vector - item.vector for item in seen.values()])
    return _Term(design.T @ weight @ design, design.T @ weight @ residuals)


def _terms(anchors: Anchors, fit: Fit) -> tuple[dict[str, _Term], dict[str, _Term]]:
    """Returns each kept anchor's term, and by alias what each doubtful one would have added to them."""
    seen: dict[str, dict[int, Item]] = defaultdict(dict)
    unseen = {}
    for place, (grade, items) in enumerate(anchors.separate.items()):
        group = fit.groups[grade]
        for item_id, item in items.items():
            view = {place: item.rescaled(group.sd, group.mean)}
            if item_id not in anchors.aliases[grade]:
                seen[item_id] |= view
            elif item_id in anchors.doubtful.get(grade, ()):
                unseen[anchors.aliases[grade][item_id]] = item_id, view

    def term(item_id: str, views: dict[int, Item]) -> _Term:
        banked = anchors.bank.get(item_id)
        return _term(banked or fit.items[item_id], banked is not None, views, len(anchors.separate))

    kept = {key: term(key, views) for key, views in seen.items() if key in anchors.bank or len(views) > 1}
    doubtful = {
        alias: _Term(*map(np.subtract, term(key, seen[key] | view), kept.get(key, (0, 0))))
        for alias, (key, view) in unseen.items()
    }
    return kept, doubtful


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """The matrix is positive definite, because the `connected` gate requires two anchors for every link."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors / np.sqrt(values) @ vectors.T


def jackknife(wave: str, anchors: Anchors, fit: Fit) -> tuple[dict[str, list], dict[str, list]]:
    """Returns the `moves` and the `sensitivities` of a LinkRecord."""
    grades = list(anchors.separate)
    free = np.ravel(
        [(g != anchors.reference, g != anchors.reference and g not in anchors.rigid) for g in grades]
    )
    if not free.any():
        return {}, {}
    terms, doubtful = _terms(anchors, fit)
    information = np.sum([term.information for term in terms.values()], axis=0)
    # This maps whitened coordinates of the free parameters to every group's (shift, stretch).
    root = np.eye(len(free))[:, free] @ _inverse_root(information[np.ix_(free, free)])
    solution = root @ root.T @ np.sum([term.score for term in terms.values()], axis=0)
    moves, sensitivities = {}, {}
    for item_id, term in terms.items():
        # Deleting an anchor would take the full inverse of (1 - leverage). Its root is the jackknife's
        # factor (k - 1) / k, made to fit links with unequal anchors (Bell and McCaffrey, 2002).
        rest = _inverse_root(np.eye(free.sum()) - root.T @ term.information @ root)
        move = root @ rest @ root.T @ (term.information @ solution - term.score)
        moves[item_id] = move.reshape(-1, 2).tolist()
        if item_id in fit.fixed:
            derivative = root @ root.T @ term.information @ np.tile(np.eye(2), (len(grades), 1))
            sensitivities[item_id] = derivative.reshape(-1, 2, 2).tolist()
    # Dropping the tails makes the link noisier, yet leaves anchors that agree better than they should.
    for alias, term in doubtful.items():
        move = root @ root.T @ (term.information @ solution - term.score)
        moves[f"{alias} of wave {wave}"] = move.reshape(-1, 2).tolist()
    return moves, sensitivities
