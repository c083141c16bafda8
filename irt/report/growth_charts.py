"""The growth picture: groups' means on the common scale, by cohort, by grade and by wave."""

from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from irt.labels import natural_sorted
from irt.report.charts import FAINT, INK, Axis, Bars, Chart, Labels, Line, Mark, Points, colour, shade
from irt.report.content import Group, group_name
from irt.report.tables import number

_SIZE = (560, 380)


def orders(groups: pd.DataFrame) -> tuple[list[str], list[str]]:
    """Returns the waves and the grades in order. A grade that joins later still takes its place."""
    grades = natural_sorted(groups["grade"].unique())
    steps = {step for _, own in groups.groupby("wave")["grade"] for step in pairwise(own)}
    if any(grades.index(lower) > grades.index(upper) for lower, upper in steps):
        below = {grade: sorted(lower for lower, upper in steps if upper == grade) for grade in grades}
        try:
            grades = list(TopologicalSorter(below).static_order())
        except CycleError:
            grades = list(groups["grade"].unique())
    return list(groups["wave"].unique()), grades


def means(groups: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Returns each group's mean, sd and 95% interval, in scaled points if there are any, and the unit."""
    prefix = "scaled_" if "scaled_mean" in groups else ""
    mean, zero = groups[f"{prefix}mean"], pd.Series(0.0, groups.index)
    parts = (groups.get(prefix + name, zero).astype(float).fillna(0) for name in ("mean_se", "link_se"))
    error = groups.get(f"{prefix}total_se", np.hypot(*parts))
    # A few anchors give only a rough linking error, and so a wider interval.
    margin = error * stdtrit(groups.get("df", zero + np.inf).astype(float).fillna(np.inf), 0.975)
    table = groups[groups.columns.intersection(["wave", "grade", "n"])].assign(
        mean=mean, sd=groups[f"{prefix}sd"], low=mean - margin, high=mean + margin
    )
    return table, "Scaled score" if prefix else "Ability (θ)"


def cohorts(groups: pd.DataFrame, matched: pd.DataFrame | None) -> list[list[Group]]:
    """Follows each group to the one that most of its matched students went on to.

    The labels of the grades cannot tell this, because a grade may be tested twice in a year or not at all.
    """
    if matched is None or matched.empty:
        return []
    known = dict.fromkeys(zip(groups["wave"], groups["grade"], strict=True))
    following: dict[Group, Group] = {}
    for step in matched.sort_values("n", ascending=False, kind="stable").itertuples():
        origin, target = (step.from_wave, step.from_grade), (step.to_wave, step.to_grade)
        own = matched.loc[(matched["from_wave"] == origin[0]) & (matched["from_grade"] == origin[1]), "n"]
        size = groups.loc[(groups["wave"] == origin[0]) & (groups["grade"] == origin[1]), "n"]
        # The few who repeat a top grade are all of its matched students, but they are not a cohort.
        most = step.n > own.sum() / 2 and step.n >= size.sum() / 4
        if most and origin in known and target in known and target not in following.values():
            following[origin] = target
    chains = [[group] for group in known if group in following and group not in following.values()]
    for chain in chains:
        while chain[-1] in following:
            chain.append(following[chain[-1]])
    return chains


def growth_charts(groups: pd.DataFrame, matched: pd.DataFrame | None = None) -> list[Chart]:
    """Returns at most two charts, which share their vertical scale."""
    # A group that was only scored has no mean.
    groups = groups.dropna(subset="mean")
    if groups.empty:
        return []
    table, unit = means(groups)
    waves, grades = orders(groups)
    by_wave, by_grade = Axis.of_labels("Wave", waves, 0.35), Axis.of_labels("Grade", grades, 0.35)
    table = table.assign(at_wave=table["wave"].map(waves.index), at_grade=table["grade"].map(grades.index))
    y = Axis(unit)
    if len(waves) == 1:
        x, low, high = table["at_grade"], table["mean"] - table["sd"], table["mean"] + table["sd"]
        marks: list[Mark] = [
            Bars(x, high, label="Students: mean ± 1 SD", low=low, width=0.24, opacity=0.18),
            *_series(x, table, colour(0), "Mean, with its 95% interval"),
            _values(x, table),
        ]
        names = [group_name("", grade) for grade in grades]
        return [Chart("Groups on the common scale", Axis.of_labels("", names), y, marks, _SIZE)]
    if len(grades) == 1:
        marks = [*_series(table["at_wave"], table, colour(0)), _values(table["at_wave"], table)]
        return [Chart("Trend across waves", by_wave, y, marks, _SIZE, "The mean, with its 95% interval")]
    marks = []
    for place, x, rows in _side_by_side(table, "at_grade", "at_wave"):
        # The cohorts stand next to this chart, so it must not use their colours.
        marks += _series(x, rows, shade(place, len(grades)), group_name("", grades[place]))
        marks.append(Labels(x[-1:], rows["mean"][-1:], INK, texts=[grades[place]], offset=(10, 0)))
    trend = Chart(
        "Trend of each grade", by_wave, y, marks, _SIZE, "Each line compares one grade across waves"
    )
    y.limits = trend.limits()[1]
    if "n" in groups and (chains := cohorts(groups, matched)):
        note = "Each line follows students as they move up the grades"
        return [Chart("Growth of each cohort", by_wave, y, _cohort_marks(table, chains), _SIZE, note), trend]
    marks = []
    for place, x, rows in _side_by_side(table, "at_wave", "at_grade"):
        marks += _series(x, rows, colour(place), waves[place])
    note = "Each line compares the grades within one wave"
    return [Chart("Growth across grades", by_grade, y, marks, _SIZE, note), trend]


def _series(x: pd.Series, rows: pd.DataFrame, tint: str, label: str = "") -> list[Mark]:
    return [
        Line(x, rows["mean"], tint, width=2.2),
        Points(x, rows["mean"], tint, label, radius=4.5, low=rows["low"], high=rows["high"]),
    ]


def _side_by_side(table: pd.DataFrame, series: str, along: str) -> list[tuple[int, pd.Series, pd.DataFrame]]:
    """Moves the series a little apart along the axis, so that their intervals do not hide one another."""
    last = table[series].max()
    step = min(0.01, 0.1 / (last + 1)) * table[along].max()
    return [(place, rows[along] + step * (place - last / 2), rows) for place, rows in table.groupby(series)]


def _cohort_marks(table: pd.DataFrame, chains: list[list[Group]]) -> list[Mark]:
    indexed = table.set_index(["wave", "grade"])
    marks: list[Mark] = []
    for place, chain in enumerate(chains):
        (wave, grade), rows = chain[0], indexed.loc[chain]
        marks += _series(rows["at_wave"], rows, colour(place), f"{group_name('', grade)} of {wave}")
    if len(alone := indexed.drop([group for chain in chains for group in chain])):
        marks.append(_series(alone["at_wave"], alone, FAINT, "One wave only")[1])
    grades = table["grade"].tolist()
    return [*marks, Labels(table["at_wave"], table["mean"], INK, texts=grades, align="right", offset=(-9, 8))]


def _values(x: pd.Series, table: pd.DataFrame) -> Labels:
    texts = [number(mean, digits(table)) for mean in table["mean"]]
    return Labels(x, table["high"], INK, texts=texts, align="center", offset=(0, 13))


def digits(table: pd.DataFrame) -> int:
    """Returns enough decimals to show a hundredth of an SD."""
    sd = table["sd"].median()
    return max(0, 2 - round(np.log10(sd))) if sd > 0 else 2
