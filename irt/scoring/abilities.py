"""Each student's ability, from their answers and the items' curves alone.

Under 3PL and above the likelihood can have several peaks, so it is scanned on a lattice and then interpolated
around its best node. The lattice is the same for everybody, and every sum is exact or taken in a fixed order.
A score is therefore the same to the last bit alone or in a batch, in any order of rows and columns.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval
from scipy.sparse import csr_array

from irt.errors import InputError
from irt.models.item import Item
from irt.patterns import booklets
from irt.responses import MISSING, Responses

Estimator = Literal["wle", "ml", "map", "eap"]

_CHUNK = 2048
# Multiples of this add up exactly in float64, in whichever order a matrix product takes them.
_QUANTUM = 2.0**-36
# Below this a test says nothing, and the ratio in Warm's correction is rounding noise.
_LEAST_INFORMATION = 1e-9
_NEIGHBOURS = np.arange(-3, 4)
_TO_POLYNOMIAL = np.linalg.inv(np.vander(_NEIGHBOURS, increasing=True))


class Abilities(NamedTuple):
    """NaN for a student with no answers or no finite estimate, such as a perfect score under ML."""

    theta: np.ndarray
    se: np.ndarray


class _Lattice(NamedTuple):
    theta: np.ndarray
    spacing: np.ndarray

    @classmethod
    def spread(cls, step: float, core: float, reach: int, mean: float = 0, sd: float = 1) -> "_Lattice":
        """Nodes `step` apart within about `core` of the middle, and ever wider beyond."""
        place = np.arange(-reach, reach + 1) * step / core
        return cls(mean + sd * core * np.sinh(place), sd * step * np.cosh(place))


class _Curves(NamedTuple):
    """The items on a lattice, as [item, node] unless said otherwise."""

    lowest: np.ndarray
    """log P(category 0)."""
    gains: np.ndarray
    """[step, node]: log P(k) - log P(0) for each item and k > 0."""
    step_item: np.ndarray
    step_category: np.ndarray
    information: np.ndarray
    bias: np.ndarray
    """Warm's J, the sum over categories of P' P'' / P."""

    @classmethod
    def of(cls, items: Sequence[Item], theta: np.ndarray) -> "_Curves":
        log_p, first, second = zip(*(item.derivatives(theta) for item in items), strict=True)
        weighted = [np.exp(curve) * slope for curve, slope in zip(log_p, first, strict=True)]
        return cls(
            np.array([curve[0] for curve in log_p]),
            np.round(np.concatenate([curve[1:] - curve[0] for curve in log_p]) / _QUANTUM) * _QUANTUM,
            np.repeat(np.arange(len(items)), [item.categories - 1 for item in items]),
            np.concatenate([np.arange(1, item.categories, dtype=np.int8) for item in items]),
            np.array([(w * f).sum(0) for w, f in zip(weighted, first, strict=True)]),
            np.array([(w * (s + f**2)).sum(0) for w, f, s in zip(weighted, first, second, strict=True)]),
        )

    def gained(self, categories: np.ndarray) -> np.ndarray:
        """[student, node]: the log-likelihood, less that of the lowest answer to each of the same items."""
        return (categories[:, self.step_item] == self.step_category).astype(float) @ self.gains


def require_estimator(estimator: str) -> None:
    if estimator not in get_args(Estimator):
        raise InputError(f"Unknown estimator {estimator!r}. Choose from {', '.join(get_args(Estimator))}.")


def abilities(
    responses: Responses,
    items: Mapping[str, Item],
    estimator: Estimator = "wle",
    mean: float = 0,
    sd: float = 1,
) -> Abilities:
    """Scores on the scale of `items`; other columns are ignored. MAP and EAP use the prior N(`mean`, `sd`).

    WLE (Warm, 1989) solves l'(theta) + J / 2I = 0. Its standard error, like ML's, is I^(-1/2).
    """
    require_estimator(estimator)
    known = sorted(
        (spec.item_id, column) for column, spec in enumerate(responses.items) if spec.item_id in items
    )
    for item_id, column in known:
        if items[item_id].scores != responses.items[column].scores:
            raise InputError(f"Item {item_id} was calibrated with other possible scores than it has here.")
    result = np.full((2, len(responses)), np.nan)
    if not known:
        return Abilities(*result)
    if estimator == "eap":
        lattice = _Lattice.spread(1 / 32, core=3, reach=240, mean=mean, sd=sd)
    else:
        lattice = _Lattice.spread(1 / 8, core=6, reach=168)
    curves = _Curves.of([items[item_id] for item_id, _ in known], lattice.theta)
    columns = [column for _, column in known]
    for start in range(0, len(responses), _CHUNK):
        categories = responses.categories[start : start + _CHUNK, columns]
        scored = _score(categories, curves, lattice, estimator, mean, sd)
        result[:, start : start + _CHUNK] = np.where((categories != MISSING).any(axis=1), scored, np.nan)
    return Abilities(*result)


def _score(
    categories: np.ndarray, curves: _Curves, lattice: _Lattice, estimator: Estimator, mean: float, sd: float
) -> Abilities:
    sets, _, booklet = booklets(categories != MISSING)
    # A sparse product adds a booklet's items one by one, in the order of their ids.
    presented = csr_array(sets).astype(float)
    height, lowest = curves.gained(categories), presented @ curves.lowest
    standard = (lattice.theta - mean) / sd
    if estimator == "eap":
        height += (lowest - standard**2 / 2 + np.log(lattice.spacing))[booklet]
        return _moments(height, lattice.theta)

    precision = presented @ curves.information + (estimator == "map") / sd**2
    informed = precision > _LEAST_INFORMATION
    precision = np.where(informed, precision, np.nan)
    if estimator == "wle":
        pull = np.nan_to_num(presented @ curves.bias / (2 * precision))
    else:
        pull = np.broadcast_to(-standard / sd * (estimator == "map"), precision.shape)
    pull = pull * lattice.spacing
    added = np.where(informed, np.cumsum(pull, axis=1) - pull / 2, -np.inf)
    best = np.argmax(height + (lowest + added)[booklet if len(sets) > 1 else 0], axis=1)

    nodes = np.clip(best + _NEIGHBOURS[:, None], 0, len(lattice.theta) - 1)
    slope = _polynomial(pull[booklet, nodes])
    slope[:-1] += polyder(_polynomial(height[np.arange(len(best)), nodes] + lowest[booklet, nodes]))
    place = _falling_root(slope)
    theta = polyval(place, _polynomial(lattice.theta[nodes]), tensor=False)
    se = np.exp(-polyval(place, _polynomial(np.log(precision[booklet, nodes])), tensor=False) / 2)
    finite = np.isfinite(se) & (nodes[-1] - nodes[0] == np.ptp(_NEIGHBOURS))
    return Abilities(np.where(finite, theta, np.nan), np.where(finite, se, np.nan))


def _moments(log_weight: np.ndarray, theta: np.ndarray) -> Abilities:
    weight = np.exp(log_weight - log_weight.max(axis=1, keepdims=True))
    total = weight.sum(axis=1)
    mean = (weight * theta).sum(axis=1) / total
    return Abilities(mean, np.sqrt((weight * (theta - mean[:, None]) ** 2).sum(axis=1) / total))


def _polynomial(values: np.ndarray) -> np.ndarray:
    """[power, student] through values[neighbour, student]. A matrix product would round by batch size."""
    return np.sum(
        [weights[:, None] * row for weights, row in zip(_TO_POLYNOMIAL.T, values, strict=True)], axis=0
    )


def _falling_root(polynomial: np.ndarray) -> np.ndarray:
    """Where each polynomial falls through zero within one node of the middle, by bisection and a secant."""
    place, width = np.zeros(polynomial.shape[1]), 1.0
    for _ in range(10):
        width /= 2
        place += np.where(polyval(place, polynomial, tensor=False) > 0, width, -width)
    before, after = (polyval(place + side, polynomial, tensor=False) for side in (-width, width))
    ratio = np.divide(before + after, before - after, out=np.zeros_like(place), where=before > after)
    return place + width * np.clip(ratio, -1, 1)
