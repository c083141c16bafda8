"""Means, shares at each level and gaps. Each is the weighted mean of something in scores.csv."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from irt.labels import natural_key
from irt.linking.error import LinkingError
from irt.results.breakdowns import COMPARISONS, KEY, Breakdown, Breakdowns, judged
from irt.scoring.change import VERDICTS
from irt.scoring.means import GROUP, Means, ratio
from irt.scoring.settings import PinnedScale


def _with_errors(name: str) -> list[str]:
    return [name, f"{name}_se", f"{name}_verdict"]


RESULT_COLUMNS = [
    *(*KEY, "mean", "mean_se", "low", "high", "sd", *_with_errors("difference")),
    *("from_wave", *_with_errors("change"), "first_wave", *_with_errors("total_change")),
    *("n_matched", "gain", *_with_errors("growth"), "median_percentile"),
]
LEVEL_COLUMNS = [
    *(*KEY, "level", "share", "share_se", "at_or_above", "at_or_above_se", "low", "high"),
    *("from_wave", *_with_errors("change")),
]
GAP_COLUMNS = [*KEY[:5], "reference", "reference_n", "gap", "gap_se", "low", "high", "verdict"]


def _scores(breakdowns: Breakdowns) -> np.ndarray:
    return breakdowns.students["scaled_score"].to_numpy(float, na_value=np.nan)


def results_table(
    breakdowns: Breakdowns, growth: pd.DataFrame, errors: LinkingError, scale: PinnedScale
) -> pd.DataFrame:
    """Gives each cell's mean, its distance from everyone, its change over waves and its students' growth.

    `growth` has `gain`, `percentile` and `beyond_intake` in points, under the index of the later scores.
    """
    parts, growth = [], growth[["gain", "percentile", "beyond_intake"]].astype(float)
    growth = growth.reindex(breakdowns.students.index)
    for breakdown in breakdowns.each:
        cells = breakdown.cells
        means, beyond = cells.means(_scores(breakdowns)), cells.means(growth["beyond_intake"])
        gains, variance = cells.means(growth["gain"]), means.variance
        percentiles = growth["percentile"].groupby(cells.of_student).median()
        part = breakdown.labels.assign(
            n=means.n,
            mean=means.mean,
            mean_se=variance.se,
            low=means.mean - variance.margin,
            high=means.mean + variance.margin,
            sd=means.sd,
            **judged("difference", *means.from_everyone(), means.n, COMPARISONS),
            n_matched=gains.n,
            gain=gains.mean,
            **judged("growth", *beyond.from_everyone(), beyond.n, COMPARISONS),
            median_percentile=percentiles,
        )
        theta, per_theta = (means.mean - scale.mean) / scale.points, np.full(len(cells), scale.points)
        names = ("from_wave", "change"), ("first_wave", "total_change")
        for origins, own in zip(breakdown.earlier(means.n > 0), names, strict=True):
            part = part.join(_changes(breakdown, means, origins, own, errors, theta, per_theta))
        parts.append(part)
    return breakdowns.table(parts, RESULT_COLUMNS)


def _changes(
    breakdown: Breakdown,
    means: Means,
    origins: np.ndarray,
    names: tuple[str, str],
    errors: LinkingError,
    theta: np.ndarray,
    per_theta: np.ndarray,
) -> pd.DataFrame:
    """The linking error counts at each cell's `theta`, and a unit of it moves the figure by `per_theta`."""
    targets = np.flatnonzero(origins >= 0)
    origins = origins[targets]
    link = breakdown.link_variance(errors, origins, targets, theta) * per_theta[targets] ** 2
    change, fewer = means.mean[targets] - means.mean[origins], np.minimum(means.n[origins], means.n[targets])
    columns = judged(names[1], change, means.between(origins, targets) + link, fewer, VERDICTS)
    return pd.DataFrame({names[0]: breakdown.labels["wave"].array[origins], **columns}, index=targets)


def levels_table(breakdowns: Breakdowns, errors: LinkingError, scale: PinnedScale) -> pd.DataFrame:
    """Gives the share of each cell whose published level is each level, and the share at or above it."""
    parts = (part for each in breakdowns.each for part in _levels(breakdowns, each, errors, scale))
    return breakdowns.table(parts if scale.levels else [], LEVEL_COLUMNS)


def _levels(
    breakdowns: Breakdowns, breakdown: Breakdown, errors: LinkingError, scale: PinnedScale
) -> Iterator[pd.DataFrame]:
    cells = breakdown.cells
    reached = pd.Categorical(breakdowns.students["level"], scale.levels).codes
    scored = np.where(reached >= 0, 1, np.nan)
    scores = cells.means(_scores(breakdowns))
    previous, _ = breakdown.earlier(scores.n > 0)
    groups = breakdown.labels[GROUP].drop_duplicates().to_numpy()
    unscored = [np.nan] * (len(scale.levels) - 1)
    cuts = [scale.in_wave(wave, breakdowns.waves).cuts.get(grade, unscored) for wave, grade in groups]
    for place, level in enumerate(scale.levels):
        at = cells.means(scored * (reached == place))
        above = at if place == len(unscored) else cells.means(scored * (reached >= place))
        low, high = _wilson(above) if place else (1.0, 1.0)
        part = breakdown.labels.assign(
            n=at.n,
            level=level,
            share=at.mean,
            share_se=at.variance.se,
            at_or_above=above.mean,
            at_or_above_se=above.variance.se,
            low=low,
            high=high,
        )
        if place:
            cut = np.array([own[place - 1] for own in cuts])[cells.group]
            # A shift of the scale carries those near the cut across it. Scores are taken as normal.
            height = np.exp(-(ratio(cut - scores.mean, scores.sd) ** 2) / 2) / np.sqrt(2 * np.pi)
            density = np.nan_to_num(ratio(height, scores.sd)) * scale.points
            origins, theta = np.where(cut[previous] == cut, previous, -1), (cut - scale.mean) / scale.points
            part = part.join(
                _changes(breakdown, above, origins, ("from_wave", "change"), errors, theta, density)
            )
        yield part


def _wilson(shares: Means) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval stays within 0 and 1, and has a width even if nobody has reached the level."""
    share, variance = shares.mean, shares.variance
    n = ratio(share * (1 - share), np.round(variance.value, 15))
    n = np.fmin(n, shares.effective_n)
    squared = variance.quantile() ** 2 / n
    half = np.sqrt(squared * share * (1 - share) + squared**2 / 4)
    low, high = ((share + squared / 2 + side * half) / (1 + squared) for side in (-1, 1))
    return low.clip(0, 1), high.clip(0, 1)


def gaps_table(breakdowns: Breakdowns) -> pd.DataFrame:
    """Compares each value of an attribute with its commonest value, which is the same in every group."""
    parts = []
    for breakdown in (each for each in breakdowns.each if each.by in breakdowns.attributes):
        means = breakdown.cells.means(_scores(breakdowns))
        cells = breakdown.labels.assign(n=means.n, cell=range(len(means.n))).query("n > 0 and value != ''")
        counts = cells.groupby("value")["n"].sum()
        reference = min(counts.index, key=lambda value: (-counts[value], natural_key(value)), default="")
        is_reference = cells["value"] == reference
        pairs = cells[~is_reference].merge(cells[is_reference], on=GROUP, suffixes=("", "_reference"))
        origins, targets = pairs["cell_reference"].to_numpy(int), pairs["cell"].to_numpy(int)
        gap, variance = means.mean[targets] - means.mean[origins], means.between(origins, targets)
        columns = judged("gap", gap, variance, np.minimum(means.n[origins], means.n[targets]), COMPARISONS)
        part = pairs.assign(reference=reference, reference_n=means.n[origins], **columns)
        parts.append(
            part.assign(low=gap - variance.margin, high=gap + variance.margin, verdict=part["gap_verdict"])
        )
    return breakdowns.table(parts, GAP_COLUMNS)
