"""A programme's own expectations, which are set under `expectations:`.

The types and their arguments are listed here, so that a mistake shows without importing Great Expectations.
Its row conditions are not offered, because pandas would evaluate their text as code.
"""

from collections.abc import Iterator, Mapping
from re import Pattern
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from data_checks.gates import counted, first_places, placed
from data_checks.suite import Suite, columns_of
from irt.errors import InputError
from irt.files.text import listing
from irt.gates import Gate, at_least, at_most
from irt.settings import Settings

# The arguments that each type needs, and those that it may have. One of two bounds is enough.
_TYPES = {
    "column_values_to_not_be_null": ("column", "mostly"),
    "column_values_to_be_unique": ("column", "mostly"),
    "compound_columns_to_be_unique": ("column_list", "mostly"),
    "column_values_to_be_in_set": ("column value_set", "mostly"),
    "column_values_to_not_be_in_set": ("column value_set", "mostly"),
    "column_values_to_match_regex": ("column regex", "mostly"),
    "column_values_to_be_between": ("column", "min_value max_value mostly"),
    "column_pair_values_to_be_equal": ("column_A column_B", "mostly"),
    "column_pair_values_a_to_be_greater_than_b": ("column_A column_B", "or_equal mostly"),
    "column_distinct_values_to_contain_set": ("column value_set", ""),
    "column_mean_to_be_between": ("column", "min_value max_value"),
    "column_stdev_to_be_between": ("column", "min_value max_value"),
    "table_row_count_to_be_between": ("", "min_value max_value"),
}
SCORE_COLUMNS = ["theta", "theta_se", "scaled_score", "scaled_se", "level"]


class Expectation(Settings):
    type: str
    """Great Expectations' name for it. The settings after `otherwise` are its arguments."""
    rows: Literal["students", "scores"] = "students"
    where: dict[str, str] = Field(default_factory=dict)
    blanks: Literal["fail", "skip"] = "fail"
    otherwise: Literal["block", "warn"] = "block"
    column: str | None = None
    column_A: str | None = None
    column_B: str | None = None
    column_list: list[str] | None = Field(default=None, min_length=2)
    value_set: list[str] | None = Field(default=None, min_length=1)
    regex: Pattern[str] | None = None
    min_value: float | None = None
    max_value: float | None = None
    or_equal: bool | None = None
    mostly: float | None = Field(default=None, gt=0, le=1)

    @property
    def kind(self) -> str:
        return self.type.removeprefix("expect_")

    @property
    def arguments(self) -> dict[str, Any]:
        ours = {"type", "rows", "where", "blanks", "otherwise"}
        return self.model_dump(mode="json", exclude=ours, exclude_none=True)

    @model_validator(mode="after")
    def _has_the_arguments_of_its_type(self) -> Self:
        if self.kind not in _TYPES:
            raise ValueError(f"`type` must be one of {', '.join(f'expect_{kind}' for kind in _TYPES)}")
        needed, optional = (names.split() for names in _TYPES[self.kind])
        if not set(needed) <= self.arguments.keys() <= {*needed, *optional}:
            takes = ", ".join([*needed, *(f"optionally {name}" for name in optional)])
            raise ValueError(f"{self.type} takes {takes}")
        bounds = [bound for bound in (self.min_value, self.max_value) if bound is not None]
        if "min_value" in optional and (not bounds or bounds != sorted(bounds)):
            raise ValueError("give a min_value, a max_value, or both with the smaller as min_value")
        return self


def require_columns(expectations: Mapping[str, Expectation], of_students: list[str]) -> None:
    for name, own in expectations.items():
        known = of_students + SCORE_COLUMNS * (own.rows == "scores")
        if unknown := [column for column in [*columns_of(own.arguments), *own.where] if column not in known]:
            raise InputError(
                f"`expectations.{name}` names the column {listing(unknown)}, but the {own.rows}' rows have "
                f"only {', '.join(known)}. Correct the name, or list the column under `attributes:`."
            )


def own_gates(suite: Suite, rows: pd.DataFrame, expectations: Mapping[str, Expectation]) -> Iterator[Gate]:
    """Applies those of the expectations that are about this suite's rows."""
    for name, own in expectations.items():
        if own.rows == suite.name:
            for gate in _gates(suite, f"expect_{name}", own, rows):
                yield from placed([gate], gate.scope)


def _gates(suite: Suite, name: str, own: Expectation, rows: pd.DataFrame) -> Iterator[Gate]:
    for column, value in own.where.items():
        rows = rows[rows[column].astype("str") == value]
    columns = columns_of(own.arguments)
    subject, values = listing(columns) or "the rows", rows[columns].astype("str").replace("", None)
    values = values.dropna() if own.blanks == "skip" else values
    if columns and values.empty:
        # An expectation that applies to nobody is more likely mistyped than met.
        yield at_most(name, 1, 0, f"no row has a value of {subject} to judge", own.otherwise)
        return
    if "between" in own.kind or "greater" in own.kind:
        values = values.apply(pd.to_numeric, errors="coerce").replace([np.inf, -np.inf], np.nan)
    success, unexpected, observed = suite.expect(name, values, own.kind, **own.arguments)
    if success:
        yield at_most(name, 0, 0)
    elif len(unexpected):
        for (grade, file), part in rows.loc[unexpected.index].groupby(["grade", "file"], observed=True):
            count = counted(len(part), "row is", "rows are")
            detail = f"{count} blank or unexpected in {subject}, first {first_places(part)}"
            yield at_most(name, len(part), 0, detail, own.otherwise).about(grade=grade, file=file)
    elif own.value_set:
        lacking = len(set(own.value_set).difference(values[own.column].unique()))
        yield at_most(name, lacking, 0, f"{subject} lacks {lacking} of the listed values", own.otherwise)
    else:
        for judge, side in ((at_least, "min_value"), (at_most, "max_value")):
            if side in own.arguments:
                detail = f"{own.type} found {observed:.6g} for {subject}"
                yield judge(name, observed, own.arguments[side], detail, own.otherwise).about(part=side)
