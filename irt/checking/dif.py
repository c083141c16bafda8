"""Differential item functioning: do students of equal standing do equally well on each item?

Mantel's (1963) test and Liu and Agresti's (1996) common odds ratio over all cuts of an item's scores.
For a right-or-wrong item they are the Mantel-Haenszel chi-square and odds ratio.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtri

from irt.errors import InputError
from irt.labels import natural_key
from irt.models.item import Item
from irt.responses import MISSING, Responses
from irt.scoring.abilities import abilities

MOST_VALUES = 200
LARGE_DELTA = 1.5
_BLOCK = 4096
_DELTA = -2.35
_LEVEL = 0.05


def mantel_haenszel(
    responses: Responses, attribute: ArrayLike, *, reference: Hashable | None = None, purify: bool = True
) -> pd.DataFrame:
    """Each value of `attribute`[student] against `reference` (by default the commonest), item by item.

    A negative `delta` means that the item is harder for the focal students. `category` is the ETS class:
    A negligible, B moderate, C large. With `purify`, a second pass matches without the B and C items.
    Students whose attribute is missing are left out.
    """
    values = pd.Series(np.asarray(attribute, object)).replace("", None)
    if len(values) != len(responses):
        raise InputError(f"The attribute has {len(values)} values for {len(responses)} students.")
    counts = values.value_counts().sort_index(key=lambda labels: labels.map(_sort_key))
    if not 2 <= len(counts) <= MOST_VALUES:
        raise InputError(
            f"DIF needs an attribute with 2 to {MOST_VALUES} values; this one has {len(counts)}."
        )
    reference = counts.idxmax() if reference is None else reference
    if reference not in counts.index:
        raise InputError(f"No student has the reference value {reference!r}. Found: {counts.index.tolist()}.")
    tables = []
    for focal in counts.index.drop(reference):
        compared = values.isin([reference, focal]).to_numpy()
        table = _contrast(responses.of_students(compared), (values == focal).to_numpy()[compared], purify)
        table.insert(1, "reference", reference)
        table.insert(2, "focal", focal)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def _sort_key(label: Hashable) -> object:
    return natural_key(str(label))


def _contrast(responses: Responses, focal: np.ndarray, purify: bool) -> pd.DataFrame:
    everything = set(responses.item_ids)
    table = _against(responses, focal, everything)
    suspect = set(table["item_id"][table["category"].isin(["B", "C"])])
    # With most items suspect, those left are no better a standard than the whole test.
    if purify and 0 < len(suspect) <= len(everything) / 2:
        return _against(responses, focal, everything - suspect)
    return table


def _against(responses: Responses, focal: np.ndarray, matching: set[str]) -> pd.DataFrame:
    common, rows = _strata(responses.of_items(matching)), []
    for item, categories in zip(responses.items, responses.categories.T, strict=True):
        # Matching without the item under study would find DIF wherever the two groups differ in ability.
        strata = (
            common if item.item_id in matching else _strata(responses.of_items({*matching, item.item_id}))
        )
        answered = categories != MISSING
        shape = 2, strata.max(initial=0) + 1, item.categories
        places = np.ravel_multi_index((focal[answered], strata[answered], categories[answered]), shape)
        counts = np.bincount(places, minlength=np.prod(shape)).reshape(shape)
        rows.append((item.item_id, *counts.sum(axis=(1, 2)), *_statistics(counts)))
    table = pd.DataFrame(
        rows, columns=["item_id", "n_reference", "n_focal", "log_odds_ratio", "se", "chi_square"]
    )
    table["p"] = chdtrc(1, table["chi_square"])
    table["delta"] = _DELTA * table["log_odds_ratio"]
    size = table["delta"].abs()
    beyond_one = size - 1 > ndtri(1 - _LEVEL) * -_DELTA * table["se"]
    moderate = (size >= 1) & (table["p"] < _LEVEL)
    table["category"] = np.select(
        [table["p"].isna(), moderate & (size >= LARGE_DELTA) & beyond_one, moderate], ["", "C", "B"], "A"
    )
    return table


def _strata(responses: Responses) -> np.ndarray:
    """[student]: the raw score, equated under a partial credit model where students' items differ."""
    answered = responses.categories != MISSING
    takers = answered[answered.any(axis=1)]
    if (takers == takers[:1]).all():
        return np.maximum(responses.categories, 0).sum(axis=1)
    items = _partial_credit_items(responses)
    grid = np.linspace(-8, 8, 321)
    average_test = takers.mean(axis=0) @ np.array([item.expected_category(grid) for item in items.values()])
    theta = np.nan_to_num(abilities(responses, items, "ml").theta, nan=-np.inf)
    return np.rint(np.interp(theta, grid, average_test)).astype(int)


def _partial_credit_items(responses: Responses) -> dict[str, Item]:
    """Estimates the items by Choppin's pairwise method, which allows abler students to sit other papers."""
    steps = [(column, k) for column, spec in enumerate(responses.items) for k in range(1, spec.categories)]
    columns, tops = np.transpose(steps)
    # [step, step]: the students who just made the one and just missed the other.
    wins = np.zeros((len(steps), len(steps)))
    for start in range(0, len(responses), _BLOCK):
        beyond = responses.categories[start : start + _BLOCK].take(columns, axis=1) - tops.astype(np.int8)
        wins += (beyond == 0).T.astype(np.float32) @ (beyond == -1).astype(np.float32)
    wins[columns[:, None] == columns] = 0
    met, wins = wins + wins.T > 0, wins + 0.5
    weights = met / (1 / wins + 1 / wins.T)
    # The ridge sets the origin, which comparisons leave open.
    system = np.diag(weights.sum(axis=1) + 1e-3) - weights
    intercepts = np.linalg.solve(system, (weights * np.log(wins / wins.T)).sum(axis=1))
    return {
        spec.item_id: Item(
            spec.item_id, "gpcm", spec.scores, slope=1, intercepts=tuple(intercepts[columns == column])
        )
        for column, spec in enumerate(responses.items)
    }


def _statistics(counts: np.ndarray) -> tuple[float, float, float]:
    """The log odds ratio, its SE and the chi-square, from counts[reference or focal, stratum, category]."""
    reference, focal = counts[:, counts.any(axis=2).all(axis=0)].astype(float)
    score = np.arange(counts.shape[2])
    both = reference + focal
    n, n_focal = both.sum(axis=1), focal.sum(axis=1)
    mean = both @ score / n
    spread = (both * (score - mean[:, None]) ** 2).sum(axis=1)
    variance = (n_focal * (n - n_focal) / (n * (n - 1)) * spread).sum()
    if variance == 0:
        return np.nan, np.nan, np.nan
    chi_square = (focal @ score - n_focal * mean).sum() ** 2 / variance

    # Over all pairs of a reference and a focal student, by how many cuts each one leads.
    lead = np.maximum(score[:, None] - score, 0)
    ahead, behind = (((reference @ cuts * focal).sum(axis=1) / n).sum() for cuts in (lead, lead.T))
    if ahead == 0 or behind == 0:
        # The estimate would be infinite. This adds a stratum with half a student in each cell, and takes the
        # standard error from the test.
        estimate = np.log((ahead + 1 / 8) / (behind + 1 / 8))
        return estimate, abs(estimate) / np.sqrt(chi_square), chi_square
    # ahead - ratio * behind is a sum of two-sample U-statistics with mean zero, whose variance is this.
    kernel = lead - ahead / behind * lead.T
    squares = (
        reference * (focal @ kernel.T) ** 2
        + focal * (reference @ kernel) ** 2
        - reference @ kernel**2 * focal
    )
    return np.log(ahead / behind), np.sqrt((squares.sum(axis=1) / n**2).sum()) / ahead, chi_square
