"""The tables that are made from one fit and the students behind it, in `irt.fit` as in a programme."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from irt import checking, scoring
from irt.checking.attributes import Dif, check_dif
from irt.files.text import keyword
from irt.gates import Gate
from irt.inference.result import Fit
from irt.responses import Responses
from irt.results.breakdowns import PLACES
from irt.results.imputation import conditioned_values, factors_of, values_table
from irt.scoring.population import Likelihoods, posteriors


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    """All the mappings are by group, and `ids` and `attributes` have a row for each student of `answers`."""

    fit: Fit
    responses: Mapping[str, Responses]
    """What the fit was fitted to."""
    answers: Mapping[str, Responses]
    """The same under the items' own ids, and with any field-test items."""
    ids: Mapping[str, pd.Series]
    attributes: Mapping[str, pd.DataFrame]
    true_ids: Mapping[str, str] = field(default_factory=dict)
    """Of the items that were fitted under another id."""
    field_test_fit: Fit | None = None
    limits: "checking.FitLimits | None" = None
    fewest_for_dif: int = 30
    """Fewer students with one value of an attribute show nothing about DIF."""
    plausible_values: int = 0
    predictive_draws: int = 0

    @cached_property
    def checks(self) -> "checking.FitChecks":
        checks = checking.check_fit(self.responses, self.fit, self.limits, item_names=self.true_ids)
        if (trial := self.field_test_fit) is None or not self.answers:
            return checks
        # Field-test items count in no score, so they get their rows of fit and raise no warning.
        item_ids, groups = trial.items.keys() - trial.fixed, {}
        for grade in trial.groups:
            tied, tried = self.responses[grade], self.answers[grade].of_items(item_ids)
            groups[grade] = Responses(
                tied.items + tried.items, np.hstack([tied.categories, tried.categories])
            )
        more = checking.check_fit(groups, trial, self.limits)
        items, curves = (
            pd.concat([own, added[added["item_id"].isin(item_ids)]], ignore_index=True)
            for own, added in ((checks.items, more.items), (checks.curves, more.curves))
        )
        return replace(checks, items=items, curves=curves)

    @cached_property
    def dif(self) -> Dif:
        return check_dif(self.answers, self.attributes, self.fewest_for_dif)

    @property
    def gates(self) -> tuple[Gate, ...]:
        """The warnings of misfit and DIF."""
        return (*self.checks.gates, *self.dif.gates)


def dif(fitted: Fitted) -> pd.DataFrame:
    return fitted.dif.table


def item_fit(fitted: Fitted) -> pd.DataFrame:
    return fitted.checks.items.rename(columns={"group": "grade"})


def person_fit(fitted: Fitted) -> pd.DataFrame:
    table = _with_ids(checking.person_fit(fitted.responses, fitted.fit), fitted.ids)
    return table.rename(columns={"group": "grade"})


def plausible_values(fitted: Fitted) -> pd.DataFrame:
    if not (draws := fitted.plausible_values):
        return pd.DataFrame()
    tables: list[pd.DataFrame] = []
    for grade, theta in scoring.plausible_values(fitted.responses, fitted.fit, draws=draws).items():
        about = fitted.attributes[grade].rename(
            columns=lambda name: keyword(name) if keyword(name) in PLACES else f"by {name}"
        )
        # Without attributes the exact posterior serves, and carries the uncertainty of the items too.
        if factors := factors_of(about, list(about.columns.difference(PLACES))):
            population, mean, variance = posteriors(
                fitted.responses[grade], fitted.fit.items, fitted.fit.groups[grade]
            )
            rng = np.random.default_rng([fitted.fit.seed, len(tables)])
            theta = conditioned_values(
                Likelihoods.behind(mean, variance, population), population, factors, draws, rng
            )
        tables.append(values_table(fitted.ids[grade], theta).assign(grade=grade))
    return pd.concat(tables, ignore_index=True)


def predictive(fitted: Fitted) -> pd.DataFrame:
    if not fitted.predictive_draws:
        return pd.DataFrame()
    checks = checking.predictive_checks(fitted.responses, fitted.fit, draws=fitted.predictive_draws)
    raw_scores = checks.groups.rename(columns={"raw_score_gap": "observed", "raw_score_p": "p"})
    pairs = checks.pairs.rename(columns={"item_1": "item_id", "item_2": "other_item_id"})
    parts = [
        raw_scores.assign(statistic="raw_score_gap"),
        checks.items,
        pairs.assign(statistic="log_odds_ratio"),
        _with_ids(checks.students, fitted.ids).assign(statistic="student"),
    ]
    table = pd.concat(parts, ignore_index=True).rename(columns={"group": "grade"})
    return table.replace({name: dict(fitted.true_ids) for name in ("item_id", "other_item_id")})


def _with_ids(table: pd.DataFrame, ids: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Puts `student_id` in place of the `position` in a check's table of students."""
    known = pd.concat({label: own.reset_index(drop=True) for label, own in ids.items()})
    named = known.rename("student_id").rename_axis(["group", "position"]).reset_index()
    return named.merge(table).drop(columns="position")
