"""The sections on items and tests: parameters, curves, precision and predictive checks."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import pandas as pd
from markupsafe import Markup

from irt.labels import natural_key
from irt.models.item import Item
from irt.report import item_charts
from irt.report.charts import Chart
from irt.report.content import group_name
from irt.report.frames import newest_first, without_blank
from irt.report.item_charts import Observed
from irt.report.page import Section, counted, details, heading, number, paragraph, plots, table
from irt.report.shown import Shown, by_group

# A bank only grows. These hold its curves to a few megabytes.
MOST_CURVES, _MOST_GROUPS_A_CURVE = 1000, 3
_OPEN_CURVES = 12
_MOST_ROWS = 200


def items_section(items: pd.DataFrame) -> Section:
    if items.empty:
        return Section("Items", [])
    items = items.sort_values("item_id", key=lambda ids: ids.map(natural_key), kind="stable")
    if "field_test" in items:
        items = items.assign(role=items["field_test"].map({1: "field test"}))
    items = without_blank(items)
    parameters = [name for name in items if re.fullmatch(r"[acde]|b\d*", name)]
    cells = {}
    for name in parameters:
        pairs = zip(items[name], items.get(f"{name}_se", items[name] * float("nan")), strict=True)
        cells[name] = [
            Markup("{} <small>({})</small>").format(number(x), number(se)) if se > 0 else number(x)
            for x, se in pairs
        ]
    headers = {
        "item_id": "Item",
        "version": "Version",
        "wave": "Calibrated in",
        "role": "Role",
        "model": "Model",
        "scores": "Scores",
        "n": "Responses",
    }
    # As objects, so that the markup stays markup.
    rows = items.assign(**{name: pd.Series(texts, items.index, object) for name, texts in cells.items()})
    intro = (
        "Slope a and difficulty b on the θ scale, with D = 1 and standard errors in brackets. The b of a "
        "flat item means little."
    )
    return Section(
        "Items", [table(rows, headers | {name: name for name in parameters}, right=parameters)], intro
    )


def curves_section(shown: Shown) -> Section:
    curves = by_group(shown.check("curves"))
    fit = shown.check("items")
    misfits = (
        set(fit.loc[fit["flagged"], ["wave", "grade", "item_id"]].itertuples(False, None))
        if len(fit)
        else set()
    )
    groups: dict[Item, list[tuple[bool, Observed]]] = defaultdict(list)
    flagged: set[Item] = set()
    age: dict[Item, int] = {}
    waves = list(dict.fromkeys(wave for wave, _ in shown.tests))[::-1]
    for group in sorted(shown.tests, key=lambda group: waves.index(group[0])):
        label = group_name(*group) if len(shown.tests) > 1 else ""
        observed = item_charts.observed_by_item(curves[group], label) if group in curves else {}
        for item_id, item in shown.tests[group].items():
            age.setdefault(item, waves.index(group[0]))
            misfit = (*group, item_id) in misfits
            if misfit:
                flagged.add(item)
            if item_id in observed:
                marked = f"{label} (misfit)" if label and misfit else label
                groups[item].append((misfit, observed[item_id]._replace(label=marked)))
    order = sorted(age, key=lambda item: (item not in flagged, age[item], natural_key(item.item_id)))
    charts = [
        item_charts.item_curve(item, _drawn(groups[item]), item in flagged) for item in order[:MOST_CURVES]
    ]
    rest = f"{counted(len(charts[_OPEN_CURVES:]), 'more item')}"
    if len(order) > MOST_CURVES:
        rest += f" (the {len(order) - MOST_CURVES:,} oldest are not drawn)"
    intro = "Expected score, as a share of the item's top score, against ability (θ)."
    if curves:
        intro += (
            " Dots are the observed proportions of score groups in up to three of the item's tests, with two "
            "standard errors either way; the line should run through them. Items that misfit come first, "
            "then the newest."
        )
    return Section(
        "Item curves", [plots(charts[:_OPEN_CURVES]), details(rest, plots(charts[_OPEN_CURVES:]))], intro
    )


def _drawn(groups: list[tuple[bool, Observed]]) -> list[Observed]:
    """Groups that misfit win a place over newer ones."""
    places = sorted(range(len(groups)), key=lambda place: not groups[place][0])[:_MOST_GROUPS_A_CURVE]
    return [groups[place][1] for place in sorted(places)]


def _by_wave(waves: list[str], charts_of: Callable[[str], list[list[Chart]]]) -> list[Markup]:
    """The newest wave in the open, and each earlier one a click away."""
    blocks = []
    for age, wave in enumerate(waves[::-1]):
        grids = [plots(charts) for charts in charts_of(wave)]
        title = [heading(f"Wave {wave}")] if len(waves) > 1 else []
        blocks += [details(f"Wave {wave}", *grids)] if age else [*title, *grids]
    return blocks


def precision_section(shown: Shown) -> Section:
    information = by_group(shown.check("information"))
    mapped = [group for group in shown.tests if group in shown.abilities]

    def charts_of(wave: str) -> list[list[Chart]]:
        tests = {
            group_name("", grade): (rows["theta"].to_numpy(), rows["information"].to_numpy())
            for (own, grade), rows in information.items()
            if own == wave
        }
        groups = [group for group in mapped if group[0] == wave]
        limits = item_charts.ability_limits(shown.abilities[group] for group in groups)
        maps = [
            item_charts.item_map(
                f"Items against students: {group_name(*group)}",
                shown.tests[group].values(),
                shown.abilities[group],
                limits,
            )
            for group in groups
        ]
        curves = item_charts.information_charts(tests)
        if len(maps) == 1:
            return [[replace(chart, size=item_charts.THIRD) for chart in curves] + maps]
        return [curves, maps]

    intro = (
        "A test measures best where its items are. Information is that of the average student's paper: each "
        "item counts by the share of the group that answered it. Groups that sat the same paper share a line."
    )
    waves = list(dict.fromkeys(wave for wave, _ in [*mapped, *information]))
    return Section("Precision", _by_wave(waves, charts_of), intro)


def checks_section(shown: Shown) -> Section:
    raw_scores, sizes = by_group(shown.check("raw_scores")), by_group(shown.check("groups"), "n")
    summary = {
        "wave": "Wave",
        "grade": "Grade",
        "n": "Students",
        "reliability": "Reliability",
        "mean_se": "Typical error (θ)",
        "misfitting_share": "Unusual answer patterns",
        "raw_score_gap": "Raw scores: largest gap",
        "raw_score_p": "Raw scores: p",
    }
    groups = without_blank(newest_first(shown.check("groups")))

    def charts_of(wave: str) -> list[list[Chart]]:
        return [
            [
                item_charts.raw_score_chart(f"Raw scores: {group_name(*group)}", counts, sizes[group].item())
                for group, counts in raw_scores.items()
                if group[0] == wave
            ]
        ]

    item_fit = {
        "item_id": "Item",
        "n": "Responses",
        "proportion": "Mean share",
        "rmsd": "RMSD",
        "infit": "Infit",
        "outfit": "Outfit",
    }
    pair_fit = {"item_1": "Item", "item_2": "With", "n": "Students", "correlation": "Residual correlation"}
    blocks = [
        table(
            groups,
            summary,
            {"raw_score_gap": 3, "raw_score_p": 3, "misfitting_share": 1},
            percent=["misfitting_share"],
        ),
        *_by_wave(list(dict.fromkeys(wave for wave, _ in raw_scores)), charts_of),
        *_misfits("Item fit", "item", shown.check("items"), item_fit, "rmsd"),
        *_misfits("Local dependence", "pair of items", shown.check("pairs"), pair_fit, "correlation"),
        *_dif(shown.dif),
    ]
    intro = "The answers beside what the fitted model predicts. Misfit is a warning: it never blocks."
    return Section("Predictive checks", blocks, intro)


def _dif(dif: pd.DataFrame) -> list[Markup]:
    if dif.empty:
        return []
    rows = without_blank(dif)[dif["category"].isin(["B", "C"])]
    rows = rows.sort_values("delta", key=abs, ascending=False, kind="stable")
    headers = {name: name.capitalize() for name in ("wave", "grade", "attribute")}
    headers |= {"focal": "For", "reference": "Against"}
    headers |= {"item_id": "Item", "delta": "Delta", "p": "p", "category": "ETS class"}
    tones = ["warn" * (category == "C") for category in rows["category"]]
    return [
        heading("Differential item functioning"),
        paragraph(
            f"Moderate (B) or large (C) in {len(rows):,} of {counted(len(dif), 'comparison')}. A negative "
            "delta means that the item is harder for these students than for others of equal ability."
        ),
        table(rows, headers, {"p": 4}, tones),
    ]


def _misfits(title: str, noun: str, rows: pd.DataFrame, headers: dict[str, str], size: str) -> list[Markup]:
    if rows.empty:
        return []
    rows = without_blank(rows).sort_values(size, ascending=False, kind="stable")
    headers = {"wave": "Wave", "grade": "Grade", **headers, "p": "p"}
    digits = {"rmsd": 3, "p": 4}
    flagged, others = rows[rows["flagged"]], rows[~rows["flagged"]].head(_MOST_ROWS)
    return [
        heading(title),
        table(flagged, headers, digits, ["warn"] * len(flagged)) or paragraph(f"No {noun} was flagged."),
        details(f"The {len(others)} largest that were not flagged", table(others, headers, digits)),
    ]
