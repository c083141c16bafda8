"""report.html: the verdict and the growth picture, then the evidence for them."""

import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import shorten

import numpy as np
import pandas as pd

from irt.report import item_sections
from irt.report.anchor_section import anchors_section
from irt.report.content import Report
from irt.report.frames import newest_first
from irt.report.growth_section import growth_section
from irt.report.page import Verdict, counted, render_page
from irt.report.sections import convergence_section, findings_section, gates_section, tones_of
from irt.report.shown import Shown, what_to_show
from irt.scoring.settings import PinnedScale

_MOST_WARNINGS = 4
_ON_THE_SCALE = ("trend", "grade_order", "link_agreement", "anchors_dropped", "anchor_camps")
_NOT_GATED = (
    "These estimates are a posterior mode with approximate standard errors. No chains were run and "
    "convergence was not checked, so they cannot be banked or published."
)


def render_report(report: Report) -> str:
    """One page that needs no network. The same report always gives the same text."""
    shown = what_to_show(report)
    verdict = _verdict(report, shown)
    growth = growth_section(shown, report.min_group_size)
    trust = [gates_section(shown.gates), findings_section(shown.findings)]
    if verdict.tone == "block" and (tones_of(shown.findings) == "block").any():
        trust.reverse()
    parts = [
        # The reader of a blocked run came for the cause.
        *([*trust, growth] if verdict.tone == "block" else [growth, *trust]),
        anchors_section(shown.anchors),
        item_sections.items_section(shown.items),
        item_sections.curves_section(shown),
        item_sections.precision_section(shown),
        convergence_section(report.diagnostics, report.attempts),
        item_sections.checks_section(shown),
    ]
    return render_page(report.title, parts, verdict, report.provenance, _summary(shown, report.scale))


def write_report(report: Report, path: Path | str) -> None:
    Path(path).write_text(render_report(report), encoding="utf-8", newline="\n")


def _verdict(report: Report, shown: Shown) -> Verdict:
    gates = newest_first(pd.concat([shown.gates, shown.findings], ignore_index=True))
    tones = tones_of(gates)
    blocks, warnings = gates[tones == "block"], gates[tones == "warn"]
    if report.status == "blocked" or len(blocks):
        if blocks.empty:
            return Verdict("block", "Blocked", report.message)
        details = "\n".join(blocks["detail"].dropna().astype("str"))
        return Verdict("block", f"Blocked by {_names(blocks)}", report.message or details)
    if report.status != "passed" or gates.empty:
        return Verdict("warn", "Not gated", report.message or _NOT_GATED * (report.status == "not gated"))
    if warnings.empty:
        return Verdict("pass", f"Passed all {len(gates)} gates and checks", report.message)
    message = "\n".join([report.message, *_gist(warnings)]).strip()
    return Verdict("warn", f"Passed, with {counted(len(warnings), 'warning')}", message)


def _gist(warnings: pd.DataFrame) -> Iterator[str]:
    """A sentence each: the newest wave first, and within it what may have moved everybody's score."""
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
