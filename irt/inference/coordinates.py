"""From the sampler's unconstrained vector to the model's parameters, in NumPy or JAX.

Leading axes of the vector (chains, draws) carry through. Coordinates are chosen to make the posterior as
nearly Gaussian as possible, since the sampler follows a Gaussian exactly.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from irt.inference.design import SCALARS, Arrays, Bucket, GroupArrays, ItemArrays, Structure
from irt.inference.priors import TYPICAL_LOGIT_C, Prior
from irt.models.family import Array, log_sigmoid

# A gap between ordered thresholds is linear in its coordinate above about 2 / this, and logarithmic below.
_GAP_SHARPNESS = 3.0


class Values(NamedTuple):
    centre: Array
    common_slope: Array
    c_centre: Array
    shift: Array
    log_sd_ratio: Array
    mean: Array
    sd: Array
    items: list[list[Array]]
    """For each bucket and parameter, [..., item]. Slopes and intercepts are in the home group's units."""
    log_jacobian: Array


def constrain(structure: Structure, arrays: Arrays, vector: Array) -> Values:
    xp = vector.__array_namespace__()
    common, common_jacobian = _slope(structure.slope, vector[..., 1])
    common = xp.where(arrays.common_free, common, arrays.common_slope)
    log_jacobian = common_jacobian * arrays.common_free
    shift, ratio = xp.split(vector[..., SCALARS : structure.starts[0]], 2, axis=-1)
    mean, sd = place_groups(arrays.groups, shift, ratio)
    items = []
    for bucket, own, start in zip(structure.buckets, arrays.items, structure.starts, strict=False):
        rows = xp.split(vector[..., start : start + bucket.rows * bucket.size], bucket.rows, axis=-1)
        values, jacobian = _item_values(structure, bucket, list(rows))
        items.append(tie_slopes(bucket, own, values, common, sd))
        log_jacobian = log_jacobian + (jacobian * own.free).sum(axis=-1)
    return Values(vector[..., 0], common, vector[..., 2], shift, ratio, mean, sd, items, log_jacobian)


def place_groups(groups: GroupArrays, shift: Array, log_sd_ratio: Array) -> tuple[Array, Array]:
    """Means and SDs on the common scale. A shift is in the parent's SDs."""
    xp = shift.__array_namespace__()
    log_sd = log_sd_ratio @ groups.lineage.T
    return (groups.origin + shift * xp.exp(log_sd - log_sd_ratio)) @ groups.lineage.T, xp.exp(log_sd)


def tie_slopes(bucket: Bucket, own: ItemArrays, values: list[Array], common: Array, sd: Array) -> list[Array]:
    """Rasch and 1PL slopes are equal on the common scale, so in home units they follow the home's SD."""
    if bucket.family.slope == "free":
        return values
    slope = common[..., None] if bucket.family.slope == "common" else 1
    return [slope * sd[..., own.home], *values[1:]]


def on_common_scale(
    bucket: Bucket, own: ItemArrays, values: list[Array], mean: Array, sd: Array
) -> list[Array]:
    """Each item's `Item.vector`, with fixed items at their given values."""
    xp = mean.__array_namespace__()
    slope = values[0] / sd[..., own.home]
    intercepts = [intercept - slope * mean[..., own.home] for intercept in values[1 : bucket.categories]]
    moved = [slope, *intercepts, *values[bucket.categories :]]
    return [xp.where(own.free, value, fixed) for value, fixed in zip(moved, own.fixed, strict=True)]


def _slope(prior: Prior, coordinate: Array) -> tuple[Array, Array]:
    """A flat prior allows a negative slope, as maximum likelihood does."""
    if prior.kind == "flat":
        return coordinate, 0 * coordinate
    return coordinate.__array_namespace__().exp(coordinate), coordinate


def _item_values(structure: Structure, bucket: Bucket, rows: list[Array]) -> tuple[list[Array], Array]:
    xp = rows[0].__array_namespace__()
    slope, log_jacobian = _slope(structure.slope, rows[0])
    log_jacobian = log_jacobian * (bucket.family.slope == "free")
    intercepts = rows[1 : bucket.categories]
    if bucket.family.ordered:
        first, *gaps = intercepts
        widths = [-log_sigmoid(-_GAP_SHARPNESS * gap) / _GAP_SHARPNESS for gap in gaps]
        below_first = list(accumulate(widths, initial=xp.zeros_like(first)))
        # The middle threshold is the best determined, so the others hang from it.
        intercepts = [first + below_first[len(gaps) // 2] - below for below in below_first]
        log_jacobian = log_jacobian + sum(log_sigmoid(_GAP_SHARPNESS * gap) for gap in gaps)
    shape: list[Array] = []
    for name, row in zip(bucket.family.shape, rows[bucket.categories :], strict=True):
        if name == "e":
            shape.append(xp.exp(row))
            log_jacobian = log_jacobian + row
        else:
            floor = shape[0] if name == "d" else xp.zeros_like(row)
            shape.append(floor + (1 - floor) * xp.exp(log_sigmoid(row)))
            log_jacobian = log_jacobian + xp.log1p(-floor) + 2 * log_sigmoid(row) - row
    return [slope, *intercepts, *shape], log_jacobian


def slope_coordinate(prior: Prior, slope: float) -> float:
    return slope if prior.kind == "flat" else float(np.log(slope))


def item_coordinates(
    structure: Structure, bucket: Bucket, slope: float, intercepts: np.ndarray
) -> np.ndarray:
    """The coordinates of an item with this slope and these intercepts, and an ordinary shape."""
    if bucket.family.ordered:
        gaps = np.log(np.expm1(-_GAP_SHARPNESS * np.diff(intercepts))) / _GAP_SHARPNESS
        intercepts = np.array([intercepts[len(gaps) // 2], *gaps])
    shape = [{"c": TYPICAL_LOGIT_C, "d": 2.8, "e": 0.0}[name] for name in bucket.family.shape]
    return np.array([slope_coordinate(structure.slope, slope), *intercepts, *shape])
