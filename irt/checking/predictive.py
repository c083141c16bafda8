"""Prior and posterior predictive checks: the data beside answers simulated from a fit's draws."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt.checking.pairs import LEAST_STUDENTS
from irt.checking.raw_scores import RawScores, answer_limits, draw_answers, score_counts
from irt.checking.tables import band, by_group
from irt.inference.result import Fit
from irt.progress import with_progress
from irt.responses import MISSING, Responses
from irt.scoring.posterior import FittedGroup, draw_nodes, fitted_groups, spread_draws

# A prior's draws can be far steeper than the estimates that set the grid.
_FINENESS = 2


class PredictiveChecks(NamedTuple):
    """`p` is the share of replicates above the data, ties counting half: misfit shows near 0 or 1."""

    items: pd.DataFrame
    """group, item_id, statistic (proportion, item_rest_correlation), observed, expected, low, high, p"""
    pairs: pd.DataFrame
    """group, item_1, item_2, observed, expected, low, high, p, of the log odds ratio"""
    raw_scores: pd.DataFrame
    """group, score, observed, expected, low, high, in students"""
    groups: pd.DataFrame
    """group, raw_score_n, raw_score_gap, raw_score_p"""
    students: pd.DataFrame
    """group, position, p, of minus the log-likelihood"""


def replicate(
    groups: Mapping[str, Responses], fit: Fit, *, draws: int = 200, seed: int | None = None
) -> Iterator[dict[str, Responses]]:
    """Yields a data set like `groups` for each of `draws` draws of `fit`. `seed` defaults to the fit's.

    It has new students in the same rows, with the same blanks. Items outside the fit are blank.
    """
    rng = np.random.default_rng(fit.seed if seed is None else seed)
    fitted = fitted_groups(groups, fit, _FINENESS)
    streams = [_tables(group, draws) for group in fitted]
    for tables in zip(*streams, strict=True):
        simulated = {
            label: np.full_like(responses.categories, MISSING) for label, responses in groups.items()
        }
        for group, table in zip(fitted, tables, strict=True):
            columns = pd.Index(groups[group.label].item_ids).get_indexer(group.item_ids)
            simulated[group.label][np.ix_(group.rows, columns)] = _new_students(rng, group, table)
        yield {label: Responses(groups[label].items, categories) for label, categories in simulated.items()}


def predictive_checks(
    groups: Mapping[str, Responses], fit: Fit, *, draws: int = 200, seed: int | None = None
) -> PredictiveChecks:
    """Compares `groups` with the data sets that `replicate` yields for the same arguments, one at a time."""
    rng = np.random.default_rng(fit.seed if seed is None else seed)
    parts = {group.label: _check(group, draws, rng) for group in fitted_groups(groups, fit, _FINENESS)}
    return PredictiveChecks(
        *(by_group(dict(zip(parts, tables, strict=True))) for tables in zip(*parts.values(), strict=True))
    )


def _tables(group: FittedGroup, draws: int) -> Iterator[np.ndarray]:
    for _, tables in group.log_table_batches(spread_draws(group.fit, draws)):
        yield from tables.swapaxes(0, 1)


def _new_students(rng: np.random.Generator, group: FittedGroup, log_table: np.ndarray) -> np.ndarray:
    nodes = rng.choice(len(group.nodes), len(group), p=group.prior)
    return _answers(rng, group, log_table, nodes)


def _answers(
    rng: np.random.Generator, group: FittedGroup, log_table: np.ndarray, nodes: np.ndarray
) -> np.ndarray:
    categories = np.full(group.categories.shape, MISSING, np.int8, order="F")
    tables = np.split(np.exp(log_table), group.first_cell[1:])
    for column, table, takers in zip(categories.T, tables, group.takers, strict=True):
        column[takers] = draw_answers(rng, answer_limits(table), nodes[takers])
    return categories


class _Statistics:
    """Computes the statistics of any answers that have the same blanks as the group's."""

    def __init__(self, group: FittedGroup) -> None:
        self.group = group
        self.answered = (group.categories != MISSING).astype(np.float32)
        together = self.answered.T @ self.answered
        self.first, self.second = np.nonzero(np.triu(together >= LEAST_STUDENTS, 1))
        self.n, self.together = together.diagonal(), together[self.first, self.second]
        # An item with several scores is split at its mean, to give a two-by-two table.
        self.cuts = np.clip(np.ceil(np.maximum(group.categories, 0).sum(axis=0) / self.n), 1, group.sizes - 1)
        most = self.answered * (group.sizes - 1).astype(np.float32)
        self.most_of_rest = np.maximum(most.sum(axis=1, keepdims=True) - most, 1)

    def __call__(self, categories: np.ndarray) -> tuple[np.ndarray, ...]:
        scores = np.maximum(categories, 0).astype(np.float32)
        # The rest score is a share, so that booklets of different lengths are comparable.
        rest = (scores.sum(axis=1, keepdims=True) - scores) / self.most_of_rest * self.answered
        mean, rest_mean = (part.sum(axis=0, dtype=float) / self.n for part in (scores, rest))
        x, y = (scores - mean) * self.answered, (rest - rest_mean) * self.answered
        xy, xx, yy = (np.einsum("ij,ij->j", *factors) for factors in ((x, y), (x, x), (y, y)))
        correlation = xy / np.sqrt(np.maximum(xx * yy, 1e-12))
        counts = score_counts(self.group, categories)
        return mean / (self.group.sizes - 1), correlation, self._log_odds_ratios(categories), counts

    def _log_odds_ratios(self, categories: np.ndarray) -> np.ndarray:
        high = (categories >= self.cuts.astype(np.int8)).astype(np.float32)
        margins = high.T @ self.answered
        both = (high.T @ high)[self.first, self.second]
        only_first, only_second = (
            margins[self.first, self.second] - both,
            margins[self.second, self.first] - both,
        )
        neither = self.together - both - only_first - only_second
        return np.log((both + 0.5) * (neither + 0.5) / ((only_first + 0.5) * (only_second + 0.5)))


def _check(group: FittedGroup, draws: int, rng: np.random.Generator) -> PredictiveChecks:
    statistics, replicates, odder = _Statistics(group), [], np.zeros(len(group))
    for table in with_progress(_tables(group, draws), f"Replicates of group {group.label}", draws):
        replicates.append(statistics(_new_students(rng, group, table)))
        odder += _odder_replicate(rng, group, table)
    proportions, correlations, odds, counts = zip(
        statistics(group.categories), map(np.array, zip(*replicates, strict=True)), strict=True
    )
    item_ids = pd.Index(group.item_ids)
    items = [
        pd.DataFrame({"item_id": item_ids, "statistic": name, **_compared(*values)})
        for name, values in (("proportion", proportions), ("item_rest_correlation", correlations))
    ]
    pairs = {"item_1": item_ids[statistics.first], "item_2": item_ids[statistics.second], **_compared(*odds)}
    scores = RawScores(*counts)
    students = pd.DataFrame({"position": group.rows, "p": odder / draws}).sort_values("position")
    return PredictiveChecks(
        pd.concat(items), pd.DataFrame(pairs), scores.table(), pd.DataFrame([scores.summary()]), students
    )


def _odder_replicate(rng: np.random.Generator, group: FittedGroup, log_table: np.ndarray) -> np.ndarray:
    """[student]: whether new answers, at a draw of the student's ability, are less likely than theirs."""
    nodes = np.concatenate(
        [draw_nodes(rng, group.posterior(chunk, log_table)[0]) for chunk in group.chunks()]
    )
    # A blank reads the same cell on both sides, and so cancels.
    observed, replicated = (
        log_table.take((group.first_cell + np.maximum(categories, 0)) * len(group.nodes) + nodes[:, None])
        for categories in (group.categories, _answers(rng, group, log_table, nodes))
    )
    return _above((observed - replicated).sum(axis=1), 0)


def _above(replicated: np.ndarray, observed: np.ndarray | float) -> np.ndarray:
    return (1 + np.sign(replicated - observed)) / 2


def _compared(observed: np.ndarray, replicated: np.ndarray) -> dict[str, np.ndarray]:
    return {**band(observed, replicated), "p": _above(replicated, observed).mean(axis=0)}
