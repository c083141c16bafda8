"""The tables that say whether to trust a result: its gates and the convergence of its chains."""

import math

import numpy as np
import pandas as pd

from irt.inference.options import ConvergenceLimits
from irt.report.tables import newest_first, number

_TONES = {"pass": "pass", "warn": "warn", "waived": "warn"}


def with_tones(gates: pd.DataFrame) -> pd.DataFrame:
    """Adds `tone`, and puts the newest wave first. A verdict that is missing or unknown counts as a block."""
    gates = gates.reindex(columns=gates.columns.union(["gate", "value", "limit", "verdict", "detail"]))
    return newest_first(gates.assign(tone=[_TONES.get(verdict, "block") for verdict in gates["verdict"]]))


def _gate_number(value: float, other: float) -> str:
    """Uses the fewest digits that set `value` apart from `other`: an R-hat of 1.01004 must not read 1.01."""
    if not math.isfinite(value):
        return "missing" if math.isnan(value) else str(value)
    if 0 < abs(value) < 1e-3:
        return f"{value:.1e}"
    digits = 0 if abs(value) >= 100 else 3
    while digits < 15 and value != other and round(value, digits) == round(other, digits):
        digits += 1
    text = number(value, digits)
    return text.rstrip("0").rstrip(".") if digits else text


def written(gates: pd.DataFrame) -> pd.DataFrame:
    """Returns the gates with their values and limits as text."""
    values, limits = (gates[name].to_numpy(float, na_value=np.nan).tolist() for name in ("value", "limit"))
    return gates.assign(
        value=list(map(_gate_number, values, limits)), limit=list(map(_gate_number, limits, values))
    )


def overview(gates: pd.DataFrame, meanings: dict[str, str]) -> pd.DataFrame:
    """Sums up each gate of `meanings` that passed in every wave, grade and fit in one row."""
    raised = gates.loc[gates["tone"] != "pass", "gate"]
    passed = gates[gates["gate"].isin(meanings.keys() - set(raised))].dropna(subset=["value", "limit"])
    rows = []
    for name, own in passed.groupby("gate", sort=False):
        ends = {end: written(own.sort_values(end).iloc[[0, -1]])[end] for end in ("value", "limit")}
        ranges = {end: " to ".join(texts.unique()) for end, texts in ends.items()}
        rows.append({"gate": name, "measures": meanings[name], "times": len(own), **ranges})
    return pd.DataFrame(rows).assign(verdict="pass", tone="pass")


def worst_first(diagnostics: pd.DataFrame) -> pd.DataFrame:
    """Sorts the parameters by how much of its default allowance their worst diagnostic uses."""
    limits = ConvergenceLimits()
    values = diagnostics[["r_hat", "ess_bulk", "ess_tail"]].to_numpy(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        used = np.maximum(
            (values[:, 0] - 1) / (limits.max_r_hat - 1), limits.min_ess / values[:, 1:].min(axis=1)
        )
    used[~np.isfinite(values).all(axis=1)] = np.inf
    return diagnostics.assign(tone=np.where(used > 1, "block", "")).iloc[np.argsort(-used, kind="stable")]
