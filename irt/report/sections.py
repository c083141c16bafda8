"""The tables and charts of the technical report's sections. `templates/technical.html` arranges them."""

from collections import defaultdict
from dataclasses import replace

import pandas as pd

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
    # The pairs of waves grow with the square of their number, and the reader came for the newest wave.
    earlier = pd.Series(False, trend.index)
    if len(trend) > 6:
        earlier = trend["to_wave"] != trend.groupby("grade")["to_wave"].transform("last")
    return {
        "unit": unit,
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


def items(shown: Shown) -> pd.DataFrame:
    rows = shown.items.sort_values("item_id", key=lambda ids: ids.map(natural_key), kind="stable")
    return rows.assign(role=rows["field_test"].map({1: "field test"})) if "field_test" in rows else rows


def curves(shown: Shown) -> tuple[list[Chart], int]:
    """Returns the curves of the item versions, misfits and then the newest first, and the number left out."""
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
    charts = []
    for item in order[:MOST_CURVES]:
        # A group in which the item misfits is drawn in preference to a newer one.
        drawn = sorted(groups[item], key=lambda pair: not pair[0])[:_MOST_GROUPS_A_CURVE]
        charts.append(item_charts.item_curve(item, [observed for _, observed in drawn], item in flagged))
    return charts, len(order) - len(charts)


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


def raw_scores(shown: Shown) -> dict[str, list[list[Chart]]]:
    """Returns one row of charts for each wave."""
    sizes = by_group(shown.check("groups"), "n")
    rows: dict[str, list[list[Chart]]] = {}
    for group, counts in by_group(shown.check("raw_scores")).items():
        chart = item_charts.raw_score_chart(f"Raw scores: {group_name(*group)}", counts, sizes[group].max())
        rows.setdefault(group[0], [[]])[0].append(chart)
    return rows


def dif(shown: Shown) -> pd.DataFrame:
    """Returns the moderate and the large differences, the largest first."""
    rows = shown.dif[shown.dif["category"].isin(["B", "C"])]
    rows = rows.sort_values("delta", key=abs, ascending=False, kind="stable")
    return rows.assign(tone=["warn" * (category == "C") for category in rows["category"]])
