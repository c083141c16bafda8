"""The growth picture: groups' means on the common scale, by cohort, by grade and by wave."""

from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from irt.labels import natural_sorted
from irt.report.charts import FAINT, Axis, Band, Chart, Labels, Line, Mark, Points, colour, shade
from irt.report.content import Group, group_name

_SIZE = (560, 380)


def orders(groups: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The waves and the grades. A grade that starts in a later wave still takes its place."""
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
    """Each group's mean, sd and 95% interval, in scaled points where the table has them; and that unit."""
    prefix = "scaled_" if "scaled_mean" in groups else ""
    mean, zero = groups[f"{prefix}mean"], pd.Series(0.0, groups.index)
    parts = (groups.get(prefix + name, zero).fillna(0) for name in ("mean_se", "link_se"))
    error = groups.get(f"{prefix}total_se", np.hypot(*parts))
    # A few anchors give only a rough linking error, and so a wider interval.
    margin = error * stdtrit(groups.get("df", zero + np.inf).astype(float).fillna(np.inf), 0.975)
    table = groups[groups.columns.intersection(["wave", "grade", "n"])].assign(
        mean=mean, sd=groups[f"{prefix}sd"], low=mean - margin, high=mean + margin
    )
    return table, "Scaled score" if prefix else "Ability (θ)"


def cohorts(groups: pd.DataFrame, matched: pd.DataFrame | None) -> list[list[Group]]:
    """Chains of groups, each step being where most of a group's matched students went. Labels cannot tell."""
    if matched is None or matched.empty:
        return []
    known = dict.fromkeys(zip(groups["wave"], groups["grade"], strict=True))
    following: dict[Group, Group] = {}
    for step in matched.sort_values("n", ascending=False, kind="stable").itertuples():
        origin, target = (step.from_wave, step.from_grade), (step.to_wave, step.to_grade)
        own = matched.loc[(matched["from_wave"] == origin[0]) & (matched["from_grade"] == origin[1]), "n"]
        size = groups.loc[(groups["wave"] == origin[0]) & (groups["grade"] == origin[1]), "n"]
        # A top grade's few repeaters are all of its matched students, and are still no cohort.
        most = step.n > own.sum() / 2 and step.n >= size.sum() / 4
        if most and origin in known and target in known and target not in following.values():
            following[origin] = target
    chains = [[group] for group in known if group in following and group not in following.values()]
    for chain in chains:
        while chain[-1] in following:
            chain.append(following[chain[-1]])
    return chains


def growth_charts(groups: pd.DataFrame, matched: pd.DataFrame | None = None) -> list[Chart]:
    """At most two charts, with one vertical scale."""
    # A group that was only scored has no mean.
    groups = groups.dropna(subset="mean")
    if groups.empty:
        return []
    table, unit = means(groups)
    waves, grades = orders(groups)
    if len(waves) == 1:
        return [_one_wave(table, grades, unit)]
    charts = [_over_waves(table, waves, grades, unit)]
    if len(grades) > 1:
        chains = cohorts(groups, matched) if "n" in groups else []
        charts.insert(
            0, _by_cohort(table, chains, waves, unit) if chains else _over_grades(table, waves, grades, unit)
        )
        charts[0].y.limits = charts[1].y.limits = charts[1].limits()[1]
    return charts


def _series(x: pd.Series, rows: pd.DataFrame, tint: str, label: str = "") -> list[Mark]:
    return [
        Line(x, rows["mean"], tint, width=2.2),
        Points(x, rows["mean"], tint, label, radius=4.5, low=rows["low"], high=rows["high"]),
    ]


def _places(labels: pd.Series, order: list[str], series: int = 0, of: int = 1) -> pd.Series:
    """Series stand a little apart, so that their intervals do not hide one another."""
    return labels.map(order.index).astype(float) + min(0.02, 0.2 / of) * (len(order) - 1) / 2 * (
        series - (of - 1) / 2
    )


def _by_cohort(table: pd.DataFrame, chains: list[list[Group]], waves: list[str], unit: str) -> Chart:
    indexed = table.set_index(["wave", "grade"])
    alone = indexed.drop([group for chain in chains for group in chain]).reset_index()
    marks: list[Mark] = []
    for place, chain in enumerate(chains):
        rows = indexed.loc[chain].reset_index()
        name = f"{group_name('', chain[0][1])} of {chain[0][0]}"
        marks += _series(_places(rows["wave"], waves), rows, colour(place), name)
    if not alone.empty:
        x = _places(alone["wave"], waves)
        marks.append(
            Points(x, alone["mean"], FAINT, "One wave only", 4.5, low=alone["low"], high=alone["high"])
        )
    x = _places(table["wave"], waves)
    marks.append(Labels(x, table["mean"], table["grade"].tolist(), align="right", offset=(-9, 8)))
    note = "Each line follows students as they move up the grades"
    return Chart("Growth of each cohort", Axis.of_labels("Wave", waves, 0.35), Axis(unit), marks, _SIZE, note)


def _over_waves(table: pd.DataFrame, waves: list[str], grades: list[str], unit: str) -> Chart:
    marks: list[Mark] = []
    for place, grade in enumerate(grades):
        rows = table[table["grade"] == grade]
        x = _places(rows["wave"], waves, place, len(grades))
        if len(grades) == 1:
            marks += [*_series(x, rows, colour(0)), _values(x, rows)]
        else:
            # Not the cohorts' colours, which stand next to these.
            marks += _series(x, rows, shade(place, len(grades)), group_name("", grade))
            marks.append(Labels(x[-1:], rows["mean"][-1:], [grade], offset=(10, 0)))
    title, note = "Trend of each grade", "Each line compares one grade across waves"
    if len(grades) == 1:
        title, note = "Trend across waves", "The mean, with its 95% interval"
    return Chart(title, Axis.of_labels("Wave", waves, 0.35), Axis(unit), marks, _SIZE, note)


def _over_grades(table: pd.DataFrame, waves: list[str], grades: list[str], unit: str) -> Chart:
    marks: list[Mark] = []
    for place, wave in enumerate(waves):
        rows = table[table["wave"] == wave]
        marks += _series(_places(rows["grade"], grades, place, len(waves)), rows, colour(place), wave)
    note = "Each line compares the grades within one wave"
    return Chart(
        "Growth across grades", Axis.of_labels("Grade", grades, 0.35), Axis(unit), marks, _SIZE, note
    )


def _one_wave(table: pd.DataFrame, grades: list[str], unit: str) -> Chart:
    x = _places(table["grade"], grades)
    marks: list[Mark] = [
        Band(
            [at - 0.12, at + 0.12],
            [mean - sd] * 2,
            [mean + sd] * 2,
            label="" if row else "Students: mean ± 1 SD",
        )
        for row, (at, mean, sd) in enumerate(zip(x, table["mean"], table["sd"], strict=True))
    ]
    marks += [*_series(x, table, colour(0), "Mean, with its 95% interval"), _values(x, table)]
    names = [group_name("", grade) for grade in grades]
    return Chart("Groups on the common scale", Axis.of_labels("", names), Axis(unit), marks, _SIZE)


def _values(x: pd.Series, table: pd.DataFrame) -> Labels:
    texts = [f"{mean:z.{digits(table)}f}".replace("-", "−") for mean in table["mean"]]
    return Labels(x, table["high"], texts, align="centre", offset=(0, 13))


def digits(table: pd.DataFrame) -> int:
    """Decimals enough to show a hundredth of an SD."""
    sd = table["sd"].median()
    return max(0, 2 - round(np.log10(sd))) if sd > 0 else 2
