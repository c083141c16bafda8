"""How items enter the bank: their version numbers, and the table that a programme may start from."""

from collections.abc import Iterable
from dataclasses import replace

from irt.files import read_item_parameters
from irt.files.text import fold
from irt.models.item import Item
from irt.results.edition import Calibration, Edition, Pin, Version
from programme.hashing import digest, file_hash
from programme.programme import Programme


def numbered(
    items: Iterable[tuple[Item, bool]], edition: Edition, ever_live: Iterable[Version]
) -> list[Version]:
    """Numbers the edition's new versions, given oldest first with whether they were field-tested.

    A number is never given to another curve than it had in `ever_live`, even after a recalibration or a
    rollback. A curve that comes out the same again gets its number back.
    """
    known: dict[str, dict[int, Item]] = {}
    for version in (*ever_live, *edition.versions.values()):
        known.setdefault(version.item.item_id, {})[version.number] = version.item
    newest = {item_id: version.number for item_id, version in edition.newest.items()}
    versions = []
    for item, field_test in items:
        curves = known.setdefault(item.item_id, {})
        same = [
            number for number, old in curves.items() if old == item and number > newest.get(item.item_id, 0)
        ]
        number = min(same, default=max(curves, default=0) + 1)
        curves[number], newest[item.item_id] = item, number
        versions.append(Version(item, number, field_test))
    return versions


def starting_items(programme: Programme, subject: str) -> dict[str, Item]:
    """Reads the subject's starting bank, if it has one, under the ids that items.csv spells them with."""
    source = programme.rules.bank_for(subject)
    if source is None:
        return {}
    # The default family is for new items. It says nothing about what another program's steps mean.
    family = programme.rules.polytomous if "polytomous" in programme.rules.model_fields_set else None
    items = read_item_parameters(programme.folder / source.file, source.D, family)
    spelling = {fold(entry.item_id): entry.item_id for entry in programme.catalogue.items.entries}
    respelt = [replace(item, item_id=spelling.get(fold(key), key)) for key, item in items.items()]
    return {item.item_id: item for item in respelt}


def starting_bank_hashes(programme: Programme) -> list[str]:
    paths = [programme.folder / source.file for source in programme.rules.starting_bank]
    return [file_hash(path) for path in paths if path.is_file()]


def with_starting_bank(programme: Programme, edition: Edition) -> Edition:
    """An edition that has no bank yet gets the one that the rules name, if any."""
    source, scale = programme.rules.bank_for(edition.subject), programme.rules.scale
    if source is None or edition.calibrations:
        return edition
    items = ((item, False) for item in starting_items(programme, edition.subject).values())
    versions = tuple(numbered(items, edition, programme.store.releases.versions(edition.subject)))
    provenance = {"file": source.file, "D": source.D, "sha256": file_hash(programme.folder / source.file)}
    bank = Calibration(id=digest(versions), kind="starting bank", versions=versions, provenance=provenance)
    return replace(edition, pin=Pin(scale.mean, scale.sd, 1.0, None, None), calibrations=(bank,))
