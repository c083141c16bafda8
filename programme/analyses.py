"""What is computed from a wave's fit for analysts, and moves no score: DIF and plausible values."""

import numpy as np
import pandas as pd

from irt.checking import mantel_haenszel
from irt.files.group import Group
from irt.files.text import listing
from irt.gates import Gate, at_most
from irt.labels import DEFAULT_GRADE
from irt.linking.wave import LinkedWave
from irt.scoring import plausible_values
from programme.edition import DIF_COLUMNS

_MOST_VALUES = 200


def dif_table(groups: dict[str, Group], fewest: int) -> pd.DataFrame:
    """For each attribute, among its commonest values that at least `fewest` students of the grade share."""
    tables = []
    for grade, group in groups.items():
        for name, values in group.attributes[group.students["calibrated"].to_numpy()].items():
            counts = values[values != ""].value_counts().sort_index().nlargest(_MOST_VALUES)
            if len(common := counts.index[counts >= fewest]) > 1:
                table = mantel_haenszel(group.calibration, values.where(values.isin(common), ""))
                tables.append(table.assign(grade=grade, attribute=name)[DIF_COLUMNS])
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=DIF_COLUMNS)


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


def plausible_table(groups: dict[str, Group], linked: LinkedWave, draws: int) -> pd.DataFrame:
    """A row for each calibrated student and draw."""
    tables = []
    for grade, theta in plausible_values(linked.groups, linked.fit, draws=draws).items():
        students = groups[grade].students
        ids = students["student_id"][students["calibrated"]].repeat(draws).reset_index(drop=True)
        draw = np.tile(np.arange(1, draws + 1), len(theta))
        tables.append(pd.DataFrame({"student_id": ids, "grade": grade, "draw": draw, "theta": theta.ravel()}))
    return pd.concat(tables, ignore_index=True)
