"""What a report is made from: the published tables, and the checks and diagnostics behind them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd

from irt.gates import blocking, gates_table
from irt.inference.result import Attempt, Fit
from irt.models.item import Item
from irt.report.settings import MIN_GROUP_SIZE
from irt.scoring.settings import PinnedScale
from irt.tables import items_table, populations_table

if TYPE_CHECKING:
    from irt.checking import FitChecks

# The wave and the grade. A fit outside a programme has the wave "".
Group = tuple[str, str]
Status = Literal["passed", "blocked", "not gated"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Report:
    """What report.html shows. Any part may be absent, and its section is then left out.

    The tables have the columns of the published files of the same names. No student id is ever written.

    Args:
        title: The heading of the page.
        status: `passed`, `blocked` or `not gated`. A gate that blocks overrules `passed`.
        date: The day to print beside the heading.
        message: Text that stands under the verdict.
        findings: The checks on the data, in the form of `gates`.
        groups: Its rows also give the order of the waves and the grades.
        tests: The item versions that each wave and grade was scored with.
        checks: The model checks of each wave, oldest first, with grades as their groups.
        diagnostics: R-hat and ESS of each parameter. `convergence_tables` makes this and `attempts`.
        scale: The reporting scale, which gives the order of the levels.
        provenance: Names and values for the foot of the page.
        min_group_size: The results of a smaller group are hidden.
    """

    title: str
    status: Status
    date: str = ""
    message: str = ""
    gates: pd.DataFrame | None = None
    findings: pd.DataFrame | None = None
    groups: pd.DataFrame | None = None
    trend: pd.DataFrame | None = None
    matched_growth: pd.DataFrame | None = None
    growth: pd.DataFrame | None = None
    scores: pd.DataFrame | None = None
    anchors: pd.DataFrame | None = None
    items: pd.DataFrame | None = None
    item_statistics: pd.DataFrame | None = None
    classification: pd.DataFrame | None = None
    dif: pd.DataFrame | None = None
    tests: Mapping[Group, Mapping[str, Item]] = field(default_factory=dict)
    checks: Mapping[str, FitChecks] = field(default_factory=dict)
    diagnostics: pd.DataFrame | None = None
    attempts: pd.DataFrame | None = None
    scale: PinnedScale | None = None
    provenance: Mapping[str, str] = field(default_factory=dict)
    min_group_size: int = MIN_GROUP_SIZE

    @classmethod
    def of_fit(
        cls, fit: Fit, *, title: str = "Calibration", checks: FitChecks | None = None, **parts: Any
    ) -> Self:
        """Returns the report of one `fit` under `title`. The estimates of a blocked fit are not shown.

        The fit's `checks` add observed curves and tables of fit. `parts` adds or replaces any other field.
        """
        diagnostics, attempts = convergence_tables({"": fit})
        status = "blocked" if blocking(fit.gates) else "passed" if fit.promotable else "not gated"
        derived: dict[str, Any] = {
            "status": status,
            "gates": gates_table([*fit.gates, *(checks.gates if checks else ())]),
            "diagnostics": diagnostics,
            "attempts": attempts,
            "provenance": {
                "Method": fit.method,
                "Log-likelihood": f"{fit.log_likelihood:.3f}",
                "Seed": str(fit.seed),
                "Fingerprint": fit.fingerprint,
            },
        }
        if status != "blocked":
            derived["groups"] = populations_table(fit.groups)
            derived["items"] = items_table(fit.items.values())
            derived["tests"] = {("", group): _items_of(group, fit, checks) for group in fit.groups}
            derived["checks"] = {"": checks} if checks else {}
        return cls(title=title, **(derived | parts))


def _items_of(group: str, fit: Fit, checks: FitChecks | None) -> Mapping[str, Item]:
    if checks is None:
        return fit.items
    return {
        item_id: fit.items[item_id] for item_id in checks.items.loc[checks.items["group"] == group, "item_id"]
    }


def convergence_tables(fits: Mapping[str, Fit]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Lists the diagnostics and the attempts at sampling of `fits`, with each one's label in column `fit`."""
    columns = ["r_hat", "ess_bulk", "ess_tail"]
    diagnostics = [
        (label, *row)
        for label, fit in fits.items()
        for row in fit.diagnostics.reindex(columns=columns).itertuples()
    ]
    attempts = [(label, *attempt) for label, fit in fits.items() for attempt in fit.attempts]
    return (
        pd.DataFrame(diagnostics, columns=["fit", "parameter", *columns]),
        pd.DataFrame(attempts, columns=["fit", *Attempt._fields]),
    )


def group_name(wave: str, grade: str) -> str:
    """Names a group for a reader. Data that name no grade have the grade `all`."""
    if grade == "all":
        return wave or "All students"
    # A bare 3 reads as a count, while a year that serves as a group's label does not.
    name = f"Grade {grade}" if grade.isdecimal() and len(grade) < 3 else grade
    return f"{name}, {wave}" if wave else name


def with_text_labels(table: pd.DataFrame) -> pd.DataFrame:
    """A table read back from CSV holds the wave 2026 as a number."""
    steps = ["from_wave", "to_wave", "from_grade", "to_grade"]
    labels = table.columns.intersection(["wave", "grade", *steps, "item_id", "student_id"])
    return table.assign(**{label: table[label].astype("str").fillna("") for label in labels})
