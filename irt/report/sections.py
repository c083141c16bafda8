"""The sections that say whether to trust a result: gates, data findings and convergence."""

import math

import numpy as np
import pandas as pd
from markupsafe import Markup

from irt.inference.options import ConvergenceLimits
from irt.report.frames import newest_first, without_blank
from irt.report.page import Section, counted, details, heading, number, table

_TONES = {"pass": "pass", "warn": "warn", "waived": "warn"}
_WORST_PARAMETERS = 12
_MEANINGS = {
    "connected": "Tests that no shared item ties to the scale",
    "anchor_count": "Usable anchors that hold a grade",
    "anchors_dropped": "Share of a grade's anchors that drifted",
    "anchor_camps": "How far a rival camp of anchors would move a grade, in SDs",
    "link_agreement": "Gap between two ways of linking, beyond chance, in SDs",
    "trend": "A grade's change from one wave to the next, in SDs",
    "grade_order": "A grade's lead over the one below it, in SDs",
    "r_hat": "Disagreement between chains, for the worst parameter",
    "ess_bulk": "Effective draws for the worst parameter's centre",
    "ess_tail": "Effective draws for the worst parameter's interval",
    "chains": "Chains that were run",
    "divergences": "Transitions that diverged",
    "grid": "How far a finer grid of abilities moves the estimates, in SDs",
    "item_fit": "Largest gap between an item's answers and its curve, beyond chance",
    "local_dependence": "Largest residual correlation of two items, beyond chance",
    "person_fit": "Share of very unlikely answer patterns, if beyond chance",
    "raw_score_fit": "Gap between observed and predicted raw scores, beyond chance",
    "reliability": "Of the least reliable test",
    "dif": "Items with large differential functioning",
    "grade_changes": "Share of students now in a lower grade",
    "year_to_year_correlation": "Of the same students' abilities in two waves",
}


def tones_of(gates: pd.DataFrame) -> pd.Series:
    """Gates fail closed: a verdict that is missing or unknown shows as a block."""
    if gates.empty:
        return pd.Series([], dtype="str")
    return gates["verdict"].astype("str").map(_TONES).fillna("block")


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


def _range(values: pd.Series, others: pd.Series) -> str:
    ends = (_gate_number(values.iloc[row], others.iloc[row]) for row in (values.argmin(), values.argmax()))
    return " to ".join(dict.fromkeys(ends))


def _overview(passed: pd.DataFrame) -> Markup:
    """One row for each of the main gates, however many waves, grades and fits met it."""
    rows = [
        (
            name,
            _MEANINGS[name],
            len(own),
            _range(own["value"], own["limit"]),
            _range(own["limit"], own["value"]),
        )
        for name, own in passed.dropna(subset=["value", "limit"]).groupby("gate", sort=False)
        if name in _MEANINGS
    ]
    headers = {"gate": "Gate", "meaning": "Measures", "times": "Times", "values": "Values", "limit": "Limit"}
    frame = pd.DataFrame(rows, columns=list(headers)).assign(verdict="pass")
    if (frame["times"] == 1).all():
        del headers["times"]
    return table(frame, {"verdict": "Verdict", **headers}, tones=frame["verdict"], right=("values", "limit"))


def gates_table_block(gates: pd.DataFrame, noun: str = "gate", overview: bool = False) -> Markup:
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
    # After a block, a table of passes would only bury the cause.
    glance = (
        _overview(passed[~passed["gate"].isin(raised["gate"])])
        if overview and not (tones == "block").any()
        else Markup()
    )
    return _gates_table(raised) + glance + details(summary, _gates_table(passed))


def gates_section(gates: pd.DataFrame) -> Section:
    intro = (
        "Each gate holds a measured value against a limit. A block stops the result; a warning asks for a "
        "look."
    )
    return Section("Gates", [gates_table_block(gates, overview=True)], intro)


def findings_section(findings: pd.DataFrame) -> Section:
    intro = "Checks on the answers, made before anything was fitted."
    return Section("Data findings", [gates_table_block(findings, "check")], intro)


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
        f"The {len(worst)} worst of {counted(len(diagnostics), 'parameter')}, by how near any of the three "
        "figures comes to its limit. R-hat is near 1 when the chains agree; ESS is the number of "
        "independent draws that they are worth."
    )
    return Section("Convergence", blocks, intro)


def _attempts_table(attempts: pd.DataFrame) -> Markup:
    headers = {name: name.replace("_", " ").capitalize() for name in attempts}
    headers |= {"r_hat": "Worst R-hat", "ess": "Least ESS"}
    # An attempt that ended at 399.6 was continued, and must not read 400.
    return table(
        without_blank(attempts.assign(ess=np.floor(attempts["ess"]))), headers, {"r_hat": 4, "ess": 0}
    )
