"""Whether what is published still follows from the current keys, rules and files.

Each release keeps the rules and item tables that it was made under, and today's code compares those with the
current ones. No hash that an earlier version stored is relied on, so an upgrade asks for no recalibration.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from irt.errors import InputError
from irt.files.text import listing
from irt.results.edition import Edition, ScoredWave
from programme.bank import starting_items
from programme.hashing import digest, file_hash
from programme.programme import Programme
from programme.rules import RULES_FILE
from programme.waves import remark


def check_pin(programme: Programme, edition: Edition) -> None:
    if (pin := edition.pin) is None:
        return
    rules = programme.rules
    pinned: dict[str, Any] = {"scale.mean": pin.mean, "scale.sd": pin.sd}
    stated: dict[str, Any] = {"scale.mean": rules.scale.mean, "scale.sd": rules.scale.sd}
    if pin.reference_grade is not None:
        pinned["reference_grade"] = pin.reference_grade
        stated["reference_grade"] = rules.reference_grade or pin.reference_grade
    pinned["starting_bank"] = "no table" if pin.reference_grade else "a table"
    stated["starting_bank"] = "a table" if rules.bank_for(edition.subject) else "no table"
    if changed := _differing(pinned, stated):
        raise InputError(
            f"{RULES_FILE}: the first release of {edition.subject} pinned "
            f"{' and '.join(f'`{name}` at {pinned[name]}' for name in changed)} for good, so that scores "
            "stay comparable. Change it back, or start a new programme for another scale."
        )


def changes(programme: Programme, then: Programme, edition: Edition) -> Iterator[tuple[str, str]]:
    """Yields each wave that would no longer come out as it did under the rules of `then`, and the cause."""
    waves = programme.rules.wave_order(edition.waves)
    if waves and _starting_bank_changed(programme, edition):
        yield waves[0], "the starting bank has changed since"
    withdrawn = {r.id: r.file for r in programme.store.deliveries.receipts() if r.withdrawn}
    for wave in waves:
        scored = edition.waves[wave]
        fitted = {number for c in edition.calibrations if c.wave == wave for number in c.delivery_ids}
        for number in sorted(fitted & withdrawn.keys()):
            yield wave, f"it was calibrated on {withdrawn[number]}, which is withdrawn"
        scoring = programme.rules.scoring()
        if changed := [name for name in _differing(scored.scoring, scoring) if name in scoring]:
            yield wave, f"{_named(changed)} changed since"
        old, new = (own.rules.scale_in(wave).cuts for own in (then, programme))
        if scored.groups.keys() & _differing(old, new):
            advice = "to keep its levels, put new cuts under `scale.cuts_from` and a later wave"
            yield wave, f"{_named(['scale.cuts'])} changed since ({advice})"
        if (
            then is not programme
            and len({marking_digest(own, edition.subject, wave) for own in (then, programme)}) > 1
        ):
            yield from ((wave, cause) for cause in _changed_marks(programme, then, edition.subject, scored))


def marking_digest(programme: Programme, subject: str, wave: str) -> str:
    """Hashes the keys and rules that can reach a wave's answers. While it holds, their marks do."""
    receipts = [
        receipt for receipt in programme.store.deliveries.receipts() if (subject, wave) in receipt.rows
    ]
    columns = sorted({column for receipt in receipts for column in receipt.columns})
    return digest(programme.rules.marking(), programme.catalogue.digest(subject, wave, columns))


def _starting_bank_changed(programme: Programme, edition: Edition) -> bool:
    first = next((own for own in edition.calibrations if own.kind == "starting bank"), None)
    source = programme.rules.bank_for(edition.subject)
    if first is None or source is None:
        return False
    # The table that was read once is not read again, so a stricter reader cannot lock a programme.
    path = programme.folder / source.file
    if path.is_file() and (file_hash(path), source.D) == (first.provenance["sha256"], first.provenance["D"]):
        return False
    banked = [version.item for version in first.versions]
    stated = starting_items(programme, edition.subject).values()
    old, new = ({item.item_id.casefold(): item.vector.tolist() for item in own} for own in (banked, stated))
    return old != new


def _changed_marks(programme: Programme, then: Programme, subject: str, scored: ScoredWave) -> Iterator[str]:
    deliveries = programme.deliveries(subject, scored.wave, scored.delivery_ids)
    try:
        old, new = (
            {
                grade: group.digest()
                for grade, group in remark(
                    subject, scored.wave, deliveries, own.rules, own.catalogue, scored
                ).groups.items()
            }
            for own in (then, programme)
        )
    except InputError as error:
        yield f"its answers can no longer be marked as they were ({str(error).rstrip('.')})"
        return
    for grade in scored.groups:
        if old.get(grade) != new.get(grade):
            culprits = _culprits(programme, then, subject)
            by_model = "`model`" in culprits or "`polytomous`" in culprits
            hint = " (for new items alone, give the published ones their `model` in items.csv)" * by_model
            yield f"{culprits} changed since, which alters how grade {grade} is marked{hint}"


def _culprits(programme: Programme, then: Programme, subject: str) -> str:
    def entries(of: Programme) -> dict[str, Any]:
        table = of.catalogue.items
        own = [entry for entry in table.entries if table.find(entry.item_id, subject) is entry]
        return {e.item_id: replace(e, role=e.role.replace("no-anchor", "scored")) for e in own}

    culprits = []
    if items := _differing(entries(then), entries(programme)):
        culprits.append(f"item {listing(items, 8)} of items.csv")
    if settings := _differing(then.rules.marking(), programme.rules.marking()):
        culprits.append(_named(settings))
    if then.documents.get("forms.csv") != programme.documents.get("forms.csv"):
        culprits.append("forms.csv")
    return " and ".join(culprits) or "a key or a rule"


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [name for name in old if old[name] != new.get(name)]


def _named(settings: list[str]) -> str:
    return f"{', '.join(f'`{name}`' for name in settings)} in {RULES_FILE}"
