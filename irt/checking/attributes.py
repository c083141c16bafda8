"""DIF by the students' attributes within each grade, and the warning that it raises."""

from collections.abc import Mapping

import pandas as pd

from irt.checking.dif import MOST_VALUES, mantel_haenszel
from irt.files.text import canonical, listing
from irt.gates import Gate, at_most
from irt.labels import DEFAULT_GRADE
from irt.responses import Responses

_NAMED = ["grade", "attribute", "item_id", "category"]


def dif_table(
    groups: Mapping[str, Responses], attributes: Mapping[str, pd.DataFrame], fewest: int
) -> pd.DataFrame:
    """Compares the commonest values of each attribute that at least `fewest` students of a grade share.

    `attributes` holds, for each grade, a row for each student of its responses.
    """
    tables = []
    for grade, responses in groups.items():
        for name, typed in attributes[grade].items():
            values = _one_spelling(typed)
            counts = values[values != ""].value_counts().sort_index().nlargest(MOST_VALUES)
            if len(common := counts.index[counts >= fewest]) > 1:
                table = mantel_haenszel(responses, values.where(values.isin(common), ""))
                tables.append(table.assign(grade=grade, attribute=name))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_NAMED)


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
