"""Raw-to-scale tables, for marking a fixed booklet by hand."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np
import pandas as pd
import scipy  # Its submodules load on first use.

from irt.errors import InputError
from irt.models.item import Item
from irt.patterns import booklets
from irt.responses import MISSING, Responses
from irt.scoring.scale import scaled_scores
from irt.scoring.settings import PinnedScale

_THETA, _STEP = np.linspace(-25, 25, 1001, retstep=True)
_TINY = 1e-300
_NEWTON_STEPS = 4
# A set of items that fewer students share is no booklet: they stopped early, or the test was adaptive.
_FIXED_STUDENTS = 20
_FIXED_SHARE = 0.02


def _raw_score_distribution(items: Iterable[Item]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the possible totals and P[total, theta], by Lord and Wingersky's recursion."""
    totals, chances = np.zeros(1), np.ones((1, len(_THETA)))
    for item in items:
        totals, rows = np.unique(np.round(np.add.outer(item.scores, totals), 8), return_inverse=True)
        before, chances = chances, np.zeros((len(totals), len(_THETA)))
        for reached, chance in zip(rows, item.probabilities(_THETA), strict=True):
            chances[reached] += before * chance
    return totals, chances


def _smooth(values: np.ndarray) -> "scipy.interpolate.BSpline":
    """The degree is high so that a table's entry and a published score round to the same number."""
    return scipy.interpolate.make_interp_spline(_THETA, values, k=7, axis=-1)


def _peaks(heights: np.ndarray) -> np.ndarray:
    """Finds the theta at which each row of heights[row, theta] is highest."""
    theta, curve = _THETA[heights.argmax(axis=1)], _smooth(heights)
    for _ in range(_NEWTON_STEPS):
        slope, bend = (curve(theta, order).diagonal() for order in (1, 2))
        theta = (theta + np.clip(slope / np.maximum(-bend, _TINY), -_STEP, _STEP)).clip(*_THETA[[0, -1]])
    return theta


def conversion_table(items: Iterable[Item], scale: PinnedScale, grade: str | None = None) -> pd.DataFrame:
    """Gives each raw score Warm's estimate from that total alone, which is finite at every score.

    Under Rasch and 1PL it is the student's published score. Otherwise the published score also uses which
    items were right, and scatters around it. Levels are given when `grade` is.
    """
    items = sorted(items, key=lambda item: item.item_id)
    if not items:
        raise InputError("A raw-to-scale table needs at least one item.")
    totals, chances = _raw_score_distribution(items)
    log_chances = np.log(np.maximum(chances, _TINY))
    information = (chances * _smooth(log_chances)(_THETA, 1) ** 2).sum(axis=0)
    log_information = np.log(np.maximum(information, _TINY))
    # Unequal item weights can put a higher total at a lower theta. The table must never fall.
    theta = np.maximum.accumulate(_peaks(log_chances + log_information / 2))
    se = np.exp(-_smooth(log_information)(theta) / 2)
    table = pd.DataFrame({"raw_score": totals, "theta": theta, "theta_se": se, "grade": grade})
    if grade is None:
        scale = scale.model_copy(update={"levels": (), "cuts": {}})
    return scaled_scores(table, scale).drop(columns="grade")


def conversion_tables(
    responses: Responses,
    items: Mapping[str, Item],
    scale: PinnedScale,
    grade: str | None = None,
    forms: Mapping[str, Collection[str]] | None = None,
) -> pd.DataFrame:
    """Makes a table for each set of items that many of a group's students were scored on, commonest first.

    A booklet takes the name of the one of `forms` that has its items, and otherwise a number.
    """
    responses = responses.of_items(items.keys())
    names = {frozenset(items.keys() & ids): name for name, ids in (forms or {}).items() if name}
    found = booklets(responses.categories != MISSING)
    tables: list[pd.DataFrame] = []
    for place in np.argsort(-found.counts, kind="stable"):
        if found.counts[place] < max(_FIXED_STUDENTS, _FIXED_SHARE * len(responses)):
            break
        if ids := [responses.item_ids[column] for column in np.flatnonzero(found.rows[place])]:
            table = conversion_table((items[item_id] for item_id in ids), scale, grade)
            table.insert(0, "booklet", names.get(frozenset(ids), f"#{len(tables) + 1}"))
            tables.append(table.assign(items=" ".join(ids)))
    columns = ["booklet", "raw_score", "theta", "theta_se", "scaled_score", "scaled_se", "items"]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)
