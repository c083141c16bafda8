"""Charts of items and tests: curves, information, items against students, anchors and raw scores."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt.models.item import Item
from irt.report.charts import (
    ALERT,
    BLUE,
    FAINT,
    INK,
    MUTED,
    Axis,
    Bars,
    Chart,
    Labels,
    Limits,
    Line,
    Mark,
    Points,
    colour,
)
from irt.report.content import group_name
from irt.report.shown import by_group
from irt.report.tables import counted, number

ABILITY = "Ability (θ)"
THIRD = (370, 240)
_QUARTER = (270, 175)
_PROPORTIONS = {0.0: "0", 0.5: "0.5", 1.0: "1"}
_MOST_NAMED_A_SIDE = 6
_SIDES: tuple = ((-1, "left"), (1, "right"))


class Observed(NamedTuple):
    """One group's answers to one item, by score group, as shares of the item's top category."""

    label: str
    theta: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    se: np.ndarray


def observed_by_item(curves: pd.DataFrame, label: str) -> dict[str, Observed]:
    """Takes one group's rows of `FitChecks.curves`."""
    columns = curves[list(Observed._fields[1:])].to_numpy(float).T
    return {
        item_id: Observed(label, *columns[:, rows])
        for item_id, rows in curves.groupby("item_id").indices.items()
    }


def span(items: Iterable[Item]) -> Limits:
    """Returns the abilities that the items measure, centred on the median so that flat items do no harm."""
    centre = np.median([b for item in items if item.slope for b in item.b] or [0])
    centre = round(float(centre)) if abs(centre) < 10 else 0
    return centre - 4, centre + 4


def item_curve(item: Item, groups: Sequence[Observed] = (), flagged: bool = False) -> Chart:
    low, high = span([item])
    if groups:
        seen = np.concatenate([group.theta for group in groups])
        middle, half = round(seen.min() + seen.max()) / 2, max(2.75, np.ptp(seen) / 2 + 0.75)
        low, high = middle - half, middle + half
    theta = np.linspace(low, high, 161)
    curve = item.expected_category(theta) / (item.categories - 1)
    # A line of 41 points looks smooth at this size, and these lines take most of the report's bytes.
    marks: list[Mark] = [Line(theta[::4], curve[::4], INK, width=1.5)]
    rising = slice(None, None, 1 if item.slope > 0 else -1)
    for place, group in enumerate(groups):
        # A score group spans many abilities, which flattens it against the curve at their mean. Standing it
        # where the curve gives its expected value makes the vertical gap the residual.
        x = np.interp(group.expected, curve[rising], theta[rising]) if abs(item.slope) > 0.01 else group.theta
        bottom, top = group.observed - 2 * group.se, group.observed + 2 * group.se
        marks.append(Points(x, group.observed, colour(place), group.label, radius=2.4, low=bottom, high=top))
    values = [f"a {number(item.a)}"]
    if item.slope:
        ends = dict.fromkeys(map(number, (min(item.b), max(item.b))))
        values.append(f"b {' to '.join(ends)}")
    values += [f"{name} {number(getattr(item, name))}" for name in item.family.shape]
    note = " · ".join([item.model.upper(), *values, *["misfit"] * flagged])
    y = Axis("", _PROPORTIONS, (-0.04, 1.04))
    return Chart(item.item_id, Axis(limits=(low, high)), y, marks, _QUARTER, note, flagged)


def category_curves(item: Item) -> Chart:
    limits = span([item])
    theta = np.linspace(*limits, 161)
    marks = [
        Line(theta, chances, colour(category), f"Score {item.scores[category]:g}")
        for category, chances in enumerate(item.probabilities(theta))
    ]
    return Chart(
        item.item_id, Axis(ABILITY, limits=limits), Axis("Probability", limits=(0, 1.02)), marks, THIRD
    )


def information_charts(table: pd.DataFrame) -> list[Chart]:
    """Draws the information and the standard error from the columns `group`, `theta` and `information`."""
    if table.empty:
        return []
    tests = table.assign(information=table["information"].clip(lower=1e-12)).groupby("group", sort=False)
    peaks, x = tests["information"].max(), Axis(ABILITY, limits=(table["theta"].min(), table["theta"].max()))
    charts = []
    for title, y, power in (
        ("Test information", Axis("Information", limits=(0, 1.08 * peaks.max())), 1),
        ("Standard error of ability", Axis("Standard error", limits=(0, 3.2 * peaks.min() ** -0.5)), -0.5),
    ):
        lines = [
            Line(rows["theta"], rows["information"] ** power, colour(place), label * (len(peaks) > 1))
            for place, (label, rows) in enumerate(tests)
        ]
        charts.append(Chart(title, x, y, lines, (560, 270)))
    return charts


def item_map(title: str, items: Iterable[Item], theta: np.ndarray, limits: Limits | None = None) -> Chart:
    """Students rise from the axis and item difficulties hang from it, with one dot for each threshold."""
    theta = theta[np.isfinite(theta)]
    low, high = limits or ability_limits([theta])
    edges = np.linspace(low, high, 31)
    centres = (edges[1:] + edges[:-1]) / 2
    students = np.histogram(theta.clip(low, high), edges)[0]
    difficulties = np.array([b for item in items if item.slope for b in item.b])
    stacks = np.histogram(difficulties, edges)[0]
    depth = max(stacks.max(), 7) + 1
    down = np.concatenate([np.arange(1, count + 1) for count in stacks]) / depth
    up, width = students / max(students.max(), 1), 0.88 * (high - low) / 30
    marks: list[Mark] = [
        Bars(centres, up, label="Students", low=0 * up, width=width, opacity=0.55),
        Points(np.repeat(centres, stacks), -0.8 * down, colour(1), "Item difficulties", radius=3.4),
        Line([low, high], [0, 0], FAINT, width=1),
    ]
    note = counted(len(theta), "student")
    if beyond := len(difficulties) - stacks.sum():
        note += f" · off the axis: {beyond} of {len(difficulties)} difficulties"
    return Chart(title, Axis(ABILITY, limits=(low, high)), Axis("", {}, (-0.82, 1.02)), marks, THIRD, note)


def ability_limits(groups: Iterable[np.ndarray]) -> Limits:
    ends = np.array([np.quantile(theta, [0.002, 0.998]) for theta in groups if len(theta)] or [np.zeros(2)])
    return float(np.floor(ends.min() - 0.25)), float(np.ceil(ends.max() + 0.25))


def anchor_charts(anchors: pd.DataFrame) -> list[Chart]:
    """Draws each group's anchors in the order of their shifts, and names the ones that were dropped."""
    shifts = anchors["shift"].to_numpy(float)
    reach = 1.15 * np.abs(shifts[np.isfinite(shifts)]).max(initial=0.7)
    groups = by_group(anchors)
    size = THIRD if len(groups) > 2 else (560, 280)
    return [_anchor_chart(group_name(*group), rows, reach, size) for group, rows in groups.items()]


def _anchor_chart(title: str, anchors: pd.DataFrame, reach: float, size: tuple[int, int]) -> Chart:
    ranked = anchors.sort_values("shift", ignore_index=True)
    dropped, kept = ranked[ranked["status"] == "dropped"], ranked[ranked["status"] != "dropped"]
    marks: list[Mark] = [
        Line([-1, len(ranked)], [0, 0], MUTED, width=1),
        Points(kept.index, kept["shift"], BLUE, "" if dropped.empty else "Kept"),
    ]
    if not dropped.empty:
        marks.append(Points(dropped.index, dropped["shift"], ALERT, "Dropped", radius=4.5, hollow=True))
    for sign, align in _SIDES:
        # The dots rise from left to right, which leaves the other two corners free for names.
        named = dropped[sign * dropped["shift"] > 0].sort_values("shift", key=abs, ascending=False)
        x = (len(ranked) - 1) * (0.5 - 0.1 * sign)
        for place, row in enumerate(named.head(_MOST_NAMED_A_SIDE).itertuples()):
            y = sign * reach * (0.92 - 0.14 * place)
            marks.insert(0, Line([row.Index, x], [row.shift, y], FAINT, width=0.7))
            marks.append(
                Labels([x], [y], ALERT, texts=[row.item_id], align=align, offset=(-3 * sign, 0), size=11)
            )
    axes = (
        Axis("Anchors, in order of shift", {}, (-1, len(ranked))),
        Axis("Shift (logits)", limits=(-reach, reach)),
    )
    return Chart(title, *axes, marks, size, f"{len(kept)} kept, {len(dropped)} dropped")


def raw_score_chart(title: str, counts: pd.DataFrame, students: int = 0) -> Chart:
    """Draws the columns `score` and `observed`, and any `expected`, `low` and `high` of the model.

    `students` is the size of the group, of which the counts may be a sample.
    """
    shown = int(counts["observed"].sum())
    note = f"A random {shown:,} of {students:,} students" if shown < students else counted(shown, "student")
    predicted = "expected" in counts
    x, y = counts["score"], counts["observed"]
    step = np.diff(x).min(initial=1)
    marks: list[Mark] = [Bars(x, y, label="Observed" * predicted, low=0 * y, width=0.85 * step, opacity=0.45)]
    if predicted:
        marks += [
            Line(x, counts["expected"], colour(1), "Predicted"),
            Line(x, counts["low"], colour(1), "95% band", dashed=True, width=1),
            Line(x, counts["high"], colour(1), dashed=True, width=1),
        ]
    ticks = {score: f"{score:g}" for score in x} if len(counts) < 9 else None
    axis = Axis("Raw score", ticks, (x.min() - step, x.max() + step))
    return Chart(title, axis, Axis("Students"), marks, THIRD, note)


def recovery_chart(
    title: str, true: np.ndarray, estimated: np.ndarray, se: np.ndarray | None = None
) -> Chart:
    known = np.isfinite(true) & np.isfinite(estimated)
    true, estimated = true[known], estimated[known]
    error = estimated - true
    note = f"bias {number(error.mean(), 3, signed=True)} · RMSE {number(np.sqrt(np.mean(error**2)), 3)}"
    points = Points(
        true, estimated, radius=3 if len(true) < 300 else 1.5, opacity=0.8 if len(true) < 300 else 0.3
    )
    if se is not None:
        margin = 1.96 * se[known]
        points.low, points.high = estimated - margin, estimated + margin
        note += f" · 95% intervals cover {np.mean(np.abs(error) <= margin):.0%}"
    ends = [min(true.min(), estimated.min()), max(true.max(), estimated.max())]
    diagonal = Line(ends, ends, MUTED, dashed=True, width=1)
    return Chart(title, Axis("True"), Axis("Estimated"), [diagonal, points], (400, 380), note)
