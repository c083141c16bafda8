"""Hides small groups on pages for a wider audience, also where a total would give one away.

If a school has classes of 30, 28 and 3, its mean and the means of the two large classes give the mean of the
three students. So the class of 28 is hidden too, and only the mean of 31 students can be worked out.
"""

from collections.abc import Sequence

import pandas as pd

_GROUP = ["wave", "grade"]


def _totals(table: pd.DataFrame, rows: pd.Series, keys: list[str], size: str) -> pd.Series:
    """Gives each row of `table` the size of the one among `rows` that has the same `keys`."""
    return table[keys].join(table[rows].set_index(keys)[size], on=keys)[size]


def hidden_parts(table: pd.DataFrame, least: int, size: str = "n", within: Sequence[str] = ()) -> pd.Series:
    """Says which rows of a table such as results.csv must be hidden when they stand beside their total.

    A class is part of its school. A school, or a value of an attribute, is part of everyone. `size` names the
    column that counts the students behind the figure, and `within` any further columns that divide the table.
    """
    keys, n = [*_GROUP, *within], table[size]
    in_school = (table["by"] == "class") & (table["school"] != "")
    of_school = _totals(table, table["by"] == "school", [*keys, "school"], size)
    total = of_school.where(in_school, _totals(table, table["by"] == "all", keys, size))
    family = table[[*keys, "by"]].assign(school=table["school"].where(in_school, ""))
    family = family.groupby(list(family), observed=True).ngroup()
    large = n.where(n >= least)
    # Students who have no label are in the total and in no part, so they count among the unseen.
    unseen = total - large.groupby(family).transform("sum")
    smallest = large.groupby(family).rank(method="first") == 1
    return (n < least) | (smallest & unseen.between(1, least - 1))


def others(results: pd.DataFrame, size: str = "n") -> pd.Series:
    """Counts, for each row of a school or of its classes, the students of that group in other schools."""
    of_school = _totals(results, results["by"] == "school", [*_GROUP, "school"], size)
    return _totals(results, results["by"] == "all", _GROUP, size) - of_school
