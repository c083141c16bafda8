"""report.html: the verdict and the growth picture, then the evidence for them."""

import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import shorten

import numpy as np
import pandas as pd

from irt.report import sections
from irt.report.content import Report, group_name
from irt.report.gate_tables import with_tones
from irt.report.item_charts import anchor_charts
from irt.report.page import Banner, render
from irt.report.shown import Shown, what_to_show
from irt.report.tables import counted
from irt.scoring.settings import PinnedScale

_MOST_WARNINGS = 4
_ON_THE_SCALE = (
    *("trend", "grade_order", "link_agreement"),
    *("anchors_dropped", "anchor_camps", "anchor_spread", "anchor_position"),
)
_NOT_GATED = (
    "These estimates are a posterior mode with approximate standard errors. No chains were run and "
    "convergence was not checked, so they cannot be banked or published."
)


def render_report(report: Report) -> str:
    """Returns `report` as one page that needs no network. The same report always gives the same text."""
    shown = what_to_show(report)
    return render(
        "technical.html",
        report=report,
        shown=shown,
        banner=_banner(report, shown),
        summary=_summary(shown, report.scale),
        hidden=[group_name(*group) for group in shown.hidden],
        sections=sections,
        anchor_charts=anchor_charts,
    )


def write_report(report: Report, path: Path | str) -> None:
    """Writes `report` to the HTML file `path`."""
    Path(path).write_text(render_report(report), encoding="utf-8", newline="\n")


def _banner(report: Report, shown: Shown) -> Banner:
    gates = with_tones(pd.concat([shown.gates, shown.findings], ignore_index=True))
    blocked, warnings = (gates[gates["tone"] == tone] for tone in ("block", "warn"))
    if len(blocked):
        details = "\n".join(blocked["detail"].dropna().astype("str"))
        return Banner("block", f"Blocked by {_names(blocked)}", report.message or details)
    if report.status == "blocked":
        return Banner("block", "Blocked", report.message)
    if report.status != "passed" or gates.empty:
        return Banner("warn", "Not gated", report.message or _NOT_GATED * (report.status == "not gated"))
    if warnings.empty:
        return Banner("pass", f"Passed all {len(gates)} gates and checks", report.message)
    message = "\n".join([report.message, *_gist(warnings)]).strip()
    return Banner("warn", f"Passed, with {counted(len(warnings), 'warning')}", message)


def _gist(warnings: pd.DataFrame) -> Iterator[str]:
    """Quotes a sentence of each. The newest wave comes first, and in it what may have moved every score."""
    details = warnings["detail"].fillna("").astype("str")
    rank = ~(warnings["gate"].isin(_ON_THE_SCALE) | details.str.startswith("Waived"))
    rows = warnings.assign(detail=details).iloc[np.lexsort([rank, pd.factorize(warnings["wave"])[0]])]
    for row in rows[:_MOST_WARNINGS].itertuples():
        sentence = shorten(re.split(r"(?<=\.) ", row.detail)[0], 120, placeholder=" …")
        yield f"{f'{row.wave}, ' * bool(row.wave)}{row.gate}: {sentence}"
    if len(rest := rows[_MOST_WARNINGS:]):
        yield f"And {len(rest)} more: {_names(rest)}."


def _names(gates: pd.DataFrame) -> str:
    return ", ".join(gates["gate"].unique())


def _summary(shown: Shown, scale: PinnedScale | None) -> dict[str, str]:
    summary = {}
    for name in ("wave", "grade"):
        if (count := shown.groups[name].nunique()) > 1:
            summary[f"{name.capitalize()}s"] = str(count)
    if shown.abilities:
        summary["Scores"] = f"{sum(map(len, shown.abilities.values())):,}"
    if not shown.items.empty:
        summary["Items"] = f"{shown.items['item_id'].nunique():,}"
    if not shown.anchors.empty:
        summary["Anchors dropped"] = f"{(shown.anchors['status'] == 'dropped').sum()} of {len(shown.anchors)}"
    if reliability := shown.check("groups").get("reliability", pd.Series()).dropna().tolist():
        summary["Reliability"] = " to ".join(dict.fromkeys(f"{end(reliability):.2f}" for end in (min, max)))
    if scale:
        summary["Scaled score"] = f"{scale.mean:g} + {scale.points:.4g} θ"
    return summary
