"""Tables for analysts that move no score, the same from `fit` and from a programme.

`ids` and `attributes` hold, for each group, a row for each student of its responses.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from irt import checking, scoring
from irt.checking.dif import MOST_VALUES
from irt.files.text import canonical, listing
from irt.gates import Gate, at_most
from irt.inference.result import Fit
from irt.labels import DEFAULT_GRADE
from irt.responses import Responses

DIF_COLUMNS = [
    "grade",
    "attribute",
    "item_id",
    "reference",
    "focal",
    "n_reference",
    "n_focal",
    "delta",
    "p",
    "category",
]
PREDICTIVE_COLUMNS = [
    "grade",
    "statistic",
    "item_id",
    "other_item_id",
    "student_id",
    "observed",
    "expected",
    "low",
    "high",
    "p",
]


def dif_table(
    groups: Mapping[str, Responses], attributes: Mapping[str, pd.DataFrame], fewest: int
) -> pd.DataFrame:
    """For each attribute, among its commonest values that at least `fewest` students of the grade share."""
    tables = []
    for grade, responses in groups.items():
        for name, typed in attributes[grade].items():
            values = _one_spelling(typed)
            counts = values[values != ""].value_counts().sort_index().nlargest(MOST_VALUES)
            if len(common := counts.index[counts >= fewest]) > 1:
                table = checking.mantel_haenszel(responses, values.where(values.isin(common), ""))
                tables.append(table.assign(grade=grade, attribute=name)[DIF_COLUMNS])
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=DIF_COLUMNS)


def _one_spelling(values: pd.Series) -> pd.Series:
    """The commonest of each value's spellings, such as `F` for `f` too. `NA` is blank."""
    spellings = values.value_counts().sort_index().sort_values(kind="stable").index
    commonest = {canonical(text): text for text in spellings} | {"": ""}
    return values.map({text: commonest[canonical(text)] for text in spellings})


def dif_gates(table: pd.DataFrame) -> list[Gate]:
    gates = []
    for name, own in table.groupby("attribute", sort=False):
        large = own.loc[own["category"] == "C", ["item_id", "grade"]].drop_duplicates()
        items = listing(
            item_id + f" in grade {grade}" * (grade != DEFAULT_GRADE) for item_id, grade in large.to_numpy()
        )
        detail = f"Large DIF (ETS class C) by {name}: {items}. See dif.csv." if items else ""
        gates.append(at_most("dif", large["item_id"].nunique(), 0, detail, "warn"))
    return gates


def plausible_table(
    groups: Mapping[str, Responses], ids: Mapping[str, pd.Series], fit: Fit, draws: int
) -> pd.DataFrame:
    """A row for each student and draw."""
    tables = []
    for grade, theta in scoring.plausible_values(groups, fit, draws=draws).items():
        own = ids[grade].repeat(draws).reset_index(drop=True)
        draw = np.tile(np.arange(1, draws + 1), len(theta))
        tables.append(pd.DataFrame({"student_id": own, "grade": grade, "draw": draw, "theta": theta.ravel()}))
    return pd.concat(tables, ignore_index=True)


def predictive_table(
    groups: Mapping[str, Responses], ids: Mapping[str, pd.Series], fit: Fit, draws: int
) -> pd.DataFrame:
    """A row for each Bayesian p-value: of a group, an item, a pair of items or a student."""
    checks = checking.predictive_checks(groups, fit, draws=draws)
    raw_scores = checks.groups.rename(columns={"raw_score_gap": "observed", "raw_score_p": "p"})
    pairs = checks.pairs.rename(columns={"item_1": "item_id", "item_2": "other_item_id"})
    parts = [
        raw_scores.assign(statistic="raw_score_gap"),
        checks.items,
        pairs.assign(statistic="log_odds_ratio"),
        with_ids(checks.students, ids).assign(statistic="student"),
    ]
    return pd.concat(parts, ignore_index=True).rename(columns={"group": "grade"})[PREDICTIVE_COLUMNS]


def with_ids(table: pd.DataFrame, ids: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Puts `student_id` in place of the `position` in a check's table of students."""
    known = pd.concat({label: own.reset_index(drop=True) for label, own in ids.items()})
    named = known.rename("student_id").rename_axis(["group", "position"]).reset_index()
    return named.merge(table).drop(columns="position")
