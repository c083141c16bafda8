"""A programme's own tables: what each column of a paper holds, and who the students are."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from irt.errors import InputError
from irt.files.reading import Reading
from irt.files.text import fold, listing
from irt.labels import natural_key
from irt.marking.item_table import FIELDS, ItemTable, read_item_table
from irt.marking.sittings import require_one_spelling
from programme.hashing import digest
from programme.intake.forms import Forms, read_forms
from programme.intake.roster import ROSTER_FILE, Roster

ITEMS_FILE, FORMS_FILE = "items.csv", "forms.csv"
DEFAULT_SUBJECT = "main"


@dataclass(frozen=True)
class Catalogue:
    items: ItemTable
    forms: Forms
    roster: Roster = field(default_factory=Roster)

    @cached_property
    def column_names(self) -> frozenset[str]:
        """Every header that can stand for an item, folded."""
        names = [
            *(entry.item_id for entry in self.items.entries),
            *(slot.column for slot in self.forms.slots),
        ]
        return frozenset(map(fold, names))

    @cached_property
    def subjects(self) -> list[str]:
        return sorted({entry.subject or DEFAULT_SUBJECT for entry in self.items.entries})

    @property
    def only_subject(self) -> str:
        return self.subjects[0] if len(self.subjects) == 1 else ""

    def digest(self, subject: str, wave: str, columns: Iterable[str]) -> str:
        """Hashes the rows that these columns of a wave can reach, in whatever order and spelling."""
        slots = sorted(
            (scope, fold(slot.column), slot.item_id)
            for scope, own in self.forms.papers.items()
            for slot in own
            if scope[0] in ("", fold(subject)) and scope[1] in ("", fold(wave))
        )
        reached = {self.items.find(name, subject) for name in (*columns, *(item_id for *_, item_id in slots))}
        return digest(sorted([getattr(entry, name) for name in FIELDS] for entry in reached if entry), slots)

    def positions(self, subject: str, wave: str, grade: str, form: str) -> dict[str, int]:
        """Each item's place on a paper that forms.csv lists: by its column's number, or else by its row."""
        slots = list(self.forms.paper(subject, wave, grade, form).values())
        if any(fold(slot.column) != fold(slot.item_id) for slot in slots):
            slots.sort(key=lambda slot: natural_key(slot.column))
        entries = (self.items.find(slot.item_id, subject) for slot in slots)
        return {entry.item_id: place for place, entry in enumerate(entries, 1) if entry}

    def with_roles(self, subject: str, roles: Mapping[str, str]) -> Self:
        """An item that is scored today keeps the role that it had in an earlier wave."""
        changed = {self.items.find(item_id, subject): role for item_id, role in roles.items()}
        entries = (replace(entry, role=changed.get(entry, entry.role)) for entry in self.items.entries)
        return replace(self, items=ItemTable(entries, self.items.name))


def read_catalogue(folder: Path, rules: Reading | None = None) -> Catalogue:
    folder = Path(folder)
    if not (folder / ITEMS_FILE).exists():
        raise InputError(
            f"{folder} has no {ITEMS_FILE}. Draft it with `vertiscale init {folder} --from FILE`."
        )
    rules = rules or Reading()
    items = read_item_table(folder / ITEMS_FILE, rules.for_file(ITEMS_FILE).encoding)
    forms = read_forms(folder / FORMS_FILE, rules.for_file(FORMS_FILE).encoding)
    if unknown := [slot for slot in forms.slots if not items.named(slot.item_id)]:
        raise InputError(
            f"{FORMS_FILE}, row {unknown[0].row}: {ITEMS_FILE} lacks the items "
            f"{listing(dict.fromkeys(slot.item_id for slot in unknown))}. Add them, by hand or with "
            f"`vertiscale init {folder} --from FILE`."
        )
    require_one_spelling(f"subject of {ITEMS_FILE}", [entry.subject for entry in items.entries])
    roster = folder / ROSTER_FILE
    return Catalogue(items, forms, Roster(roster.read_bytes() if roster.exists() else b"", rules))
