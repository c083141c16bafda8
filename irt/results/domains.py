"""Strengths and weaknesses: the points earned in a domain, against those that the overall score predicts."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import ndtri

from irt.labels import natural_sorted
from irt.linking.error import CONFIDENCE
from irt.models.item import Item
from irt.responses import Responses
from irt.results.breakdowns import FEWEST_JUDGED, KEY, Breakdowns
from irt.scoring.change import verdicts
from irt.scoring.means import GROUP, Variance, ratio

DOMAIN_COLUMNS = [*KEY, "domain", "earned", "expected", "difference", "difference_se", "verdict"]
STUDENT_DOMAIN_COLUMNS = ["student_id", *GROUP, "domain", "possible", "earned", "expected", "verdict"]
STRENGTHS = ["weaker", "as expected", "stronger"]
_SPACING = 0.05
_CHUNK = 2**14


def domain_points(
    responses: Responses, items: Mapping[str, Item], theta: np.ndarray, domains: Mapping[str, str]
) -> pd.DataFrame:
    """Gives each scored student of one group a row for each domain in which they had items.

    Args:
        responses: The answers, marked as they were for the scores.
        items: The calibrated items by id.
        theta: Each student's score.
        domains: Each item's domain. An item without one counts only in the overall score.

    Returns:
        `student` (the row in `responses`), `domain`, the points `possible`, `earned` and `expected`, and the
        `variance` of earned less expected.
    """
    responses = responses.of_items(items.keys())
    names = natural_sorted({domains.get(item_id, "") for item_id in responses.item_ids} - {""})
    member = np.array([[domains.get(key) == name for name in names] + [True] for key in responses.item_ids])
    scored = np.flatnonzero(~np.isnan(theta) & bool(names))
    sums = (
        _sums(responses.of_students(scored), items, theta[scored], member) if names else np.zeros((7, 0, 1))
    )
    possible, earned, expected, variance, slope = sums[:5, :, :-1]
    gradient, information = sums[5:, :, -1:]
    # A Newton step moves theta to the likelihood's mode. Estimating theta has used up some of the variance.
    expected = expected + slope * ratio(gradient, information, 0)
    variance = np.maximum(variance - ratio(slope**2, information, 0), 0)
    # What the whole group shares is the items' misfit, and no strength of any student.
    expected += variance * ratio((earned - expected).sum(axis=0), variance.sum(axis=0), 0)
    student, domain = np.nonzero(possible > 0)
    columns = {"possible": possible, "earned": earned, "expected": expected, "variance": variance}
    table = pd.DataFrame({name: values[student, domain] for name, values in columns.items()})
    return table.assign(student=scored[student], domain=pd.Categorical.from_codes(domain, names))


def _sums(
    responses: Responses, items: Mapping[str, Item], theta: np.ndarray, member: np.ndarray
) -> np.ndarray:
    """[term, student, domain]: sums the `_terms` of each student's answers over member[item, domain].

    Students at the same node share one table of terms, so that the sums are matrix products.
    """
    node, nodes = pd.factorize(np.round(theta / _SPACING))
    terms = np.concatenate([_terms(items[s.item_id], s.scores, nodes * _SPACING) for s in responses.items], 1)
    sizes = [spec.categories for spec in responses.items]
    cell_item = np.repeat(np.arange(len(sizes)), sizes)
    cell_category = np.concatenate([np.arange(size, dtype=np.int8) for size in sizes])
    sums = np.zeros((len(terms), len(theta), member.shape[1]))
    for place, students in pd.Series(node).groupby(node).indices.items():
        table = terms[:, :, place, None] * member[cell_item]
        for chunk in np.array_split(students, len(students) // _CHUNK + 1):
            chosen = responses.categories[chunk][:, cell_item] == cell_category
            sums[:, chunk] = np.tensordot(chosen.astype(float), table, (1, 1)).swapaxes(0, 1)
    return sums


def _terms(item: Item, scores: tuple[float, ...], theta: np.ndarray) -> np.ndarray:
    """[term, category, node]: the points possible and earned, their expectation, variance and slope in theta,
    and the log-likelihood's gradient and information."""
    points = np.subtract(scores, scores[0])[:, None]
    log_chances, gradient, _ = item.derivatives(theta)
    chances = np.exp(log_chances)
    expected = (chances * points).sum(axis=0)
    moments = [
        (chances * term).sum(axis=0) for term in ((points - expected) ** 2, points * gradient, gradient**2)
    ]
    return np.array(np.broadcast_arrays(points[-1], points, expected, *moments[:2], gradient, moments[2]))


def student_domains_table(students: pd.DataFrame, points: pd.DataFrame) -> pd.DataFrame:
    """Names a student's strength or weakness only if chance would seldom give one in any of their domains."""
    domains = points.groupby("student")["domain"].transform("size")
    margin = ndtri(1 - (1 - CONFIDENCE) / 2 / domains) * np.sqrt(points["variance"])
    # Points come in whole steps, so a small variance needs a correction for continuity.
    verdict = verdicts(points["earned"] - points["expected"], margin + 0.25, STRENGTHS)
    table = students[["student_id", *GROUP]].iloc[points["student"]].set_axis(points.index).join(points)
    expected = points["expected"].clip(0, points["possible"])
    return table.assign(expected=expected, verdict=verdict)[STUDENT_DOMAIN_COLUMNS]


def domains_table(breakdowns: Breakdowns, points: pd.DataFrame) -> pd.DataFrame:
    """Gives each cell's share of the points in each domain, and how far that is from the share expected.

    `points` holds the `domain_points` of every group, with `student` as the row in `breakdowns.students`.
    """
    parts = []
    for domain, own in points.groupby("domain", observed=True):
        possible, earned, expected = np.full((3, len(breakdowns.students)), np.nan)
        for column, name in ((possible, "possible"), (earned, "earned"), (expected, "expected")):
            column[own["student"]] = own[name]
        for breakdown in breakdowns.each:
            shares = breakdown.cells.means(earned / possible, possible)
            difference, variance = breakdown.cells.means(
                (earned - expected) / possible, possible
            ).from_everyone()
            part = breakdown.labels.assign(
                n=shares.n, domain=domain, earned=shares.mean, difference=difference
            )
            parts.append(part.assign(difference_se=variance.se, df=variance.df))
    table = breakdowns.table(parts, [*DOMAIN_COLUMNS, "df"])
    # A school reads its own rows and its classes' together, so they share one 5% chance of a false flag.
    reader = table["by"].mask(table["by"] == "class", "school")
    comparisons = table.groupby([*GROUP, "school", reader])["n"].transform("size")
    variance = Variance.of(table["difference_se"].to_numpy(float) ** 2, table["df"].to_numpy(float))
    margin = np.where(table["n"] >= FEWEST_JUDGED, variance.quantile(comparisons) * variance.se, np.nan)
    difference = table["difference"].to_numpy(float)
    expected = table["earned"] - np.nan_to_num(difference)
    return table.assign(expected=expected, verdict=verdicts(difference, margin, STRENGTHS))[DOMAIN_COLUMNS]
