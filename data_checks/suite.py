"""Runs Great Expectations on rows of students, and keeps its results without any student's values."""

import math
import os
import threading
from numbers import Real
from typing import Any, NamedTuple

import pandas as pd

from irt.errors import InputError
from irt.gates import Gate

# Great Expectations keeps its context in a global, and threads that share it get each other's verdicts.
_ONE_AT_A_TIME = threading.Lock()
_FORMAT = {"result_format": "COMPLETE", "partial_unexpected_count": 0, "return_unexpected_index_query": False}


class Checked(NamedTuple):
    gates: list[Gate]
    expectations: list[dict[str, Any]]
    """The result of each expectation, ready for JSON."""


class Validation(NamedTuple):
    success: bool
    unexpected: pd.DataFrame
    """The rows that broke an expectation about single rows, or that lack a value which it needs."""
    observed: float
    """What an expectation about all rows together found, such as their number; otherwise NaN."""


def columns_of(arguments: dict[str, Any]) -> list[str]:
    single = [arguments[key] for key in ("column", "column_A", "column_B") if key in arguments]
    return list(dict.fromkeys([*single, *arguments.get("column_list", ())]))


class Suite:
    def __init__(self, name: str) -> None:
        os.environ["GX_ANALYTICS_ENABLED"] = "false"
        import great_expectations as gx
        from great_expectations.data_context.types import base

        config = base.DataContextConfig(
            store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            analytics_enabled=False,
            progress_bars=base.ProgressBarsConfig(globally=False),
        )
        with _ONE_AT_A_TIME:
            source = gx.get_context(project_config=config, mode="ephemeral").data_sources.add_pandas(name)
            self._batches = source.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)
        self.name = name
        self.results: list[dict[str, Any]] = []

    def expect(
        self, gate: str, rows: pd.DataFrame, kind: str, grade: str = "", **arguments: Any
    ) -> Validation:
        """Validates the rows against `expect_<kind>` with these arguments, and notes the result."""
        from great_expectations.expectations.registry import get_expectation_impl

        expectation = get_expectation_impl(f"expect_{kind}")(**arguments)
        # Great Expectations hashes the whole frame, so it gets only the columns that it needs.
        frame = rows[columns_of(arguments)].reset_index(drop=True)
        # It also passes over missing values, and a gate must not.
        broken = frame.isna().any(axis=1)
        if kind.endswith("unique"):
            # Numbering a million ids first saves a second.
            frame = pd.DataFrame({name: column.factorize()[0] for name, column in frame.items()})
        with _ONE_AT_A_TIME:
            found = self._batches.get_batch({"dataframe": frame}).validate(expectation, result_format=_FORMAT)
        if not found.result:
            # Its own message is left out, because it may quote a student's values.
            raise InputError(f"Great Expectations could not evaluate {gate} on the {self.name}' rows.")
        broken.iloc[found.result.get("unexpected_index_list") or []] = True
        count, observed = int(broken.sum()), found.result.get("observed_value")
        observed = float(observed) if isinstance(observed, Real) else math.nan
        success = bool(found.success) and count <= (1 - arguments.get("mostly", 1)) * len(rows) + 1e-9
        if "student_id" in frame:
            arguments.pop("value_set", None)
        self.results.append(
            {"suite": self.name, "gate": gate, "grade": grade, "type": f"expect_{kind}", "kwargs": arguments}
            | {"success": success, "element_count": len(rows), "unexpected_count": count}
            | {"observed_value": observed if math.isfinite(observed) else None}
        )
        return Validation(success, rows[broken.to_numpy()], observed)
