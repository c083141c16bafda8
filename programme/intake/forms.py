"""forms.csv: which item each column holds, on papers whose columns are just Q1, Q2, ..."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from irt.errors import InputError
from irt.files.formats import read_table
from irt.files.gathering import FORMATTED_YEAR, FORMATTED_YEAR_CAUSE
from irt.files.text import fold, label
from irt.marking.item_table import require_no_misspelling

SCOPE = ("subject", "wave", "grade", "form")
UNKNOWN_WAVE = "?"
"""What `init` writes where the files do not say."""


class Slot(NamedTuple):
    row: int
    column: str
    item_id: str


class Forms:
    def __init__(
        self, papers: dict[tuple[str, ...], list[Slot]], unfilled: Collection[tuple[str, ...]] = ()
    ) -> None:
        """`papers` is keyed by subject, wave, grade and form, where an empty text stands for any.

        `unfilled` are the papers that were drafted and have no item ids yet. They count as not listed.
        """
        self.papers, self.unfilled = papers, unfilled
        self._found: dict[tuple[str, ...], dict[str, Slot]] = {}

    @property
    def slots(self) -> list[Slot]:
        return [slot for slots in self.papers.values() for slot in slots]

    def paper(self, subject: str | None, wave: str, grade: str, form: str) -> dict[str, Slot]:
        """The slots by folded column; empty if the paper is not listed. A subject of None means any."""
        asked = tuple(map(fold, ("\0" if subject is None else subject, wave, grade, form)))
        if asked not in self._found:
            slots = [
                slot
                for scope, slots in self.papers.items()
                for slot in slots
                if all(own in ("", other) or other == "\0" for own, other in zip(scope, asked, strict=True))
            ]
            self._found[asked] = _by_column(slots)
        return self._found[asked]


def _by_column(slots: list[Slot]) -> dict[str, Slot]:
    by_column: dict[str, Slot] = {}
    by_item: dict[str, Slot] = {}
    for slot in sorted(slots):
        for other in (
            by_column.setdefault(fold(slot.column), slot),
            by_item.setdefault(fold(slot.item_id), slot),
        ):
            if (fold(other.column), fold(other.item_id)) != (fold(slot.column), fold(slot.item_id)):
                raise InputError(
                    f"forms.csv, rows {other.row} and {slot.row}: on one paper, column {other.column} is "
                    f"item {other.item_id} and column {slot.column} is item {slot.item_id}. Keep one of "
                    "them."
                )
    return by_column


def read_forms(path: Path, encoding: str = "utf-8") -> Forms:
    papers: dict[tuple[str, ...], list[Slot]] = {}
    if path.exists():
        table = read_table(path, (*SCOPE, "column", "item_id"), encoding)
        columns = {name: table.find(name) for name in SCOPE}
        columns |= {"column": table.require("column"), "item_id": table.require("item_id", "item")}
        require_no_misspelling(table, columns, {"year": "wave", "booklet": "form"})
        for row, cells in table.records(columns):
            if re.fullmatch(FORMATTED_YEAR, cells["wave"]):
                raise table.error(row, FORMATTED_YEAR_CAUSE)
            slot = Slot(row, label(cells["column"] or cells["item_id"]), label(cells["item_id"]))
            papers.setdefault(tuple(fold(label(cells[name])) for name in SCOPE), []).append(slot)
    filled = {scope: slots for scope, slots in papers.items() if any(slot.item_id for slot in slots)}
    for scope in (scope for scope in filled if scope[SCOPE.index("wave")] == UNKNOWN_WAVE):
        raise InputError(
            f"{path.name}, row {filled[scope][0].row}: replace the {UNKNOWN_WAVE} by the paper's wave."
        )
    for slot in (slot for slots in filled.values() for slot in slots if not slot.item_id):
        raise InputError(
            f"{path.name}, row {slot.row}: the item_id is missing. Fill in every row of a paper."
        )
    return Forms(filled, papers.keys() - filled.keys())
