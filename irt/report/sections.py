"""The sections that say whether to trust a result: gates, data findings, anchors and convergence."""

import math

import numpy as np
import pandas as pd
from markupsafe import Markup

from irt.inference.options import ConvergenceLimits
from irt.report.content import group_name
from irt.report.item_charts import anchor_chart, anchor_reach
from irt.report.page import Section, counted, details, heading, number, paragraph, plots, table
from irt.report.shown import by_group

_TONES = {"pass": "pass", "warn": "warn", "waived": "warn"}
_WORST_PARAMETERS = 12


def tones_of(gates: pd.DataFrame) -> pd.Series:
    """Gates fail closed: a verdict that is missing or unknown shows as a block."""
    if gates.empty:
        return pd.Series([], dtype="str")
    return gates["verdict"].astype("str").map(_TONES).fillna("block")


def without_blank(frame: pd.DataFrame) -> pd.DataFrame:
    """Drops the columns that say nothing: empty ones, and the wave or grade of data that has none."""
    blank = [name for name in frame if frame[name].isna().all()]
    labels = frame.columns.intersection(["wave", "grade", "from_grade", "to_grade", "fit"])
    return frame.drop(columns=blank + [name for name in labels if frame[name].isin(["", "all"]).all()])


def newest_first(frame: pd.DataFrame, column: str = "wave") -> pd.DataFrame:
    if column not in frame:
        return frame
    return frame.iloc[np.argsort(-pd.factorize(frame[column])[0], kind="stable")]


def _gate_number(value: float, other: float) -> str:
    """As few digits as still set it apart from `other`: an R-hat of 1.01004 must not read 1.01."""
    if not math.isfinite(value):
        return "missing" if math.isnan(value) else str(value)
    if 0 < abs(value) < 1e-3:
        return f"{value:.1e}"
    digits = 0 if abs(value) >= 100 else 3
    while digits < 15 and value != other and round(value, digits) == round(other, digits):
        digits += 1
    text = number(value, digits)
    return text.rstrip("0").rstrip(".") if digits else text


def _gates_table(gates: pd.DataFrame) -> Markup:
    if gates.empty:
        return Markup()
    values, limits = (gates[name].to_numpy(float, na_value=np.nan).tolist() for name in ("value", "limit"))
    shown = gates.assign(
        value=list(map(_gate_number, values, limits)), limit=list(map(_gate_number, limits, values))
    )
    headers = {name: name.capitalize() for name in ("verdict", "wave", "gate", "value", "limit", "detail")}
    return table(without_blank(shown), headers, tones=tones_of(gates), right=("value", "limit"))


def gates_table_block(gates: pd.DataFrame, noun: str = "gate") -> Markup:
    """Blocks, then warnings, in the open; what passed is one click away."""
    if gates.empty:
        return Markup()
    gates = newest_first(gates)
    tones = tones_of(gates)
    raised = pd.concat([gates[tones == "block"], gates[tones == "warn"]])
    passed = gates[tones == "pass"]
    if raised.empty and len(passed) <= 12:
        return _gates_table(passed)
    summary = f"{'All ' * raised.empty}{counted(len(passed), noun)} passed"
    return _gates_table(raised) + details(summary, _gates_table(passed))


def gates_section(gates: pd.DataFrame) -> Section:
    intro = (
        "Each gate holds a measured value against a limit. A block stops the result; a warning asks for a "
        "look."
    )
    return Section("Gates", [gates_table_block(gates)], intro)


def findings_section(findings: pd.DataFrame) -> Section:
    intro = "Checks on the answers before anything was fitted, and on the scores before they were written."
    return Section("Data findings", [gates_table_block(findings, "check")], intro)


def anchors_section(anchors: pd.DataFrame) -> Section:
    if anchors.empty:
        return Section("Anchors", [])
    anchors = newest_first(anchors)
    reach = anchor_reach(anchors)
    charts = [anchor_chart(group_name(*group), rows, reach) for group, rows in by_group(anchors).items()]
    headers = {
        "status": "Status",
        "wave": "Wave",
        "grade": "Grade",
        "item_id": "Item",
        "against": "Compared with",
        "shift": "Shift",
        "gap": "Gap between curves",
        "p_value": "p",
    }

    def listed(rows: pd.DataFrame) -> Markup:
        tones = rows["status"].map({"dropped": "block", "kept": "pass"}).fillna("")
        return table(without_blank(rows), headers, {"gap": 3, "p_value": 4}, tones)

    dropped = anchors[anchors["status"] == "dropped"]
    intro = (
        "How far each anchor moved against the bank or another grade, once the tests were linked; above "
        "zero is easier. A dropped anchor ties nothing, and still counts in the score with fresh "
        "parameters."
    )
    blocks = [plots(charts[:6]), details(f"{counted(len(charts[6:]), 'more group')}", plots(charts[6:]))]
    blocks += [listed(dropped) or paragraph("No anchor was dropped.")]
    return Section(
        "Anchors", [*blocks, details(f"All {counted(len(anchors), 'comparison')}", listed(anchors))], intro
    )


def worst_first(diagnostics: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The order of the rows, and how much of its default allowance each one's worst diagnostic uses."""
    limits = ConvergenceLimits()
    values = diagnostics[["r_hat", "ess_bulk", "ess_tail"]].to_numpy(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        used = np.maximum(
            (values[:, 0] - 1) / (limits.max_r_hat - 1), limits.min_ess / values[:, 1:].min(axis=1)
        )
    used[~np.isfinite(values).all(axis=1)] = np.inf
    return np.argsort(-used, kind="stable"), used


def convergence_section(diagnostics: pd.DataFrame | None, attempts: pd.DataFrame | None = None) -> Section:
    if diagnostics is None or diagnostics.empty:
        return Section("Convergence", [])
    if "parameter" not in diagnostics:
        diagnostics = diagnostics.reset_index(names="parameter")
    order, used = worst_first(diagnostics)
    worst = order[:_WORST_PARAMETERS]
    rows = diagnostics.iloc[worst]
    digits = {"r_hat": 4, "ess_bulk": 0, "ess_tail": 0}
    rows = rows.assign(
        **{name: [number(x, n) or "missing" for x in rows[name]] for name, n in digits.items()}
    )
    headers = {
        "fit": "Fit",
        "parameter": "Parameter",
        "r_hat": "R-hat",
        "ess_bulk": "Bulk ESS",
        "ess_tail": "Tail ESS",
    }
    blocks = [table(without_blank(rows), headers, tones=np.where(used[worst] > 1, "block", ""), right=digits)]
    if attempts is not None and not attempts.empty:
        listed = _attempts_table(attempts)
        blocks += (
            [heading("Sampling"), listed]
            if len(attempts) <= 4
            else [details("Every attempt at sampling", listed)]
        )
    intro = (
        f"The {len(worst)} worst of {counted(len(diagnostics), 'parameter')}, worst first. R-hat is near 1 "
        "when the chains agree; ESS is the number of independent draws that they are worth."
    )
    return Section("Convergence", blocks, intro)


def _attempts_table(attempts: pd.DataFrame) -> Markup:
    headers = {name: name.replace("_", " ").capitalize() for name in attempts}
    headers |= {"r_hat": "Worst R-hat", "ess": "Least ESS"}
    return table(without_blank(attempts), headers, {"r_hat": 4, "ess": 0})
