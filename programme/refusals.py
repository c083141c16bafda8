"""Which subjects a refused file holds up. The others go on."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from irt.errors import InputError, Unavailable, all_of
from irt.files.roles import read_responses
from irt.files.text import fold, label
from programme.inbox import Incoming
from programme.programme import Programme
from programme.store.deliveries import Arrivals, Receipt


class Refusal(NamedTuple):
    error: InputError
    subjects: frozenset[str]
    """Those that the refused input may belong to. If it is empty, that may be any of them."""


def as_one(refusals: Collection[Refusal]) -> InputError:
    """Passing trouble keeps its kind, so that the run is tried again."""
    errors = [refusal.error for refusal in refusals]
    return next((error for error in errors if isinstance(error, Unavailable)), all_of(errors))


def possible_subjects(programme: Programme, incoming: Incoming, given: str | None = None) -> frozenset[str]:
    """Judges by what the file says of itself if it can be read, and otherwise by `given` or its name."""
    rules, catalogue = programme.rules, programme.catalogue
    stated = given or rules.for_file(incoming.layout_name).labels.get("subject")
    found = {label(stated)} if stated else set()
    known = {*catalogue.subjects, *programme.subjects()}
    with suppress(InputError):
        if len(known) > 1 and incoming.source is not None:
            table = read_responses(incoming.source, rules, catalogue.column_names, name=incoming.title).table
            cells = {role: table.columns[name] for role, name in table.roles.items()}
            if column := (table.labels | cells).get("subject"):
                found = {label(text) for text in column.texts().unique().to_pylist()}
            elif not found:
                names = cells["item_id"].values.to_pylist() if table.long else list(table.columns)
                found = _subjects_of_items(programme, names)
    return frozenset(found if found <= known else ())


def _subjects_of_items(programme: Programme, names: Iterable[str]) -> set[str]:
    catalogue, headings = programme.catalogue, set(map(fold, names))
    item_ids = headings | {slot.item_id for slot in catalogue.forms.slots if fold(slot.column) in headings}
    return {entry.subject for item_id in item_ids for entry in catalogue.items.named(item_id)}


def held_subjects(refusals: Iterable[Refusal], receipts: Collection[Receipt]) -> set[str]:
    """A file is stored whole or not at all, so one that has a held subject holds its others too."""
    held = {subject for refusal in refusals for subject in refusal.subjects}
    while more := {own for r in receipts if held & r.subjects for own in r.subjects} - held:
        held |= more
    return held


def without(arrivals: Arrivals, held: set[str], stored: Collection[Receipt]) -> Arrivals:
    receipts = [*stored, *(receipt for receipt, _ in arrivals.deliveries)]
    left_out = {receipt.id for receipt in receipts if held & receipt.subjects}
    return Arrivals(
        [(receipt, answers) for receipt, answers in arrivals.deliveries if receipt.id not in left_out],
        [sighting for sighting in arrivals.sightings if sighting.delivery_id not in left_out],
        [number for number in arrivals.replaced if number not in left_out],
    )
