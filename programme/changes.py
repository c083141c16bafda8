"""Whether what is published still follows from the current keys, rules and files."""

from collections.abc import Iterator, Mapping
from dataclasses import astuple, replace
from typing import Any

from irt.errors import InputError
from irt.files.text import listing
from programme.bank import starting_items
from programme.edition import Edition, Result
from programme.programme import Programme
from programme.rules import RULES_FILE
from programme.store.deliveries import Receipt
from programme.waves import marking_digest, remark


def needs_recalibration(programme: Programme, subject: str, wave: str, cause: str) -> InputError:
    return InputError(
        f"Wave {wave} of {subject} is published, and {cause}. Nothing was changed. To redo that wave and "
        f"those after it, run {programme.command('run', '--recalibrate', wave, subject=subject)}."
    )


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


def check_published(programme: Programme, edition: Edition) -> None:
    """Raises for the first wave that would no longer come out as it was published."""
    receipts = {receipt.id: receipt for receipt in programme.store.deliveries.receipts()}
    for wave in programme.rules.wave_order(edition.results):
        for cause in _causes(programme, edition, edition.results[wave], receipts):
            raise needs_recalibration(programme, edition.subject, wave, cause)


def _causes(
    programme: Programme, edition: Edition, result: Result, receipts: Mapping[int, Receipt]
) -> Iterator[str]:
    for calibration in edition.calibrations:
        if (
            calibration.kind == "starting bank"
            and result.wave == programme.rules.wave_order(edition.results)[0]
        ):
            banked = {
                version.item.item_id.casefold(): version.item.vector.tolist()
                for version in calibration.versions
            }
            stated = starting_items(programme, edition.subject)
            if banked != {item_id.casefold(): item.vector.tolist() for item_id, item in stated.items()}:
                yield "the starting bank has changed since"
        for delivery_id in calibration.delivery_ids if calibration.wave == result.wave else ():
            if receipts[delivery_id].withdrawn:
                yield f"it was calibrated on {receipts[delivery_id].file}, which is withdrawn"
    scoring = {**result.scoring}
    scoring["scale.cuts"] = {
        grade: cuts for grade, cuts in scoring["scale.cuts"].items() if grade in result.groups
    }
    if changed := _differing(scoring, programme.rules.scoring(result.groups)):
        yield f"{_named(changed)} changed since"
    own = [receipts[delivery_id] for delivery_id in result.delivery_ids]
    marking = marking_digest(programme, edition.subject, result.wave, own)
    if marking not in result.markings:
        yield from _changed_marks(programme, edition, result, own)
        # A result that has lost groups to a recalibration was not checked whole.
        if result.whole and not programme.read_only:
            programme.store.releases.confirm(result.id, marking)


def _changed_marks(
    programme: Programme, edition: Edition, result: Result, receipts: list[Receipt]
) -> Iterator[str]:
    deliveries = programme.store.deliveries.load(receipts, edition.subject, result.wave)
    try:
        groups = remark(programme, edition.subject, result.wave, deliveries, result).groups
    except InputError as error:
        yield f"its answers can no longer be marked as they were ({str(error).rstrip('.')})"
        return
    for grade, published in result.groups.items():
        if grade not in groups or groups[grade].digest() != published.digest:
            culprits = _culprits(programme, edition.subject)
            by_model = "`model`" in culprits or "`polytomous`" in culprits
            hint = " (for new items alone, give the published ones their `model` in items.csv)" * by_model
            yield f"{culprits} changed since, which alters how grade {grade} is marked{hint}"


def _culprits(programme: Programme, subject: str) -> str:
    live = programme.store.releases.standing(subject).live
    assert live is not None
    then = programme.as_of(live)

    def entries(of: Programme) -> dict[str, Any]:
        own = [
            entry
            for entry in of.catalogue.items.entries
            if of.catalogue.items.find(entry.item_id, subject) is entry
        ]
        return {e.item_id: astuple(replace(e, role=e.role.replace("no-anchor", "scored"))) for e in own}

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
