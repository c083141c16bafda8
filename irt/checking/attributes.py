"""DIF by the students' attributes, with one rate of false alarms for all of a wave's comparisons."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

import pandas as pd

from irt.checking.dif import LARGE_DELTA, MOST_VALUES, mantel_haenszel
from irt.checking.verdicts import flagged
from irt.files.text import canonical, listing
from irt.gates import Gate, at_most
from irt.labels import DEFAULT_GRADE
from irt.responses import Responses

_LEVEL = 0.04
# Schools and classes differ in what they have taught, which says nothing about whether an item is fair.
_PLACES = ["school", "class"]
_COLUMNS = ["grade", "attribute", "item_id", "delta", "p"]


class Dif(NamedTuple):
    table: pd.DataFrame
    gates: list[Gate]


def check_dif(groups: Mapping[str, Responses], attributes: Mapping[str, pd.DataFrame], fewest: int) -> Dif:
    """Compares the values of each attribute that at least `fewest` students of a grade share.

    `attributes` holds, for each grade, a row for each student of its responses.
    """
    tables, left_out = [], Counter[str]()
    for grade, responses in groups.items():
        for name, typed in attributes[grade].drop(columns=_PLACES, errors="ignore").items():
            values = one_spelling(typed)
            counts = values[values != ""].value_counts().sort_index()
            common = counts[counts >= fewest].nlargest(MOST_VALUES).index
            if len(common) > 1:
                table = mantel_haenszel(responses, values.where(values.isin(common), ""))
                tables.append(table.assign(grade=grade, attribute=name))
            left_out[name] += counts.drop(common if len(common) > 1 else []).sum()
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_COLUMNS)
    table["flagged"] = flagged(table["delta"].abs(), LARGE_DELTA, table["p"], _LEVEL)
    return Dif(table, [_gate(name, table, count, fewest) for name, count in left_out.items()])


def one_spelling(values: pd.Series, alike: Callable[[str], str] = canonical) -> pd.Series:
    """Gives each value its commonest spelling, such as `F` for `f`. By default `NA` becomes blank."""
    spellings = values.value_counts().sort_index().sort_values(kind="stable").index
    commonest = {alike(text): text for text in spellings} | {"": ""}
    return values.map({text: commonest[alike(text)] for text in spellings})


def _gate(name: str, table: pd.DataFrame, left_out: int, fewest: int) -> Gate:
    large = table.loc[table["flagged"] & (table["attribute"] == name), ["item_id", "grade"]].drop_duplicates()
    items = listing(key + f" in grade {grade}" * (grade != DEFAULT_GRADE) for key, grade in large.to_numpy())
    detail = f"Large DIF by {name}: {items}. See dif.csv." if items else f"No large DIF by {name} was found."
    if left_out:
        detail += (
            f" {left_out:,} students were not compared: that needs two values of {fewest} students each in a "
            f"grade, and takes only the {MOST_VALUES} commonest."
        )
    return at_most("dif", large["item_id"].nunique(), 0, detail, "warn").about(part=name)
