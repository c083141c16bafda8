"""Where the chains start: plain unfolding from many starts, Gaussian mixtures on it, then the full model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from numpyro.distributions.transforms import ZeroSumTransform
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.special import gammaln, softmax

from irt.clustering.unfolding import fields as field_layer
from irt.clustering.unfolding.model import (
    CLASS_CONCENTRATION,
    Problem,
    Unknowns,
    disc,
    node_log_joint,
    pack,
    prepare,
)
from irt.clustering.unfolding.modes import GRID_SIZES, LocalMode, climb, distinct, log_mass, on_adequate_grid
from irt.models.family import Array

STARTS = 20
MIXTURE_STARTS = 6
MAX_ROUNDS = 4
ENOUGH_FINDS = 3
# This margin of log posterior is wide, because the search ranks the peaks on a coarse grid.
SEARCH_MARGIN = 12.0
MAX_PEAKS = 6


class ClassMixture(NamedTuple):
    """Classes on a plain map, in the units of its grid."""

    log_likelihood: float
    weights: np.ndarray
    centres: np.ndarray
    spread: float


class Search(NamedTuple):
    modes: list[LocalMode]
    """The distinct peaks that come near the best, by falling mass."""
    log_masses: np.ndarray
    starts: int
    finds: int
    """The starts that climbed about as high as the highest."""


def plain_maps(values: np.ndarray, rng: np.random.Generator) -> list[LocalMode]:
    """The best few distinct peaks of plain unfolding."""
    problem = Problem(
        prepare(values), disc(GRID_SIZES[0]), np.zeros((values.shape[1], 2)), classes=1, fields=1
    )
    labels = np.zeros(values.shape[1], int)
    found = [climb(problem, vector, labels) for vector in _rough_maps(values, rng)]
    return distinct(found, SEARCH_MARGIN)[:3]


def _rough_maps(values: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """An item's direction comes from its loadings and its distance from its mean answer."""
    means = np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)
    _, sizes, axes = np.linalg.svd(np.nan_to_num(values - means), full_matrices=False)
    loadings = axes[:4].T * sizes[:4]
    for start in range(STARTS):
        # From the first two components themselves to directions that are mostly noise.
        blend = np.eye(loadings.shape[1], 2) + rng.normal(size=(loadings.shape[1], 2)) * start / STARTS
        directions = loadings @ blend + rng.normal(size=(len(means), 2)) * loadings.std() * (0.01 + start % 2)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        peak = means.max() + rng.uniform(0.3, 2)
        yield np.r_[(directions * (peak - means)[:, None]).ravel(), peak, -0.3, -0.7]


def class_mixture(plain: LocalMode, classes: int, rng: np.random.Generator) -> ClassMixture:
    """Fits classes to the students' likelihoods, since their estimated points are shrunk together."""
    grid = np.asarray(plain.problem.grid)
    likelihoods = np.asarray(_node_likelihoods(plain.vector, plain.problem), float)
    starts = likelihoods[rng.integers(len(likelihoods), size=(MIXTURE_STARTS, classes))] @ grid
    return max(
        (_mixture_em(likelihoods, grid, start) for start in starts), key=lambda one: one.log_likelihood
    )


@jax.jit
def _node_likelihoods(vector: Array, problem: Problem) -> Array:
    return jax.nn.softmax(node_log_joint(problem.unpack(vector), problem.answers, problem.grid, 0.0))


def _mixture_em(likelihoods: np.ndarray, grid: np.ndarray, centres: np.ndarray) -> ClassMixture:
    weights, variance, previous = np.full(len(centres), 1 / len(centres)), 0.5, -np.inf
    for _ in range(200):
        gaps = ((grid - centres[:, None]) ** 2).sum(axis=-1)
        masses = weights[:, None] * softmax(-gaps / (2 * variance), axis=1) + 1e-100
        marginals = likelihoods @ masses.sum(axis=0)
        counts = masses * ((1 / marginals) @ likelihoods)
        sizes = counts.sum(axis=1)
        weights = (sizes + CLASS_CONCENTRATION) / (sizes + CLASS_CONCENTRATION).sum()
        centres = counts @ grid / sizes[:, None]
        variance = max((counts * gaps).sum() / (2 * sizes.sum()), 0.01)
        current = np.log(marginals).sum()
        if abs(current - previous) < 1e-3:
            break
        previous = current
    return ClassMixture(current, weights, centres, variance**0.5)


@partial(jax.jit, static_argnames="fields")
def _field_log_density(points: np.ndarray, labels: np.ndarray, fields: int) -> Array:
    return field_layer.log_density(points, field_layer.totals(points, labels, fields))


def _ward_cuts(points: np.ndarray, most: int) -> np.ndarray:
    """int[cut, item]: labels for 1, 2, ... `most` fields."""
    return cut_tree(linkage(points, "ward"))[:, ::-1].T[:most]


def field_evidence(points: np.ndarray, fields: int) -> float:
    """log p(points, partition) of Ward's partition into exactly `fields`."""
    return float(_field_log_density(points, _ward_cuts(points, fields)[-1], fields) + gammaln(fields + 1))


def field_partition(points: np.ndarray, fields: int) -> np.ndarray:
    """The most probable of Ward's partitions into at most `fields`."""
    cuts, labellings = _ward_cuts(points, fields), -gammaln(fields - np.arange(fields))
    return cuts[np.argmax(labellings + [_field_log_density(points, labels, fields) for labels in cuts])]


def search(
    values: np.ndarray, plain: list[LocalMode], classes: int, fields: int, rng: np.random.Generator
) -> Search:
    """The peaks of the full model.

    On real ratings the highest often lies far from every plain map, so rough maps with random classes are
    climbed too, until several starts agree.
    """
    problem = plain[0].problem
    found = [_full_mode(problem, one.vector, class_mixture(one, classes, rng), fields) for one in plain]
    for _ in range(MAX_ROUNDS):
        rough = list(_rough_maps(values, rng))
        found += [_full_mode(problem, vector, _random_mixture(classes, rng), fields) for vector in rough]
        heights = np.array([mode.height for mode in found])
        finds = int(np.sum(heights > heights.max() - 1))
        if finds >= ENOUGH_FINDS:
            break
    refined = [on_adequate_grid(mode, rng) for mode in distinct(found, SEARCH_MARGIN)[:MAX_PEAKS]]
    modes = distinct(refined, np.inf)
    masses = np.array([log_mass(mode) for mode in modes])
    order = np.argsort(-masses)
    return Search([modes[place] for place in order], masses[order], len(found), finds)


def _random_mixture(classes: int, rng: np.random.Generator) -> ClassMixture:
    spread = rng.uniform(0.3, 0.8)
    centres = rng.normal(size=(classes, 2))
    centres -= centres.mean(axis=0)
    centres *= np.sqrt(1 - spread**2) / (centres.std() or 1)
    return ClassMixture(np.nan, np.full(classes, 1 / classes), centres, spread)


def _full_mode(plain: Problem, vector: np.ndarray, mixture: ClassMixture, fields: int) -> LocalMode:
    before = plain.unpack(vector)
    middle = mixture.weights @ mixture.centres
    width = np.sqrt(mixture.spread**2 + mixture.weights @ np.mean((mixture.centres - middle) ** 2, axis=1))

    def contrasts(values: np.ndarray) -> Array:
        return ZeroSumTransform(1).inv(values - values.mean(axis=-1, keepdims=True))

    start = Unknowns(
        points=before.points - middle * np.exp(before.log_reach),
        peak=before.peak,
        log_noise=before.log_noise,
        log_reach=before.log_reach + np.log(width),
        offsets=contrasts(mixture.centres.T / mixture.spread),
        logits=contrasts(np.log(mixture.weights)),
    )
    problem = replace(plain, classes=len(mixture.weights), fields=fields)
    mode = climb(problem, pack(start), field_partition(np.asarray(start.points), fields))
    for _ in range(3):
        labels = field_partition(mode.points, fields)
        if np.array_equal(labels, mode.labels):
            break
        mode = climb(problem, mode.vector, labels)
    return mode
