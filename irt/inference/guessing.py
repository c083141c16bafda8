"""The evidence that items can be guessed, from each test's answers alone, before anything is linked.

An item either has no lower asymptote c, or has one from a logit-normal distribution. That mixture is fitted
by variational EM, with c on a grid and each slope and intercept integrated out by Laplace's method.
Abilities that are skewed to the right also flatten the low end of every curve, so each group's distribution
has a free skewness and kurtosis. It runs in NumPy, since compiling it would take longer than running it.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, log_softmax, logit, softmax, xlogy

from irt.inference.priors import TYPICAL_LOGIT_C
from irt.patterns import distinct_rows
from irt.responses import MISSING, Responses

SPREAD = 0.5
"""The SD of logit c among the items that can be guessed."""
_LOGITS = np.linspace(-3.2, 0.4, 10)
_ASYMPTOTES = np.r_[0, expit(_LOGITS)]
# A lower centre could not be told from no guessing at all.
_LOWEST_CENTRE = logit(0.1)
_NODES = np.linspace(-4.5, 4.5, 25)
_REGRESSORS = np.stack([_NODES, np.ones_like(_NODES)], axis=1)
_ORDERS = np.arange(1, 5)[:, None]
# The slopes and intercepts, in their groups' standard units, have a normal distribution that starts here.
_TYPICAL_MEAN, _TYPICAL_COVARIANCE = np.array([1.2, 0]), np.diag([0.7, 2]) ** 2
# More students would settle nothing that these leave open.
_RESPONSES_AN_ITEM, _MAX_CELLS = 3000, 2_000_000
_MAX_ROUNDS, _TOLERANCE = 150, 0.1


class Mixture(NamedTuple):
    share: float
    """The share of items that can be guessed."""
    centre: float
    """The mean of logit c among them."""

    @property
    def log_prior(self) -> np.ndarray:
        guessed = np.log(self.share) + log_softmax(-(((_LOGITS - self.centre) / SPREAD) ** 2) / 2)
        return np.r_[np.log1p(-self.share), guessed]

    @classmethod
    def fitted(cls, weights: np.ndarray) -> "Mixture":
        """For weights[item, asymptote]. The centre's prior counts as one more item."""
        guessed = weights[:, 1:].sum(axis=0)
        centre = (guessed @ _LOGITS + TYPICAL_LOGIT_C) / (guessed.sum() + 1)
        return cls((guessed.sum() + 0.01) / (len(weights) + 0.02), max(centre, _LOWEST_CENTRE))


class Guessing:
    """A column is one item in one test. An item's columns share c, but not a slope or an intercept."""

    def __init__(self, tests: Iterable[Responses]) -> None:
        ids, self._marks = zip(*(_marks(test) for test in tests if any(test.answered.values())), strict=True)
        self._item, self._ids = pd.factorize(np.concatenate(ids))

    def log_evidence_without(self) -> float:
        return self._fit(_ASYMPTOTES[:1], None)[0]

    def with_guessing(self, known: Mixture | None) -> tuple[float, pd.DataFrame]:
        """The log evidence, and each item's `probability` of a lower asymptote and its steepest `slope`."""
        log_evidence, weights, lines = self._fit(_ASYMPTOTES, known)
        slope = pd.Series((weights[self._item] * lines[..., 0]).sum(axis=1)).groupby(self._item).max()
        return log_evidence, pd.DataFrame({"probability": 1 - weights[:, 0], "slope": slope}).set_axis(
            self._ids
        )

    def _fit(self, asymptotes: np.ndarray, known: Mixture | None) -> tuple[float, np.ndarray, np.ndarray]:
        """The bound on the log evidence, up to a constant, weights[item, asymptote] and the lines."""
        item, c = self._item, asymptotes[:, None]
        # An anchor's slope is one fact, however many tests hold it, so its columns share one prior.
        part = 1 / np.bincount(item)[item, None]
        lines = _starting_lines(self._marks, asymptotes)
        mean, precision = _TYPICAL_MEAN, np.linalg.inv(_TYPICAL_COVARIANCE)
        densities = np.tile([0, -0.5, 0, 0], (len(self._marks), 1))
        log_prior = (known or Mixture(0.5, TYPICAL_LOGIT_C)).log_prior if len(c) > 1 else np.zeros(1)
        weights = np.tile(np.exp(log_prior), (len(self._ids), 1))
        bounds: list[float] = []
        while len(bounds) < 5 or (np.ptp(bounds[-5:]) > _TOLERANCE and len(bounds) < _MAX_ROUNDS):
            curve = expit(lines @ _REGRESSORS.T).clip(1e-9, 1 - 1e-9)
            right = c + (1 - c) * curve
            log_p = np.log([1 - right, right])
            tables = np.einsum("kjcq,jc->kjq", log_p, weights[item])
            log_likelihood, counts = _expected_counts(self._marks, tables, densities)

            # One step of Fisher scoring moves each column's slope and intercept, for each value of c.
            answers, rights, off = counts.sum(axis=0)[:, None], counts[1, :, None], lines - mean
            shrinkage = part[..., None] * off @ precision
            gradient = ((rights - answers * right) * curve / right) @ _REGRESSORS - shrinkage
            heights = answers * (1 - right) * curve**2 / right
            information = (_REGRESSORS.T * heights[..., None, :]) @ _REGRESSORS
            covariance = np.linalg.inv(information + part[..., None, None] * precision)
            step = (covariance @ gradient[..., None])[..., 0]
            lines = lines + step.clip(-1, 1)

            occam = (part * np.linalg.slogdet(covariance @ precision)[1] - (shrinkage * off).sum(axis=-1)) / 2
            divergence = (xlogy(weights, weights) - weights * log_prior).sum()
            bounds.append(log_likelihood + (weights[item] * occam).sum() - divergence)
            mean, precision = _line_prior(lines, covariance, weights[item])

            fit = np.einsum("kjq,kjcq->jc", counts, log_p) + occam + (step * gradient).sum(axis=-1) / 2
            by_item = pd.DataFrame(fit).groupby(item).sum().to_numpy()
            for _ in range(10 if len(c) > 1 and known is None else 0):
                log_prior = Mixture.fitted(softmax(by_item + log_prior, axis=1)).log_prior
            weights = softmax(by_item + log_prior, axis=1)
        return bounds[-1], weights, lines


def _marks(test: Responses) -> tuple[list[str], np.ndarray]:
    """Item ids and [wrong or right, student, item] for a sample that no order of rows or columns changes.

    An item with more scores still says where the abilities lie, so it is cut at its middle score.
    """
    ids = sorted(item_id for item_id, count in test.answered.items() if count)
    columns = pd.Index(test.item_ids).get_indexer(ids)
    rows, counts, _ = distinct_rows(test.categories.take(columns, axis=1))
    enough = _RESPONSES_AN_ITEM * len(test) * len(ids) // sum(test.answered.values())
    size = min(len(test), enough, _MAX_CELLS // len(ids))
    rows = rows[np.searchsorted(np.cumsum(counts), (np.arange(size) + 0.5) * len(test) / size)]
    right = rows >= np.array([test.items[column].categories // 2 for column in columns])
    return ids, np.array([(rows != MISSING) & ~right, right], float)


def _starting_lines(marks: Sequence[np.ndarray], asymptotes: np.ndarray) -> np.ndarray:
    """[column, asymptote, slope or intercept], from the proportions that are right."""
    totals = np.hstack([own.sum(axis=1) for own in marks]) + 0.5
    right = (totals[1] / totals.sum(axis=0))[:, None]
    intercepts = 1.3 * logit(np.maximum((right - asymptotes) / (1 - asymptotes), right / 3))
    return np.stack([np.full_like(intercepts, _TYPICAL_MEAN[0]), intercepts], axis=-1)


def _expected_counts(
    marks: Sequence[np.ndarray], tables: np.ndarray, densities: np.ndarray
) -> tuple[float, np.ndarray]:
    """The log-likelihood and counts[wrong or right, column, node]. It also moves each of the `densities`.

    A density is the coefficients of a quartic log density. It moves towards a mean of 0, an SD of 1, and the
    skewness and kurtosis of its students' posteriors, to which 20 normal students are added.
    """
    log_likelihood, counts, powers = 0.0, [], _NODES**_ORDERS
    ends = np.cumsum([own.shape[2] for own in marks])
    for own, table, density in zip(marks, np.split(tables, ends, axis=1), densities, strict=False):
        log_density = log_softmax(density @ powers)
        joint = (own @ table).sum(axis=0) + log_density
        posterior = softmax(joint, axis=1)
        log_likelihood += (joint.max(axis=1) - np.log(posterior.max(axis=1))).sum()
        counts.append(own.swapaxes(1, 2) @ posterior)
        seen = (posterior.sum(axis=0) + 20 * softmax(-(_NODES**2) / 2)) / (len(posterior) + 20)
        centred = _NODES - seen @ _NODES
        gap = (centred / np.sqrt(seen @ centred**2)) ** _ORDERS @ seen - powers @ np.exp(log_density)
        density += np.linalg.solve(np.cov(powers, aweights=np.exp(log_density), ddof=0), gap) / 2
    return log_likelihood, np.concatenate(counts, axis=1)


def _line_prior(lines: np.ndarray, covariance: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The mean and the precision of the slopes and intercepts, to which two typical items are added."""
    count = len(weights) + 2
    mean = (np.tensordot(weights, lines) + 2 * _TYPICAL_MEAN) / count
    squares = (lines - mean)[..., None] * (lines - mean)[..., None, :] + covariance
    return mean, np.linalg.inv((np.tensordot(weights, squares) + 2 * _TYPICAL_COVARIANCE) / count)
