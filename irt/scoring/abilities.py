"""Each student's ability, from their answers and the items' curves alone.

With guessing the likelihood can have several modes, so it is scanned on a lattice and then interpolated
around its best node. The lattice is the same for everybody, and every sum is exact or taken in a fixed order.
A score is therefore the same to the last bit, whoever else is scored and in whatever order.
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
from irt.threads import side_by_side

Estimator = Literal["wle", "ml", "map", "eap"]

_CHUNK = 4096
# The heights of this many students fit the CPU's cache.
_BLOCK = 256
# Multiples of this add up exactly in float64, in whichever order a matrix product takes them.
_QUANTUM = 2.0**-36
# With less test information than this, the ratio in Warm's correction is rounding noise.
_LEAST_INFORMATION = 1e-9
_NEIGHBOURS = np.arange(-3, 4)
_TO_POLYNOMIAL = np.linalg.inv(np.vander(_NEIGHBOURS, increasing=True))


class Abilities(NamedTuple):
    """Both are NaN for a student with no answers or no finite estimate, as with a perfect score under ML."""

    theta: np.ndarray
    se: np.ndarray


class _Lattice(NamedTuple):
    theta: np.ndarray
    spacing: np.ndarray

    @classmethod
    def spread(cls, step: float, core: float, reach: int, mean: float = 0, sd: float = 1) -> "_Lattice":
        """The nodes are `step` apart within about `core` of the middle, and ever wider apart beyond."""
        place = np.arange(-reach, reach + 1) * step / core
        return cls(mean + sd * core * np.sinh(place), sd * step * np.cosh(place))


class _GridCurves(NamedTuple):
    """The items' curves on a lattice. A step is one item's category above its lowest."""

    lowest: np.ndarray
    """[item, node]: the log-probability of the lowest category."""
    gains: np.ndarray
    """[step, node]: the step's log-probability, less that of its item's lowest category."""
    step_item: np.ndarray
    step_category: np.ndarray
    information: np.ndarray
    bias: np.ndarray
    """[item, node]: Warm's J, the sum over categories of P' P'' / P."""

    @classmethod
    def of(cls, items: Sequence[Item], theta: np.ndarray) -> "_GridCurves":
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
    """Estimates each student's theta and its standard error, which is I^(-1/2) under WLE and ML.

    Args:
        responses: The answers. Columns that are not in `items` are ignored.
        items: The calibrated items by id, which set the scale.
        estimator: `wle` (Warm, 1989), which solves l'(theta) + J / 2I = 0, or `ml`, `map` or `eap`.
        mean, sd: The normal prior that `map` and `eap` use.
    """
    require_estimator(estimator)
    if estimator == "eap":
        lattice = _Lattice.spread(1 / 32, core=3, reach=240, mean=mean, sd=sd)
    else:
        lattice = _Lattice.spread(1 / 8, core=6, reach=168)
    return _on_lattice(responses, items, lattice, estimator, mean, sd)


def posterior_moments(responses: Responses, items: Mapping[str, Item], mean: float, sd: float) -> Abilities:
    """Gives the EAP on a coarse lattice, which is ample for figures about many students and far quicker."""
    return _on_lattice(responses, items, _Lattice.spread(1 / 7, 3, 32, mean, sd), "eap", mean, sd)


def _on_lattice(
    responses: Responses,
    items: Mapping[str, Item],
    lattice: _Lattice,
    estimator: Estimator,
    mean: float,
    sd: float,
) -> Abilities:
    known = sorted((key, column) for column, key in enumerate(responses.item_ids) if key in items)
    for item_id, column in known:
        if items[item_id].scores != responses.items[column].scores:
            raise InputError(f"Item {item_id} was calibrated with other possible scores than it has here.")
    result = np.full((2, len(responses)), np.nan)
    if not known:
        return Abilities(*result)
    curves = _GridCurves.of([items[item_id] for item_id, _ in known], lattice.theta)
    columns = [column for _, column in known]

    def scored(start: int) -> np.ndarray:
        categories = responses.categories[start : start + _CHUNK].take(columns, axis=1)
        found = _score(categories, curves, lattice, estimator, mean, sd)
        return np.where(categories.max(axis=1) != MISSING, found, np.nan)

    starts = range(0, len(responses), _CHUNK)
    for start, found in zip(starts, side_by_side(scored, starts), strict=True):
        result[:, start : start + _CHUNK] = found
    return Abilities(*result)


def _score(
    categories: np.ndarray,
    curves: _GridCurves,
    lattice: _Lattice,
    estimator: Estimator,
    mean: float,
    sd: float,
) -> Abilities:
    sets, _, booklet = booklets(categories != MISSING)
    # A sparse product adds a booklet's items one by one, in the order of their ids.
    presented = csr_array(sets).astype(float)
    lowest = presented @ curves.lowest
    standard = (lattice.theta - mean) / sd
    if estimator == "eap":
        height = curves.gained(categories)
        height += (lowest - standard**2 / 2 + np.log(lattice.spacing))[booklet if len(sets) > 1 else 0]
        return _moments(height, lattice.theta)

    precision = presented @ curves.information + (estimator == "map") / sd**2
    informed = precision > _LEAST_INFORMATION
    precision = np.where(informed, precision, np.nan)
    # WLE and MAP maximise the log-likelihood plus a penalty. This is the penalty's gradient per node.
    if estimator == "wle":
        gradient = np.nan_to_num(presented @ curves.bias / (2 * precision)) * lattice.spacing
    else:
        gradient = np.broadcast_to(-standard / sd * (estimator == "map"), precision.shape) * lattice.spacing
    penalty = np.where(informed, np.cumsum(gradient, axis=1) - gradient / 2, -np.inf)
    offset = lowest + penalty
    nodes, heights = (np.empty((len(_NEIGHBOURS), len(categories)), kind) for kind in (int, float))
    for start in range(0, len(categories), _BLOCK):
        block = slice(start, start + _BLOCK)
        height = curves.gained(categories[block])
        best = np.argmax(height + offset[booklet[block] if len(sets) > 1 else 0], axis=1)
        nodes[:, block] = np.clip(best + _NEIGHBOURS[:, None], 0, len(lattice.theta) - 1)
        heights[:, block] = height[np.arange(len(best)), nodes[:, block]]

    cells = booklet * len(lattice.theta) + nodes
    slope = _polynomial(gradient.take(cells))
    slope[:-1] += polyder(_polynomial(heights + lowest.take(cells)))
    place = _falling_root(slope)
    theta = polyval(place, _polynomial(lattice.theta.take(nodes)), tensor=False)
    se = np.exp(-polyval(place, _polynomial(np.log(precision.take(cells))), tensor=False) / 2)
    finite = np.isfinite(se) & (nodes[-1] - nodes[0] == np.ptp(_NEIGHBOURS))
    return Abilities(np.where(finite, theta, np.nan), np.where(finite, se, np.nan))


def _moments(log_weight: np.ndarray, theta: np.ndarray) -> Abilities:
    log_weight -= log_weight.max(axis=1, keepdims=True)
    weight = np.exp(log_weight, out=log_weight)
    total = weight.sum(axis=1)
    mean = (weight * theta).sum(axis=1) / total
    return Abilities(mean, np.sqrt((weight * (theta - mean[:, None]) ** 2).sum(axis=1) / total))


def _polynomial(values: np.ndarray) -> np.ndarray:
    """Interpolates values[neighbour, student]. A matrix product's rounding would depend on the others."""
    total = np.zeros_like(values)
    for weights, row in zip(_TO_POLYNOMIAL.T, values, strict=True):
        total += weights[:, None] * row
    return total


def _falling_root(polynomial: np.ndarray) -> np.ndarray:
    """Finds where each polynomial falls through zero near the middle node, by bisection and a secant."""
    place, width = np.zeros(polynomial.shape[1]), 1.0
    for _ in range(10):
        width /= 2
        place += np.where(polyval(place, polynomial, tensor=False) > 0, width, -width)
    before, after = (polyval(place + side, polynomial, tensor=False) for side in (-width, width))
    ratio = np.divide(before + after, before - after, out=np.zeros_like(place), where=before > after)
    return place + width * np.clip(ratio, -1, 1)
