"""`irt.fit`: one calibration of a table of responses, with labelled results. It publishes nothing."""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from irt import checking, files, report, scoring, side_tables
from irt.checking.keys import key_gates
from irt.errors import Blocked, InputError
from irt.files.table import Source
from irt.files.text import keyword, listing
from irt.folders import Results
from irt.gates import Gate, blocking, gates_table
from irt.inference.options import Options
from irt.inference.result import Fit
from irt.models.item import Item
from irt.responses import Responses
from irt.scoring.abilities import Estimator, abilities, require_estimator
from irt.tables import intervals_table, items_table, require_D

if TYPE_CHECKING:
    from arviz import InferenceData

log = logging.getLogger("vertiscale")

_ALWAYS = ("items", "groups", "scores", "item_fit", "person_fit")
_ON_REQUEST = ("plausible_values", "predictive", "comparison")
# Fewer students with one value of an attribute show nothing about DIF.
_FEWEST_FOR_DIF = 30
RESULTS = Results(
    "fit.json",
    ("items.csv", "groups.csv", "scores.csv", "intervals.csv", "gates.csv", "posterior.nc", "report.html"),
    tuple(f"{name}.csv" for name in ("item_fit", "person_fit", "dif", *_ON_REQUEST)),
)


def fit(
    data: Source,
    *,
    group: str | None = None,
    reference: str | None = None,
    items: Source | None = None,
    fixed: Source | Mapping[str, Item] | None = None,
    D: float = 1,
    estimator: Estimator = "wle",
    **settings: Any,
) -> Analysis:
    """Calibrates a wide or long frame or file. `D` applies to `fixed` tables and to the tables returned.

    `settings` are those of `Options`, such as `method`, `priors` and `seed`, and those of `Reading`, such as
    `model`, `columns` and `ignore`. A blocked analysis has gates and a posterior, and gives no estimates.
    """
    from irt.inference.calibration import calibrate

    require_estimator(estimator)
    require_D(D)
    options = Options.checked({name: settings.pop(name) for name in Options.model_fields if name in settings})
    rules = files.Reading.checked(settings)
    if fixed is not None and not isinstance(fixed, Mapping):
        fixed = files.read_item_parameters(fixed, D, settings.get("polytomous"))
    dataset = files.read_dataset(data, group=group, items=items, fixed=fixed, rules=rules)
    attributes = _attributes(dataset, rules)
    _require_items_of_priors(dataset, options)
    findings = tuple(key_gates(dataset.marked, otherwise="warn"))
    for finding in findings:
        if finding.verdict != "pass":
            log.warning("Warning (%s): %s", finding.name, finding.detail)
    blanks = sum(test.categories.size - sum(test.answered.values()) for test in dataset.groups.values())
    if blanks and rules.blank is None:
        log.info("%d blanks count as not presented, not as wrong. The option `blank` changes that.", blanks)
    label = None if reference is None else str(reference)
    if label and fixed and fixed.keys() & set(dataset.responses.item_ids):
        log.warning("The fixed items set the scale, so group %s is not held at N(0, 1).", label)
    log.info("Calibrating %d items on %d students", len(dataset.responses.items), len(dataset.students))
    try:
        calibration = calibrate(dataset.groups, fixed=fixed, reference=label, options=options)
    except Blocked as refusal:
        calibration, findings = None, (*findings, *refusal.gates)
    return Analysis(
        dataset, calibration, findings, label or next(iter(dataset.groups)), estimator, D, attributes
    )


def _require_items_of_priors(dataset: files.Dataset, options: Options) -> None:
    """Earlier results may hold other items too, so only a total miss is an error."""
    stated = options.priors.difficulties
    if unknown := sorted(stated.keys() - set(dataset.responses.item_ids)):
        message = f"There are priors for items that the answers lack: {listing(unknown)}."
        if len(unknown) == len(stated):
            raise InputError(message)
        log.warning(message)


def _attributes(dataset: files.Dataset, rules: files.Reading) -> tuple[str, ...]:
    found = {keyword(column): column for column in dataset.attributes}
    if lacking := [name for name in rules.attributes if keyword(name) not in found]:
        raise InputError(f"There is no column {listing(lacking)}, which is named as an attribute.")
    return tuple(found[keyword(name)] for name in rules.attributes)


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    dataset: files.Dataset
    calibration: Fit | None
    """Passed or not; None for a disconnected design."""
    findings: tuple[Gate, ...]
    reference: str
    estimator: Estimator
    D: float
    attributes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"Analysis({len(self.dataset.students)} students: {self.refusal or 'no gate blocks'})"

    @property
    def _gates(self) -> tuple[Gate, ...]:
        return (*self.findings, *(self.calibration.gates if self.calibration else ()))

    @property
    def refusal(self) -> str:
        """Why it is blocked; empty if it is not."""
        return " ".join(gate.sentence for gate in blocking(self._gates))

    @property
    def fit(self) -> Fit:
        if self.refusal or self.calibration is None:
            raise Blocked(self.refusal, self._gates)
        return self.calibration

    @property
    def responses(self) -> dict[str, Responses]:
        """By group, as they were calibrated. The checks take these together with `fit`."""
        return self.dataset.groups

    @cached_property
    def students(self) -> pd.DataFrame:
        """student_id, group and position in `responses`: the key to the checks' tables of students."""
        own = self.dataset.students.query("calibrated")
        return own[["student_id", "group"]].assign(position=own.groupby("group").cumcount())

    @cached_property
    def checks(self) -> checking.FitChecks:
        return checking.check_fit(self.responses, self.fit)

    @property
    def gates(self) -> pd.DataFrame:
        return gates_table((*self._gates, *(() if self.refusal else self.fit_gates)))

    @property
    def fit_gates(self) -> tuple[Gate, ...]:
        """Of misfit and DIF, which only warn."""
        return (*self.checks.gates, *side_tables.dif_gates(self.dif))

    @property
    def _ids(self) -> dict[str, pd.Series]:
        return dict(iter(self.students.groupby("group")["student_id"]))

    @property
    def item_fit(self) -> pd.DataFrame:
        return self.checks.items.rename(columns={"group": "grade"})

    @cached_property
    def person_fit(self) -> pd.DataFrame:
        table = side_tables.with_ids(checking.person_fit(self.responses, self.fit), self._ids)
        return table.rename(columns={"group": "grade"})

    @cached_property
    def dif(self) -> pd.DataFrame:
        """Within each group, by the `attributes`."""
        values = self.dataset.attributes[list(self.attributes)]
        by_group = {label: values.loc[ids.index] for label, ids in self._ids.items()}
        table = side_tables.dif_table(self.responses, by_group, _FEWEST_FOR_DIF)
        for name in sorted(set(self.attributes) - set(table["attribute"])):
            log.warning("No DIF by %s: no group has two values with %d students each.", name, _FEWEST_FOR_DIF)
        return table

    def plausible_values(self, draws: int = 5) -> pd.DataFrame:
        table = side_tables.plausible_table(self.responses, self._ids, self.fit, draws)
        return table.assign(scaled=self._scale.mean + self._scale.points * table["theta"])

    def predictive(self, draws: int = 200) -> pd.DataFrame:
        """Bayesian p-values of the groups, items, pairs and students."""
        return side_tables.predictive_table(self.responses, self._ids, self.fit, draws)

    @property
    def posterior(self) -> InferenceData:
        return (self.calibration or self.fit).to_inference_data()

    @cached_property
    def items(self) -> pd.DataFrame:
        table = items_table(self.fit.items.values(), self.D)
        table.insert(1, "version", 1)
        return table.assign(fixed=table["item_id"].isin(self.fit.fixed), gated=self.fit.promotable)

    def intervals(self, probability: float = 0.95) -> pd.DataFrame:
        """The highest-density interval of each free item parameter."""
        return intervals_table(self.fit, probability, self.D)

    @cached_property
    def _scale(self) -> scoring.PinnedScale:
        return scoring.Scale().pinned(1 if self.fit.fixed else self.fit.groups[self.reference].sd)

    @cached_property
    def groups(self) -> pd.DataFrame:
        """`link_se` is empty: it needs the groups' separate calibrations, which a programme has."""
        waves = self.dataset.students.groupby("group")["wave"].agg(lambda own: " ".join(own.unique()))
        table = pd.DataFrame(
            [(waves[label], label, *population, math.nan) for label, population in self.fit.groups.items()],
            columns=["wave", "grade", "n", "mean", "sd", "mean_se", "sd_se", "link_se"],
        )
        return table.join(scoring.scaled_groups(table.loc[:, "mean":], self._scale))

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self.abilities(self.estimator)

    def abilities(
        self, estimator: Estimator, prior: Literal["reference", "group"] = "reference"
    ) -> pd.DataFrame:
        """One row for each student. With the prior of their own group, equal answers get unequal scores."""
        students, scored = self.dataset.students, self.dataset.scoring
        result = np.array(abilities(scored, self.fit.items, estimator, 0, self._scale.unit))
        for label, own in self.fit.groups.items() if prior == "group" else ():
            rows = (students["group"] == label).to_numpy()
            result[:, rows] = abilities(scored.of_students(rows), self.fit.items, estimator, own.mean, own.sd)
        table = students[["student_id", "wave"]].assign(
            grade=students["group"], theta=result[0], theta_se=result[1]
        )
        unscored = (students["status"] == "scored") & table["theta"].isna()
        status = students["status"].astype(str).mask(unscored, "no finite estimate")
        return scoring.scaled_scores(table, self._scale).assign(status=status)

    def write(self, folder: str | Path, title: str = "Calibration", **more: pd.DataFrame) -> Path:
        """Returns the report's path. A blocked analysis writes only its gates, posterior and report.

        `more` are tables named `plausible_values`, `predictive` or `comparison`.
        """
        if unknown := more.keys() - set(_ON_REQUEST):
            raise InputError(f"A fit's folder has no table {listing(sorted(unknown))}.")
        folder, tables = Path(folder), {"gates": self.gates}
        if not self.refusal:
            tables |= {name: getattr(self, name) for name in _ALWAYS} | more
            if self.attributes:
                tables["dif"] = self.dif
            if self.fit.draws is not None:
                tables["intervals"] = self.intervals()
        summary = self._summary() | {"tables": [f"{name}.csv" for name in tables]}
        with RESULTS.writing(folder, json.dumps(summary, indent=2)):
            for name, table in tables.items():
                files.write_csv(table, folder / f"{name}.csv")
            if self.calibration and self.calibration.draws is not None:
                # Compressing draws takes longer than making them, and saves little.
                self.posterior.to_netcdf(str(folder / "posterior.nc"), compress=False)
            report.write_report(self._report(title), folder / "report.html")
        return folder / "report.html"

    def _summary(self) -> dict[str, object]:
        names = ("method", "log_likelihood", "seed", "fingerprint") if self.calibration else ()
        return {
            "blocked": self.refusal or None,
            "gated": not self.refusal and self.fit.promotable,
            **{name: getattr(self.calibration, name) for name in names},
            "estimator": self.estimator,
            "D": self.D,
            "vertiscale": version("vertiscale"),
        }

    def _report(self, title: str) -> report.Report:
        parts: dict[str, Any] = {"title": title, "message": self.refusal, "gates": self.gates}
        if self.calibration is None:
            return report.Report(status="blocked", **parts)
        if not self.refusal:
            parts |= {"checks": self.checks, "scores": self.scores.drop(columns="wave")}
        return report.Report.of_fit(self.calibration, findings=gates_table(self.findings), **parts)
