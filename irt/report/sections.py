"""The tables and charts of the technical report's sections. `templates/technical.html` arranges them."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup, escape

from irt.labels import natural_key
from irt.models.item import Item
from irt.report import item_charts
from irt.report.charts import Chart
from irt.report.content import group_name
from irt.report.growth_charts import digits, growth_charts, means
from irt.report.item_charts import Observed
from irt.report.shown import Shown, by_group
from irt.report.tables import newest_first, number

# A bank only grows. These limits hold its curves to a few megabytes.
MOST_CURVES, _MOST_GROUPS_A_CURVE = 1000, 3


def growth(shown: Shown) -> dict:
    """Returns where each group stands, and what has changed for the same students and for each grade."""
    groups, unit = means(shown.groups)
    decimals = digits(groups)
    groups = _with_interval(groups, decimals).replace({"interval": {"": "reference"}})
    groups.loc[groups["mean"].isna(), "interval"] = "too few for a mean"
    matched, trend = newest_first(shown.matched_growth, "to_wave"), shown.trend
    for end in ("from", "to") if len(matched) else ():
        matched = matched.assign(
            **{end: list(map(group_name, matched[f"{end}_wave"], matched[f"{end}_grade"]))}
        )
    # The points that unreached items explain are shown only if they would change a figure.
    ran_out = "not_reached" in trend and (trend["not_reached"].abs() >= 10.0**-decimals).any()
    trend = trend if ran_out else trend.drop(columns="not_reached", errors="ignore")
    # The pairs of waves grow with the square of their number, and the reader came for the newest wave.
    earlier = pd.Series(False, trend.index)
    if len(trend) > 6:
        earlier = trend["to_wave"] != trend.groupby("grade")["to_wave"].transform("last")
    return {
        "unit": unit,
        "ran_out": ran_out,
        "decimals": decimals,
        "charts": growth_charts(shown.groups, shown.matched_growth) if len(groups) > 1 else [],
        "groups": newest_first(groups.merge(shown.levels, "left", ["wave", "grade"])),
        "matched": _with_interval(matched, decimals, signed=True),
        "trend": _with_interval(trend[~earlier], decimals, signed=True),
        "earlier": _with_interval(trend[earlier], decimals, signed=True),
    }


def _with_interval(rows: pd.DataFrame, decimals: int, signed: bool = False) -> pd.DataFrame:
    if "low" not in rows:
        return rows
    texts = [
        f"{number(low, decimals, signed)} to {number(high, decimals, signed)}" if low < high else ""
        for low, high in zip(rows["low"], rows["high"], strict=True)
    ]
    return rows.assign(interval=texts)


class Curves(NamedTuple):
    charts: list[Chart]
    left_out: int
    """The number of item versions that are too old to be drawn."""
    links: dict[tuple[str, ...], str]
    """The id of an item's chart, by `(item_id, wave, grade)` and by `(item_id, wave)`."""


def items(shown: Shown, curves: Curves) -> pd.DataFrame:
    rows = shown.items.sort_values("item_id", key=lambda ids: ids.map(natural_key), kind="stable")
    rows["link"] = [curves.links.get(key, "") for key in zip(rows["item_id"], rows["wave"], strict=True)]
    return rows.assign(role=rows["field_test"].map({1: "field test"})) if "field_test" in rows else rows


def item_statistics(shown: Shown, curves: Curves) -> dict[str, pd.DataFrame]:
    """Returns each wave's row for every item of every test: its classical statistics, answers and fit."""
    key = ["item_id", "wave", "grade"]
    answers = defaultdict(list)
    for row in shown.item_statistics.itertuples():
        text = f"{escape(row.answer)}:&nbsp;{row.share:.0%}"
        answers[row.item_id, row.wave, row.grade].append(f"<b>{text}</b>" if row.correct else text)
    tables = [
        table.drop_duplicates(key).set_index(key)
        for table in (shown.item_statistics, shown.check("items"))
        if len(table)
    ]
    if not tables:
        return {}
    # A group that was only scored has no fit. The classical figures also count the students who came late.
    rows = tables[0].combine_first(tables[-1])
    rows = rows.assign(
        answers=pd.Series(
            [Markup(" · ".join(answers[own])) or None for own in rows.index], rows.index, object
        ),
        link=[curves.links.get(own, "") for own in rows.index],
        tone=["warn" if flagged is True else "" for flagged in rows.get("flagged", rows["n"]).tolist()],
        n=rows["n"].astype(int),
    ).reset_index()
    rows = rows.sort_values(["grade", "item_id"], key=lambda labels: labels.map(natural_key))
    waves = dict.fromkeys(wave for table in tables for wave in table.index.unique("wave"))
    return {wave: rows[rows["wave"] == wave] for wave in waves}


def curves(shown: Shown) -> Curves:
    """Draws the item versions, with the misfits first and then the newest."""
    observed_in, fit = by_group(shown.check("curves")), shown.check("items")
    misfits = {(row.wave, row.grade, row.item_id) for row in fit.itertuples() if row.flagged}
    groups: dict[Item, list[tuple[bool, Observed]]] = defaultdict(list)
    flagged: set[Item] = set()
    age: dict[Item, int] = {}
    waves = list(dict.fromkeys(wave for wave, _ in shown.tests))[::-1]
    for group in sorted(shown.tests, key=lambda group: waves.index(group[0])):
        label = group_name(*group) if len(shown.tests) > 1 else ""
        observed = item_charts.observed_by_item(observed_in[group], label) if group in observed_in else {}
        for item_id, item in shown.tests[group].items():
            age.setdefault(item, waves.index(group[0]))
            misfit = (*group, item_id) in misfits
            if misfit:
                flagged.add(item)
            if item_id in observed:
                marked = f"{label} (misfit)" if label and misfit else label
                groups[item].append((misfit, observed[item_id]._replace(label=marked)))
    order = sorted(age, key=lambda item: (item not in flagged, age[item], natural_key(item.item_id)))
    charts: dict[Item, Chart] = {}
    for item in order[:MOST_CURVES]:
        # A group in which the item misfits is drawn in preference to a newer one.
        drawn = sorted(groups[item], key=lambda pair: not pair[0])[:_MOST_GROUPS_A_CURVE]
        chart = item_charts.item_curve(item, [observed for _, observed in drawn], item in flagged)
        charts[item] = replace(chart, id=f"curve-{len(charts) + 1}")
    links: dict[tuple[str, ...], str] = {}
    for (wave, grade), test in shown.tests.items():
        for item_id, item in ((item_id, item) for item_id, item in test.items() if item in charts):
            links[item_id, wave, grade] = links[item_id, wave] = charts[item].id
    return Curves(list(charts.values()), len(order) - len(charts), links)


def precision(shown: Shown) -> dict[str, list[list[Chart]]]:
    """Returns rows of charts for each wave: the tests' information, then each test against its students."""
    information = shown.check("information")
    information = information.assign(group=[group_name("", grade) for grade in information["grade"]])
    mapped = [group for group in shown.tests if group in shown.abilities]
    rows = {}
    for wave in dict.fromkeys([*(wave for wave, _ in mapped), *information["wave"].unique()]):
        abilities = {group: shown.abilities[group] for group in mapped if group[0] == wave}
        limits, maps = item_charts.ability_limits(abilities.values()), []
        for group, theta in abilities.items():
            title = f"Items against students: {group_name(*group)}"
            maps.append(item_charts.item_map(title, shown.tests[group].values(), theta, limits))
        lines = item_charts.information_charts(information[information["wave"] == wave])
        narrow = [replace(chart, size=item_charts.THIRD) for chart in lines]
        rows[wave] = [narrow + maps] if len(maps) == 1 else [lines, maps]
    return rows


def raw_scores(shown: Shown) -> dict[str, list[Chart]]:
    """Returns the charts of each wave."""
    sizes = by_group(shown.check("groups"), "n")
    rows: dict[str, list[Chart]] = {}
    for group, counts in by_group(shown.check("raw_scores")).items():
        chart = item_charts.raw_score_chart(f"Raw scores: {group_name(*group)}", counts, sizes[group].max())
        rows.setdefault(group[0], []).append(chart)
    return rows


def dif(shown: Shown) -> pd.DataFrame:
    """Returns the moderate and the large differences, the largest first."""
    rows = shown.dif[shown.dif["category"].isin(["B", "C"])]
    rows = rows.sort_values("delta", key=abs, ascending=False, kind="stable")
    # Waves that were published before the column `flagged` existed warned of every large difference.
    flagged = rows.reindex(columns=["flagged"])["flagged"].astype("boolean").fillna(rows["category"] == "C")
    return rows.assign(tone=["warn" * own for own in flagged.tolist()])
