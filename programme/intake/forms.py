"""forms.csv: which item each column holds, on papers whose columns are just Q1, Q2, ..."""

import re
from pathlib import Path
from typing import NamedTuple

from irt.errors import InputError
from irt.files.formats import read_table
from irt.files.roles import FORMATTED_YEAR, FORMATTED_YEAR_CAUSE
from irt.files.text import fold, label
from irt.marking.item_table import require_no_misspelling

_SCOPE = ("subject", "wave", "grade", "form")


class Slot(NamedTuple):
    row: int
    column: str
    item_id: str


class Forms:
    def __init__(self, papers: dict[tuple[str, ...], list[Slot]]) -> None:
        """`papers` is keyed by subject, wave, grade and form, where an empty text stands for any."""
        self.papers = papers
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


def read_forms(path: Path) -> Forms:
    papers: dict[tuple[str, ...], list[Slot]] = {}
    if path.exists():
        table = read_table(path, expect=(*_SCOPE, "column", "item_id"))
        columns = {name: table.find(name) for name in _SCOPE}
        columns |= {"column": table.require("column"), "item_id": table.require("item_id", "item")}
        require_no_misspelling(table, columns, {"year": "wave", "booklet": "form"})
        for row, cells in table.records(columns):
            if not cells["item_id"]:
                raise table.error(row, "the item_id is missing.")
            if re.fullmatch(FORMATTED_YEAR, cells["wave"]):
                raise table.error(row, FORMATTED_YEAR_CAUSE)
            slot = Slot(row, label(cells["column"] or cells["item_id"]), label(cells["item_id"]))
            papers.setdefault(tuple(fold(label(cells[name])) for name in _SCOPE), []).append(slot)
    return Forms(papers)
