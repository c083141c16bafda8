"""`irt.fit`: one calibration of a table of responses, with labelled results. It publishes nothing."""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from irt import checking, files, report, scoring
from irt.checking.classical import item_statistics
from irt.checking.keys import key_gates
from irt.errors import Blocked, InputError
from irt.files.table import Source
from irt.files.text import keyword, listing
from irt.folders import Results
from irt.gates import Gate, blocking, gates_table
from irt.inference.choice import choose_models
from irt.inference.options import Options
from irt.inference.result import Fit
from irt.models import AUTO
from irt.models.item import Item
from irt.responses import Responses
from irt.results.of_fit import Fitted
from irt.results.of_release import with_scaled
from irt.results.tables import TABLES, fit_table
from irt.scoring.abilities import Estimator, require_estimator
from irt.scoring.students import score_students
from irt.tables import intervals_table, items_table, require_D

if TYPE_CHECKING:
    from arviz import InferenceData

log = logging.getLogger("vertiscale")

_ALWAYS = ("items", "groups", "scores", "item_fit", "person_fit")
_ON_REQUEST = ("plausible_values", "predictive", "comparison")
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
    """Calibrates one table of responses, and scores its students.

    Args:
        data: A frame or a file, wide or long.
        group: The column that makes the groups. By default `wave` and `grade` do.
        reference: The label of the group that is held at N(0, 1). By default it is the first.
        items: An item table, with keys, scores or models.
        fixed: Item parameters to hold fixed, which then set the scale.
        D: The scaling constant of a `fixed` table and of the tables returned.
        estimator: How abilities are estimated.
        settings: Those of `Options`, such as `method` and `seed`, and those of `Reading`, such as `model`.

    Returns:
        The results. If a gate blocks they hold the gates and the posterior, and give no estimates.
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
    if any("weight" in group.personal for group in dataset.marked):
        log.warning("A fit uses no weights. A programme's groups and results do.")
    label = None if reference is None else str(reference)
    if label and fixed and fixed.keys() & set(dataset.responses.item_ids):
        log.warning("The fixed items set the scale, so group %s is not held at N(0, 1).", label)
    tests = dataset.groups
    if rules.model == AUTO:
        stated = {key for own in dataset.marked for key in own.stated_models}
        tests, options, choice = choose_models(tests, fixed, stated=stated, options=options)
        findings += choice
        for gate in choice:
            log.info("%s", gate.detail)
    log.info("Calibrating %d items on %d students", len(dataset.responses.items), len(dataset.students))
    try:
        calibration = calibrate(tests, fixed=fixed, reference=label, options=options)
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
    def _fitted(self) -> Fitted:
        ids = dict(iter(self.students.groupby("group")["student_id"]))
        values = self.dataset.attributes[list(self.attributes)]
        attributes = {label: values.loc[own.index] for label, own in ids.items()}
        return Fitted(
            fit=self.fit, responses=self.responses, answers=self.responses, ids=ids, attributes=attributes
        )

    @property
    def checks(self) -> checking.FitChecks:
        return self._fitted.checks

    @property
    def gates(self) -> pd.DataFrame:
        return gates_table((*self._gates, *(() if self.refusal else self.fit_gates)))

    @property
    def fit_gates(self) -> tuple[Gate, ...]:
        """The warnings of misfit and DIF."""
        return self._fitted.gates

    @property
    def item_fit(self) -> pd.DataFrame:
        return fit_table("item_fit", self._fitted)

    @cached_property
    def person_fit(self) -> pd.DataFrame:
        return fit_table("person_fit", self._fitted)

    @cached_property
    def dif(self) -> pd.DataFrame:
        """DIF within each group, by the `attributes`."""
        table, fewest = fit_table("dif", self._fitted), self._fitted.fewest_for_dif
        for name in sorted(set(self.attributes) - set(table["attribute"])):
            log.warning(
                "No DIF by %s: it needs two values of %d students, and no school or class.", name, fewest
            )
        return table

    def plausible_values(self, draws: int = 5) -> pd.DataFrame:
        """Draws each calibrated student's ability this many times."""
        return with_scaled(
            fit_table("plausible_values", replace(self._fitted, plausible_values=draws)), self._scale
        )

    def predictive(self, draws: int = 200) -> pd.DataFrame:
        """Bayesian p-values of the groups, items, pairs and students, from this many replicates."""
        return fit_table("predictive", replace(self._fitted, predictive_draws=draws))

    @property
    def posterior(self) -> InferenceData:
        return (self.calibration or self.fit).to_inference_data()

    def inference_data(self, students: Sequence[str] = (), predictive_draws: int = 0) -> InferenceData:
        """The `posterior`, with more for ArviZ to draw.

        Args:
            students: The ids of students whose ability joins the posterior as `theta`.
            predictive_draws: How many replicates of everyone's `raw_score` to make for `plot_ppc`.
        """
        from irt.checking.for_arviz import inference_data

        return inference_data(self.responses, self.fit, self.students, students, predictive_draws)

    @cached_property
    def items(self) -> pd.DataFrame:
        table = items_table(self.fit.items.values(), self.D)
        table = table.assign(
            version=1, fixed=table["item_id"].isin(self.fit.fixed), gated=self.fit.promotable
        )
        return TABLES["items"].shaped(table, fill=False)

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
        table = table.join(scoring.scaled_groups(table.loc[:, "mean":], self._scale))
        return TABLES["groups"].shaped(table, fill=False)

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self.abilities(self.estimator)

    def abilities(
        self, estimator: Estimator, prior: Literal["reference", "group"] = "reference"
    ) -> pd.DataFrame:
        """One row for each student. With the prior of their own group, equal answers get unequal scores."""
        students = self.dataset.students[["student_id", "wave", "status"]].assign(
            grade=self.dataset.students["group"]
        )
        table = score_students(students, self.dataset.scoring, self.fit.items, estimator, self._scale)
        for label, own in self.fit.groups.items() if prior == "group" else ():
            rows = (students["grade"] == label).to_numpy()
            marks = self.dataset.scoring.of_students(rows)
            table[rows] = score_students(
                students[rows], marks, self.fit.items, estimator, self._scale, (own.mean, own.sd)
            )
        return TABLES["scores"].shaped(table, fill=False)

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
                self.calibration.to_netcdf(folder / "posterior.nc")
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
            labels = self.dataset.students.groupby(["wave", "grade"])["group"].first()
            tests = {labels[own.wave, own.grade]: item_statistics(own) for own in self.dataset.marked}
            parts["item_statistics"] = pd.concat(tests, names=["grade"]).reset_index("grade")
        return report.Report.of_fit(self.calibration, findings=gates_table(self.findings), **parts)
