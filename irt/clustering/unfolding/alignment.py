"""Draws turned, reflected and relabelled to agree. The likelihood cannot tell these versions apart."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import linear_sum_assignment

from irt.clustering.unfolding import fields
from irt.clustering.unfolding.model import Problem, classes_of
from irt.models.family import Array

ROUNDS = 3


class Map(NamedTuple):
    """What a draw says, in SDs of the answers. Each array's first axis is the draw."""

    points: np.ndarray
    field_centres: np.ndarray
    """float[draw, item, 2]: of the field each item is in. Unlike a field's own, it exists in every draw."""
    class_centres: np.ndarray
    class_weights: np.ndarray
    peak: np.ndarray
    noise: np.ndarray
    class_spread: np.ndarray
    field_spread: np.ndarray


class Aligned(NamedTuple):
    maps: Map
    turns: np.ndarray
    """float[draw, 2, 2]: takes a draw's own points to the common map."""
    orders: np.ndarray
    """int[draw, class]: the draw's own label of each common class."""


@jax.jit
def describe(vectors: np.ndarray, labels: np.ndarray, problem: Problem) -> Map:
    def one(vector: Array, labels: Array) -> tuple[Array, ...]:
        parameters = problem.unpack(vector)
        classes, reach = classes_of(parameters), jnp.exp(parameters.log_reach)
        totals = fields.totals(parameters.points, labels, problem.fields)
        shape, scale = fields.variance_posterior(parameters.points, totals)
        return (
            parameters.points,
            fields.centres(totals)[labels],
            classes.centres * reach,
            jnp.exp(classes.log_weights),
            parameters.peak,
            jnp.exp(parameters.log_noise),
            classes.spread * reach,
            jnp.sqrt(scale / (shape - 1)),
        )

    return Map(*jax.vmap(one)(vectors, labels))


def align(maps: Map) -> Aligned:
    """Procrustes on the items, then the best match of class centres, each against the mean in turn."""
    target = maps.points[0]
    for _ in range(ROUNDS):
        left, _, right = np.linalg.svd(maps.points.mT @ _on_principal_axes(target))
        turns = left @ right
        target = (maps.points @ turns).mean(axis=0)
    centres = maps.class_centres @ turns
    target = centres[0]
    for _ in range(ROUNDS):
        costs = ((target[:, None] - centres[:, None]) ** 2).sum(axis=-1)
        orders = np.array([linear_sum_assignment(cost)[1] for cost in costs])
        matched = np.take_along_axis(centres, orders[..., None], axis=1)
        target = matched.mean(axis=0)
    # Classes are numbered by their expected total, lowest first.
    points = maps.points @ turns
    rising = np.argsort(-np.linalg.norm(target[:, None] - points.mean(axis=0), axis=-1).sum(axis=1))
    aligned = maps._replace(
        points=points,
        field_centres=maps.field_centres @ turns,
        class_centres=matched[:, rising],
        class_weights=np.take_along_axis(maps.class_weights, orders[:, rising], axis=1),
    )
    return Aligned(aligned, turns, orders[:, rising])


def _on_principal_axes(points: np.ndarray) -> np.ndarray:
    """With the first item in the upper right quarter, so that a map comes out the same way up each time."""
    turned = points @ np.linalg.svd(points, full_matrices=False)[2].T
    return turned * np.where(turned[0] < 0, -1, 1)


def field_memberships(labels: np.ndarray, fields: int) -> np.ndarray:
    """float[item, field]: how often each item is in each field, once every draw's labels match a pivot's.

    The pivot is the draw nearest to the posterior's average of which items are together (Dahl's estimate).
    """
    members = np.eye(fields)[labels]
    together = np.einsum("dif,djf->ij", members, members, optimize=True) / len(labels)
    losses = (members.sum(axis=1) ** 2).sum(axis=1) - 2 * (members * (together @ members)).sum(axis=(1, 2))
    overlaps = members[losses.argmin()].T @ members
    orders = np.array([linear_sum_assignment(overlap, maximize=True)[1] for overlap in overlaps])
    return np.take_along_axis(members, orders[:, None], axis=2).mean(axis=0)


def named_series(maps: Map, item_ids: Sequence[str]) -> dict[str, np.ndarray]:
    """Every free quantity by name. A single class has a fixed centre and weight, so those are left out."""
    classes = maps.class_weights.shape[1]
    class_ids = [str(number + 1) for number in range(classes)] if classes > 1 else []
    series = {name: getattr(maps, name) for name in ("peak", "noise", "class_spread", "field_spread")}
    series |= {f"class_weight[{name}]": maps.class_weights[:, place] for place, name in enumerate(class_ids)}
    for kind, names, points in (
        ("class", class_ids, maps.class_centres),
        ("item", item_ids, maps.points),
        ("field", item_ids, maps.field_centres),
    ):
        for place, name in enumerate(names):
            series |= {f"{kind}_x[{name}]": points[:, place, 0], f"{kind}_y[{name}]": points[:, place, 1]}
    return series
