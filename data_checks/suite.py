"""Runs a Great Expectations suite on a frame and words its results as gates."""

import os
import string
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irt.files.text import listing
from irt.gates import Gate, Verdict

# Great Expectations keeps its context in a global, and threads that share it get each other's verdicts.
_ONE_AT_A_TIME = threading.Lock()


class Check(NamedTuple):
    """Expects the frame's column `name` to stay within a limit."""

    name: str
    limit: float
    otherwise: Verdict
    finding: str
    """Formatted with the failing row, and with its `value` and the `limit`. See `_Wording` for counts."""
    advice: str = ""
    at_least: bool = False
    among: str | None = None
    """A column that says which rows the check applies to."""


class _Wording(string.Formatter):
    """`{value:row is|rows are}` gives the count with the words that agree with it."""

    def format_field(self, value: Any, format_spec: str) -> str:
        one, plural, many = format_spec.partition("|")
        return f"{value:,} {one if value == 1 else many}" if plural else format(value, format_spec)


def run_suite(name: str, frame: pd.DataFrame, checks: Sequence[Check]) -> list[Gate]:
    """The column `about` says what each row describes.

    Each blocking row is a gate of its own, so that a waiver covers one finding. Warnings share a gate.
    """
    if frame.empty:
        return []
    frame = frame.reset_index(drop=True)
    rows = {check: frame[frame[check.among]] if check.among else frame for check in checks}
    failures = _validate(name, rows)
    return [
        gate
        for check in checks
        if len(rows[check])
        for gate in _gates(check, rows[check], failures[check.name])
    ]


def _validate(name: str, rows: Mapping[Check, pd.DataFrame]) -> dict[str, list[int]]:
    """The failing rows of each check."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    from great_expectations.data_context.types import base

    # An expectation lets NaN pass and a gate must not, so NaN is left only where a check does not apply.
    values = {
        check.name: frame[check.name].astype(float).fillna(-np.inf if check.at_least else np.inf)
        for check, frame in rows.items()
    }
    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=base.ProgressBarsConfig(globally=False),
    )
    with _ONE_AT_A_TIME:
        context = gx.get_context(project_config=config, mode="ephemeral")
        expectations = [
            gx.expectations.ExpectColumnValuesToBeBetween(
                column=check.name,
                min_value=check.limit if check.at_least else None,
                max_value=None if check.at_least else check.limit,
            )
            for check in rows
        ]
        asset = context.data_sources.add_pandas(name).add_dataframe_asset(name)
        batch = asset.add_batch_definition_whole_dataframe(name).get_batch(
            {"dataframe": pd.DataFrame(values)}
        )
        outcome = batch.validate(
            gx.ExpectationSuite(name, expectations=expectations), result_format="COMPLETE"
        )
    return dict(map(_failing_rows, outcome.results))


def _failing_rows(result: Any) -> tuple[str, list[int]]:
    rows = result.result.get("unexpected_index_list")
    if not result.success and not rows:
        raise RuntimeError(f"A data check could not be evaluated: {result.exception_info}")
    return result.expectation_config.kwargs["column"], rows or []


def _gates(check: Check, frame: pd.DataFrame, failing: list[int]) -> list[Gate]:
    values = frame[check.name].astype(float)
    worst = float(values.min(skipna=False) if check.at_least else values.max(skipna=False))
    if not failing:
        return [Gate(check.name, worst, float(check.limit), "pass")]
    word = _Wording().format
    findings = [
        f"{row['about']}: {word(check.finding, **row, value=row[check.name], limit=check.limit)}"
        for row in frame.loc[failing].to_dict("records")
    ]
    if check.otherwise == "warn":
        detail = f"{listing(findings, 12, '; ')}. {check.advice}".strip()
        return [Gate(check.name, worst, float(check.limit), "warn", detail)]
    return [
        Gate(check.name, float(value), float(check.limit), "block", f"{finding}. {check.advice}".strip())
        for value, finding in zip(values[failing], findings, strict=True)
    ]
