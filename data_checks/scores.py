"""The last suite, on the scores that are about to be published."""

import numpy as np
import pandas as pd

from data_checks.suite import Check, run_suite
from irt.gates import Gate
from irt.marking.group import SCORED

_FIGURES = ["theta", "theta_se", "scaled_score", "scaled_se"]
_OURS = "This is a fault in Vertiscale, not in the data."
_CHECKS = [
    Check("scores_accounted", 0, "block", "the number of rows is off by {value}", _OURS),
    Check("scores_unique", 0, "block", "{value} rows lack an id or repeat a student", _OURS),
    Check(
        "scores_finite", 0, "block", "{value} scored students lack a finite score or a positive error", _OURS
    ),
    Check("scores_explained", 0, "block", "{value} unscored students have a score or lack a reason", _OURS),
    Check("scores_in_range", 0, "block", "{value} scaled scores lie outside the scale's limits", _OURS),
    Check("scores_in_order", 0, "block", "{value} scaled scores fall where theta rises", _OURS),
]


def check_scores(
    scores: pd.DataFrame, expected_rows: int, lowest: float | None = None, highest: float | None = None
) -> list[Gate]:
    """`scores` has the columns of scores.csv, and `lowest` and `highest` are the scale's limits."""
    figures = scores[_FIGURES].astype(float)
    status, ids = scores["status"].astype("str").fillna(""), scores["student_id"].astype("str").fillna("")
    scored = status == SCORED
    sound = np.isfinite(figures).all(axis=1) & (figures["theta_se"] > 0) & (figures["scaled_se"] >= 0)
    inside = figures["scaled_score"].between(
        -np.inf if lowest is None else lowest, np.inf if highest is None else highest
    )
    ranked = figures[scored & sound].sort_values(["theta", "scaled_score"])["scaled_score"]
    counts = {
        "scores_accounted": abs(len(scores) - expected_rows),
        "scores_unique": (scores.duplicated(["student_id", "wave", "grade"]) | (ids == "")).sum(),
        "scores_finite": (scored & ~sound).sum(),
        "scores_explained": (~scored & (figures.notna().any(axis=1) | (status == ""))).sum(),
        "scores_in_range": (scored & sound & ~inside).sum(),
        "scores_in_order": (ranked.diff() < 0).sum(),
    }
    return run_suite("scores", pd.DataFrame([{"about": "the scores", **counts}]), _CHECKS)
