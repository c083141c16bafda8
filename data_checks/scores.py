"""The suite on the scores that are about to be published."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from data_checks.expectations import SCORE_COLUMNS, Expectation, own_gates
from data_checks.gates import condensed
from data_checks.students import student_rows
from data_checks.suite import Checked, Suite
from irt.gates import at_most
from irt.marking.group import SCORED, Group

_FIGURES = ["theta", "theta_se", "scaled_score", "scaled_se"]
_OURS = "This is a fault in Vertiscale, not in the data"
_HUGE, _TINY = sys.float_info.max, sys.float_info.min


def check_scores(
    scores: pd.DataFrame,
    expected_rows: int,
    lowest: float | None = None,
    highest: float | None = None,
    *,
    groups: Iterable[Group] = (),
    expectations: Mapping[str, Expectation] | None = None,
) -> Checked:
    """Checks one wave's scores.

    Args:
        scores: The columns of scores.csv.
        expected_rows: The number of sittings that were delivered and not set aside.
        lowest: The least scaled score, if the scale has one.
        highest: The greatest.
        groups: The marked groups, from which the programme's expectations get the students' attributes.
        expectations: The programme's own, by name.
    """
    suite = Suite("scores")
    count = suite.expect("scores_accounted", scores, "table_row_count_to_equal", value=expected_rows).observed
    gates = [
        at_most("scores_accounted", abs(count - expected_rows), 0, f"There are {count:.0f} rows. {_OURS}")
    ]

    def expect(name: str, rows: pd.DataFrame, kind: str, fault: str, **arguments: Any) -> None:
        count = len(suite.expect(name, rows, kind, **arguments).unexpected)
        gate = at_most(name, count, 0, f"{count} rows {fault}. {_OURS}")
        gates.append(gate.about(part=arguments.get("column", "")))

    def between(name: str, fault: str, column: str, low: float | None, high: float | None) -> None:
        expect(
            name,
            of_scored,
            "column_values_to_be_between",
            fault,
            column=column,
            min_value=low,
            max_value=high,
        )

    labels = scores[["student_id", "grade", "status"]].astype("str").replace("", None)
    figures, is_scored = scores[_FIGURES].astype(float), labels["status"] == SCORED
    of_scored = figures[is_scored]
    unique, key = "compound_columns_to_be_unique", ["student_id", "grade"]
    expect("scores_unique", labels, unique, "lack an id or repeat a student", column_list=key)
    expect("scores_explained", labels, "column_values_to_not_be_null", "lack a status", column="status")
    flags = pd.DataFrame({"scored": is_scored, "has_score": figures.notna().any(axis=1)})
    fault, pair = (
        "have a score that their status denies, or none",
        {"column_A": "scored", "column_B": "has_score"},
    )
    expect("scores_explained", flags, "column_pair_values_to_be_equal", fault, **pair)
    for column, least in zip(_FIGURES, (-_HUGE, _TINY, -_HUGE, 0), strict=True):
        between("scores_finite", f"have an impossible {column}", column, least, _HUGE)
    if lowest is not None or highest is not None:
        between("scores_in_range", "lie outside the scale's limits", "scaled_score", lowest, highest)
    ranked = figures[["theta", "scaled_score"]].dropna()
    ranked = ranked.take(np.lexsort((ranked["scaled_score"], ranked["theta"])))
    fault = "have a lower scaled score than a row with a lower theta"
    expect("scores_in_order", ranked, "column_values_to_be_increasing", fault, column="scaled_score")

    if expectations and any(own.rows == "scores" for own in expectations.values()):
        published = scores[is_scored].reindex(columns=key + SCORE_COLUMNS)
        rows = student_rows(groups).drop(columns=SCORE_COLUMNS, errors="ignore").merge(published, on=key)
        gates += own_gates(suite, rows, expectations)
    return Checked(condensed(gates), suite.results)
