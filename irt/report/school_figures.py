"""The figures of one page or workbook, picked from the published tables and cleared of what it may not show.

A page is about a whole and its parts: one school and its classes, or everyone and the schools.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt.report.hiding import hidden_parts, others

_CELL = ["wave", "grade", "by", "school", "value"]
_LEVEL = ["mean", "low", "high", "change", "change_verdict"]
_DIFFERENCE = ["difference", "difference_se", "difference_verdict"]
_GROWTH = ["growth", "growth_se", "growth_verdict", "median_percentile"]

# A row of results.csv, with None for a figure that is unknown or hidden. `Figures` adds to it.
Row = dict


class ResultTables(NamedTuple):
    """The published tables of these names."""

    results: pd.DataFrame
    levels: pd.DataFrame
    domains: pd.DataFrame
    gaps: pd.DataFrame


class GradeRows(NamedTuple):
    """One grade in the wave of the report."""

    grade: str
    whole: Row
    everyone: Row | None
    """It is None if the whole is everyone, or if it would give away a few students of other schools."""
    parts: list[Row]


class Figures:
    """Indexes the tables once, so that each of thousands of schools costs only a few look-ups.

    Args:
        tables: The published tables.
        waves: The waves in order, up to the one that is reported.
        least: The fewest students whose results may be worked out from a page.
        staff: Whether the reader may see every student of their own school, as in a workbook.
    """

    def __init__(self, tables: ResultTables, waves: Sequence[str], least: int, staff: bool = False) -> None:
        self.tables, self.waves, self.wave, self.least = tables, waves, waves[-1], least
        self._least_own = 1 if staff else least
        results = tables.results
        wholes = results["wave"].isin(waves) & results["by"].isin(["all", "school"])
        self._results = results[wholes | (results["wave"] == self.wave)].reset_index(drop=True)
        self.by_school = bool((self._results["by"][self._results["wave"] == self.wave] == "school").any())

    def of_school(self, school: str) -> list[GradeRows]:
        """Returns a school's grades, with its classes as the parts."""
        rows = self._for_schools
        return [
            GradeRows(
                whole["grade"],
                whole,
                None if whole["difference"] is None else rows[self.wave, "all", "", whole["grade"]][0],
                rows[self.wave, "class", school, whole["grade"]],
            )
            for grade in self.grades
            for whole in rows[self.wave, "school", school, grade]
        ]

    def of_everyone(self, by: str) -> list[GradeRows]:
        """Returns every grade, with the schools, the classes or an attribute's values as the parts."""
        rows = self._for_everyone
        return [
            GradeRows(grade, whole, None, rows[self.wave, by, "", grade])
            for grade in self.grades
            for whole in rows[self.wave, "all", "", grade]
        ]

    def at(self, wave: str, grade: str, school: str) -> Row:
        """Returns a school's row in any wave, or everyone's if `school` is empty. It may be empty."""
        rows = self._for_schools if school else self._for_everyone
        return next(iter(rows[wave, "school" if school else "all", school, grade]), {})

    @cached_property
    def grades(self) -> list[str]:
        return list(self._results.loc[self._results["wave"] == self.wave, "grade"].unique())

    @cached_property
    def attributes(self) -> list[str]:
        return [by for by in self._results["by"].unique() if by not in ("all", "school", "class")]

    @cached_property
    def _for_everyone(self) -> dict[tuple, list[Row]]:
        results = self._results[~(self.by_school & (self._results["by"] == "class"))].copy()
        results.loc[results["by"] == "all", _DIFFERENCE] = np.nan
        return self._indexed(results, "all")

    @cached_property
    def _for_schools(self) -> dict[tuple, list[Row]]:
        results = self._results[self._results["by"].isin(["all", "school", "class"])].copy()
        # A comparison with everyone tells a school about the others, and says nothing if there are none.
        for size, columns in (("n", _DIFFERENCE), ("n_matched", _GROWTH)):
            rest = others(results, size)
            alone = (rest == 0) & (results["by"] == "school")
            results.loc[rest.between(1, self.least - 1) | alone, columns] = np.nan
        return self._indexed(results, "school")

    def _hidden(self, table: pd.DataFrame, whole: str, size: str, within: Sequence[str] = ()) -> pd.Series:
        hidden = hidden_parts(table, self._least_own, size, within)
        return hidden.where(table["by"] != whole, table[size] < self._least_own)

    def _indexed(self, results: pd.DataFrame, whole: str) -> dict[tuple, list[Row]]:
        hidden = self._hidden(results, whole, "n")
        results.loc[hidden, _LEVEL + _DIFFERENCE] = np.nan
        results.loc[hidden | self._hidden(results, whole, "n_matched"), [*_GROWTH, "gain"]] = np.nan
        cells: dict[tuple, Row] = {
            tuple(row[name] for name in _CELL): row | {"shares": {}, "topics": {}, "gap": None}
            for row in _records(results.assign(hidden=hidden))
        }
        for (_, *key), row in cells.items():
            # This year's mean and the change would give last year's mean.
            if cells.get((row["from_wave"], *key), row)["hidden"]:
                row["change"] = row["change_verdict"] = None
        self._attach(cells, whole)
        rows = defaultdict(list)
        for (wave, grade, by, school, _), row in cells.items():
            rows[wave, by, school if whole == "school" else "", grade].append(row)
        return rows

    def _attach(self, cells: dict[tuple, Row], whole: str) -> None:
        """Adds the shares of the levels, the topics and the gaps to the rows that are not hidden."""
        shown = {key: row for key, row in cells.items() if not row["hidden"]}
        kinds = list({key[2] for key in cells})
        levels, domains, gaps = (
            table[(table["wave"] == self.wave) & table["by"].isin(kinds)] for table in self.tables[1:]
        )
        for *key, level, share in _tuples(levels[[*_CELL, "level", "share"]]):
            if row := shown.get(tuple(key)):
                row["shares"][level] = share
        domains = domains[~self._hidden(domains, whole, "n", ["domain"])]
        for *key, domain, earned, verdict in _tuples(domains[[*_CELL, "domain", "earned", "verdict"]]):
            if row := shown.get(tuple(key)):
                row["topics"][domain] = earned, None if row["difference"] is None else verdict
        for gap in _records(gaps):
            row, reference = (
                shown.get((self.wave, gap["grade"], gap["by"], "", gap[name]))
                for name in ("value", "reference")
            )
            if row and reference:
                row["gap"] = gap


def _tuples(table: pd.DataFrame) -> zip:
    columns = (column.astype(object).where(column.notna(), None).tolist() for _, column in table.items())
    return zip(*columns, strict=True)


def _records(table: pd.DataFrame) -> list[Row]:
    names = list(table)
    return [dict(zip(names, row, strict=True)) for row in _tuples(table)]
