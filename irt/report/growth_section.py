"""The section that a report leads with: where each group stands, and what has changed."""

import pandas as pd
from markupsafe import Markup

from irt.report.content import group_name
from irt.report.frames import newest_first, without_blank
from irt.report.growth_charts import digits, growth_charts, means
from irt.report.page import Section, beside, details, heading, number, paragraph, plots, table
from irt.report.shown import Shown

_VERDICTS = {
    "verdict:higher": "Clearly higher",
    "verdict:no clear change": "No clear change",
    "verdict:lower": "Clearly lower",
}


def growth_section(shown: Shown, min_group_size: int) -> Section:
    hidden = Markup()
    if shown.hidden:
        names = "; ".join(group_name(*group) for group in shown.hidden)
        hidden = paragraph(f"Hidden throughout, for having fewer than {min_group_size} students: {names}.")
    if shown.groups.empty:
        return Section("Groups", [hidden])
    rows, unit = means(shown.groups)
    decimals = digits(rows)
    listed = _groups_table(rows, shown.levels, decimals)
    if len(rows) == 1:
        return Section("Groups", [listed, hidden], f"{unit} of the latent distribution.")
    changes = [*_matched(shown.matched_growth, decimals), *_trend(shown.trend, decimals)]
    charts = growth_charts(shown.groups, shown.matched_growth)
    error = "sampling and linking" if "link_se" in shown.groups else "sampling"
    intro = f"Each group's mean on the common scale, with a 95% interval for {error} error."
    if (rows["low"] == rows["high"]).any():
        intro += " The reference group defines the scale."
    lead = [beside(plots(charts), listed)] if len(charts) == 1 else [plots(charts), heading("Groups"), listed]
    return Section("Growth" if rows["wave"].nunique() > 1 else "Groups", [*lead, hidden, *changes], intro)


def _with_interval(rows: pd.DataFrame, decimals: int, signed: bool = False) -> pd.DataFrame:
    if "low" not in rows:
        return rows
    ends = zip(rows["low"], rows["high"], strict=True)
    texts = [
        " to ".join(number(end, decimals, signed) for end in pair) if pair[0] < pair[1] else ""
        for pair in ends
    ]
    return rows.assign(interval=texts)


def _groups_table(rows: pd.DataFrame, levels: pd.DataFrame, decimals: int) -> Markup:
    headers = {
        "wave": "Wave",
        "grade": "Grade",
        "n": "Students",
        "mean": "Mean",
        "interval": "95% interval",
        "sd": "SD",
    }
    shares = {name: name.partition(":")[2] for name in levels if name.startswith("level:")}
    rows = _with_interval(rows, decimals).replace({"interval": {"": "reference"}})
    rows.loc[rows["mean"].isna(), "interval"] = "too few for a mean"
    if shares:
        rows = rows.merge(levels, "left", ["wave", "grade"])
    return table(
        without_blank(newest_first(rows)),
        headers | shares,
        decimals,
        shade=shares,
        right=["interval"],
        percent=shares,
    )


def _changes(rows: pd.DataFrame, column: str, headers: dict[str, str], decimals: int) -> Markup:
    rows = _with_interval(rows, decimals, signed=True)
    rows = rows.assign(**{column: [number(value, decimals, signed=True) for value in rows[column]]})
    tones = (
        rows["verdict"].astype("str").map({"higher": "up", "lower": "down"}).fillna("")
        if "verdict" in rows
        else None
    )
    headers = (
        headers | {column: column.capitalize(), "interval": "95% interval", "verdict": "Verdict"} | _VERDICTS
    )
    return table(without_blank(rows), headers, tones=tones, right=[column, "interval"], percent=_VERDICTS)


def _matched(matched: pd.DataFrame, decimals: int) -> list[Markup]:
    if matched.empty:
        return []
    rows = newest_first(matched, "to_wave")
    names = {end: list(map(group_name, rows[f"{end}_wave"], rows[f"{end}_grade"])) for end in ("from", "to")}
    headers = {"from": "From", "to": "To", "n": "Students"}
    return [
        heading("Growth of the same students"),
        paragraph(
            "The mean gain of students who sat both waves. One student's score is far less certain than a "
            "mean, so only some of them show a clear change of their own."
        ),
        _changes(rows.assign(**names), "gain", headers, decimals),
    ]


def _trend(trend: pd.DataFrame, decimals: int) -> list[Markup]:
    if trend.empty:
        return []
    headers = {
        "grade": "Grade",
        "from_wave": "From",
        "to_wave": "To",
        "n_from": "Students before",
        "n_to": "Students after",
    }
    # Pairs of waves grow with the square of their number, and the newest wave is what the reader came for.
    newest = trend["to_wave"] == trend.groupby("grade")["to_wave"].transform("last")
    newest |= len(trend) <= 6
    return [
        heading("Trend of each grade" if trend["grade"].nunique() > 1 else "Change between waves"),
        paragraph("A change can also come from who sat the exam, so compare the counts."),
        _changes(trend[newest], "change", headers, decimals),
        details("Between earlier waves", _changes(trend[~newest], "change", headers, decimals)),
    ]
