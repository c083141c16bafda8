"""The unfolding model: answer ~ Normal(peak - distance between student and item, noise).

Answers are standardised and the map is in the same units, which fixes its scale. Its origin is the students'
mean. Students' points and classes are summed out over a grid, which leaves the item points and a few more
numbers. With one class and one field this is plain unfolding.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.flatten_util import ravel_pytree
from numpyro.distributions.transforms import ZeroSumTransform
from numpyro.infer.util import log_density

from irt.clustering.unfolding import fields
from irt.models.family import Array

CLASS_CONCENTRATION = 4.0
CLASS_OFFSET_SD = 2.0
ANGLE_SD = 0.05
"""The prior SD of the map's rotation. A smaller one would force the sampler to take tiny steps."""


class Ratings(NamedTuple):
    design: np.ndarray
    """float32[student, item + gappy item + 1]: the answers (0 if missing), where they are missing, and 1."""
    gappy: np.ndarray
    """The items that somebody did not answer."""
    answered: float
    squares: float
    top: float


class Unknowns(NamedTuple):
    """The continuous parameters, all on an unconstrained scale."""

    points: Array
    """float[item, 2]"""
    peak: Array
    log_noise: Array
    log_reach: Array
    """The students' SD along an axis of the map, classes together."""
    offsets: Array
    """float[2, class - 1]: contrasts of the class centres, in within-class SDs."""
    logits: Array
    """float[class - 1]: contrasts of the log class weights."""


class Classes(NamedTuple):
    """The mixture of classes. Like the grid, it is measured in the students' SDs."""

    log_weights: Array
    centres: Array
    spread: Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Problem:
    """An argument of compiled functions, so that data of one shape are compiled for once."""

    answers: Ratings
    grid: np.ndarray
    bearing: np.ndarray
    """float[item, 2]: the map is turned to face these points."""
    classes: int = field(metadata={"static": True})
    fields: int = field(metadata={"static": True})

    def unpack(self, vector: Array) -> Unknowns:
        shapes = (self.bearing.shape, (), (), (), (2, self.classes - 1), (self.classes - 1,))
        return ravel_pytree(Unknowns(*map(np.zeros, shapes)))[1](vector)


def pack(parameters: Unknowns) -> np.ndarray:
    return np.concatenate([np.ravel(part) for part in parameters])


def prepare(values: np.ndarray) -> Ratings:
    """`values` is float[student, item], standardised, with NaN for no answer."""
    missing = np.isnan(values)
    gappy = np.flatnonzero(missing.any(axis=0))
    design = np.column_stack([np.nan_to_num(values), missing[:, gappy], np.ones(len(values))])
    count, squares = float((~missing).sum()), float(np.nansum(values**2))
    return Ratings(design.astype(np.float32), gappy, count, squares, float(np.nanmax(values)))


@cache
def disc(size: int) -> np.ndarray:
    """float[size, 2]: a hexagonal lattice, which needs the fewest points for a given error.

    A larger grid is both finer and wider. Its first two nodes are the origin and a neighbour.
    """
    radius = np.clip(np.log2(size) / 2, 4, 6)
    steps = np.arange(-int(size**0.5), int(size**0.5) + 1)
    lattice = (steps[:, None] + steps * np.exp(1j * np.pi / 3)).ravel()
    nearest = lattice[np.argsort(np.abs(lattice).round(9), kind="stable")[:size]]
    return np.column_stack([nearest.real, nearest.imag]) * radius / np.abs(nearest).max()


def zero_sum(contrasts: Array) -> Array:
    return ZeroSumTransform(1)(contrasts)


def classes_of(parameters: Unknowns) -> Classes:
    """The mixture, moved and scaled to mean 0 and variance 1 so that it always fills the grid."""
    log_weights = jax.nn.log_softmax(zero_sum(parameters.logits))
    weights, offsets = jnp.exp(log_weights), zero_sum(parameters.offsets).T
    offsets -= weights @ offsets
    spread = (1 + weights @ jnp.mean(offsets**2, axis=1)) ** -0.5
    return Classes(log_weights, offsets * spread, spread)


def class_log_masses(classes: Classes, grid: np.ndarray) -> Array:
    """float[class, node]: the log probability of a class and a node together."""
    gaps = jnp.sum((grid - classes.centres[:, None]) ** 2, axis=-1)
    return classes.log_weights[:, None] + jax.nn.log_softmax(-gaps / (2 * classes.spread**2), axis=1)


def node_distances(points: Array, nodes: Array) -> Array:
    """float[item, node]. The tip of the cone is rounded over half a cell, keeping the volume beneath it.

    A sharp tip would ripple the posterior as items cross nodes. The rounding shrinks with the cells.
    """
    gaps = points[:, None] - nodes
    cell = jnp.sum((nodes[1] - nodes[0]) ** 2) / 4
    squares = gaps[..., 0] ** 2 + gaps[..., 1] ** 2 + cell
    share = cell / squares
    return jnp.sqrt(squares) * (1 - share / 2 - share**2 / 6)


def node_log_joint(parameters: Unknowns, answers: Ratings, grid: np.ndarray, prior: Array) -> Array:
    """float32[student, node]: `prior` plus the part of the log-likelihood that depends on the node."""
    expected = parameters.peak - node_distances(parameters.points, jnp.exp(parameters.log_reach) * grid)
    precision = jnp.exp(-2 * parameters.log_noise)
    halves = expected**2 * precision / 2
    terms = jnp.vstack([expected * precision, halves[answers.gappy], prior - halves.sum(axis=0)])
    return answers.design @ terms.astype(jnp.float32)


def log_likelihood(parameters: Unknowns, answers: Ratings, grid: np.ndarray) -> Array:
    prior = jax.nn.logsumexp(class_log_masses(classes_of(parameters), grid), axis=0)
    students = jax.nn.logsumexp(node_log_joint(parameters, answers, grid, prior), axis=1)
    constant = answers.answered * (parameters.log_noise + np.log(2 * np.pi) / 2)
    constant += answers.squares * jnp.exp(-2 * parameters.log_noise) / 2
    return jnp.sum(students.astype(jnp.float64)) - constant


def model(problem: Problem, labels: Array) -> None:
    def flat(name: str, *shape: int) -> Array:
        return numpyro.sample(name, dist.ImproperUniform(dist.constraints.real, (), shape))

    parameters = Unknowns(
        points=flat("points", *problem.bearing.shape),
        peak=numpyro.sample("peak", dist.Normal(problem.answers.top, 1)),
        log_noise=numpyro.sample("log_noise", dist.Normal(-0.5, 1)),
        log_reach=numpyro.sample("log_reach", dist.Normal(-0.5, 1)),
        offsets=numpyro.sample("offsets", dist.Normal(0, CLASS_OFFSET_SD).expand((2, problem.classes - 1))),
        logits=flat("logits", problem.classes - 1),
    )
    points = parameters.points
    # A Dirichlet on the weights, with the Jacobian of their logits.
    numpyro.factor("weights", CLASS_CONCENTRATION * classes_of(parameters).log_weights.sum())
    numpyro.factor("fields", fields.log_density(points, fields.totals(points, labels, problem.fields)))
    numpyro.factor("answers", log_likelihood(parameters, problem.answers, problem.grid))
    # Nothing else changes when the map turns, so a density on its angle picks a rotation and biases nothing.
    moments = problem.bearing.T @ points
    angle = jnp.arctan2(moments[0, 1] - moments[1, 0], jnp.trace(moments))
    numpyro.factor("rotation", -((angle / ANGLE_SD) ** 2) / 2)


def potential(vector: Array, problem: Problem, labels: Array) -> Array:
    return -log_density(model, (problem, labels), {}, problem.unpack(vector)._asdict())[0]


def class_memberships(parameters: Unknowns, answers: Ratings, grid: np.ndarray) -> tuple[Array, ...]:
    """float[student, class], and each student's expected point, float[student, 2]."""
    masses = class_log_masses(classes_of(parameters), grid)
    nodes = jax.nn.softmax(node_log_joint(parameters, answers, grid, jax.nn.logsumexp(masses, axis=0)))
    return nodes @ jax.nn.softmax(masses, axis=0).T, nodes @ grid * jnp.exp(parameters.log_reach)
