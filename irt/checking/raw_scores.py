"""The distribution of raw scores against its predictive distribution. A raw score sums categories."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from irt.checking.tables import band
from irt.responses import MISSING
from irt.scoring.posterior import FittedGroup

# From this size, a booklet's exact distribution costs less than simulating its students.
_LARGE_BOOKLET = 500
_MOST_SIMULATED = 5000
_BLOCK = 256
# Guessing, ceilings and skewed abilities all show in the tails, so those get the narrow classes.
_CLASS_EDGES = 0.01, 0.05, 0.15, 0.35, 0.65, 0.85, 0.95, 0.99


class RawScores(NamedTuple):
    observed: np.ndarray
    """[score]: counts of students."""
    replicated: np.ndarray
    """[draw, score]"""

    def table(self) -> pd.DataFrame:
        return pd.DataFrame({"score": np.arange(len(self.observed)), **band(self.observed, self.replicated)})

    def summary(self) -> dict[str, float]:
        """The largest gap between the cumulative distributions, and the Bayesian p-value of the shape."""
        n = int(self.observed.sum())
        below = np.cumsum(np.vstack([self.observed, self.replicated]), axis=1) / n
        gap = np.abs(below[0] - below[1:].mean(axis=0)).max()
        # The data count as one more replicate, so that nothing but misfit sets them apart.
        edges = np.unique(np.abs(below.mean(axis=0)[:, None] - _CLASS_EDGES).argmin(axis=0))
        centred = below[:, edges] - below[:, edges].mean(axis=0)
        distance = np.einsum("de,ed->d", centred, np.linalg.pinv(centred, rtol=1e-8))
        p = np.mean(distance >= distance[0] * (1 - 1e-9))
        return {"raw_score_n": n, "raw_score_gap": float(gap), "raw_score_p": float(p)}


def score_counts(group: FittedGroup, categories: np.ndarray) -> np.ndarray:
    """[score], up to the most that any of these students could reach."""
    most = np.einsum("ij,j->i", categories != MISSING, group.sizes - 1).max()
    return np.bincount(np.maximum(categories, 0).sum(axis=1), minlength=most + 1)


def raw_scores(group: FittedGroup, draws: np.ndarray, rng: np.random.Generator) -> RawScores:
    """Replicates the counts, with every student keeping their items, without holding replicated answers."""
    scattered = int((np.bincount(group.booklets)[group.booklets] < _LARGE_BOOKLET).sum())
    # Large booklets are thinned as well, since those who finish a paper are not like those who do not.
    kept = len(group) * _MOST_SIMULATED // max(scattered, _MOST_SIMULATED)
    sample = np.sort(rng.choice(len(group), kept, replace=False))
    categories, booklets = group.categories[sample], group.booklets[sample]
    observed = score_counts(group, categories)
    replicated = np.zeros((len(draws), len(observed)), int)
    sizes = np.bincount(booklets)
    few = categories[sizes[booklets] < _LARGE_BOOKLET] != MISSING
    for batch, log_tables in group.log_table_batches(draws):
        tables = np.split(np.exp(log_tables), group.first_cell[1:])
        for booklet in np.flatnonzero(sizes >= _LARGE_BOOKLET):
            columns = np.flatnonzero(categories[np.searchsorted(booklets, booklet)] != MISSING)
            chances = _lord_wingersky([tables[column] for column in columns], group.prior)
            replicated[batch, : chances.shape[1]] += rng.multinomial(sizes[booklet], chances)
        for counts, totals in zip(
            replicated[batch], _simulated_totals(group, tables, few, rng).T, strict=True
        ):
            counts += np.bincount(totals, minlength=len(observed))
    return RawScores(observed, replicated)


def _lord_wingersky(tables: list[np.ndarray], prior: np.ndarray) -> np.ndarray:
    """P[draw, score] from each item's P[category, draw, node], adding one item at a time."""
    # Starting high keeps the products of many small chances out of the slow subnormal range.
    chances = np.full((1, *tables[0].shape[1:]), 1e30, np.float32)
    for table in tables:
        longer = np.ones((len(chances) + len(table) - 1, *chances.shape[1:]), np.float32)
        for category, chance in enumerate(table):
            longer[category : category + len(chances)] += chances * chance
        chances = longer
    marginal = (chances @ prior).T
    return marginal / marginal.sum(axis=1, keepdims=True)


def _simulated_totals(
    group: FittedGroup, tables: list[np.ndarray], answered: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """[student, draw]"""
    _, draws, nodes = tables[0].shape
    totals = np.zeros((len(answered), draws), np.int32)
    limits = [answer_limits(table) for table in tables]
    for start in range(0, len(answered), _BLOCK):
        block, of_block = answered[start : start + _BLOCK], totals[start : start + _BLOCK]
        places = rng.choice(nodes, of_block.shape, p=group.prior) + nodes * np.arange(draws)
        for column in np.flatnonzero(block.any(axis=0)):
            takers = slice(None) if block[:, column].all() else block[:, column]
            of_block[takers] += draw_answers(rng, limits[column], places[takers])
    return totals


def answer_limits(chances: np.ndarray) -> np.ndarray:
    """P[category, ...] as the 16-bit numbers at which each next category starts, which are quick to draw."""
    return np.rint(np.cumsum(chances[:-1], axis=0) * 2**16).clip(max=2**16 - 1).astype(np.uint16)


def draw_answers(rng: np.random.Generator, limits: np.ndarray, places: np.ndarray) -> np.ndarray:
    """One category at each of `places`, which index the further axes of `answer_limits` as if flat."""
    uniform = rng.bit_generator.random_raw(-(-places.size // 4)).view(np.uint16)[: places.size]
    categories = np.zeros(places.size, np.int8)
    for limit in limits:
        categories += (uniform >= limit.take(places.ravel(), mode="wrap")).view(np.int8)
    return categories.reshape(places.shape)
