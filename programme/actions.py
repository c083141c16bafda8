"""What people decide: approve, roll back, waive and withdraw. The caller holds the programme's lock."""

import logging
from collections.abc import Collection
from pathlib import Path

from irt.errors import InputError
from irt.files.text import listing
from irt.gates import blocking
from programme.planning import current_candidate
from programme.programme import Programme
from programme.publishing.folders import altered_files, is_pruned, release_folder, settle, stage
from programme.store.blocks import Block
from programme.store.deliveries import Receipt
from programme.store.releases import Release

APPROVED = "approved"
"""How the history's note on a publication starts if a person approved it."""

log = logging.getLogger("vertiscale")


def go_live(programme: Programme, release: Release, note: str) -> None:
    try:
        stage(programme, release)
        programme.store.releases.promote(release.subject, release.number, note)
    finally:
        settle(programme, release.subject)
    folder = release_folder(programme, release)
    log.info(
        "Release %d of %s is live (%s): %s", release.number, release.subject, release.step.purpose, folder
    )


def approve(programme: Programme, subject: str, code: str | None = None, reason: str = "") -> Release:
    """Without a code, only if no other content was ever up for review under this number."""
    standing = programme.store.releases.standing(subject)
    if standing.candidate is None:
        raise InputError(f"No release of {subject} awaits approval.")
    number, release = standing.candidate.number, current_candidate(programme, subject)
    if release is None:
        raise InputError(
            f"Files, keys or rules changed after release {number} of {subject} was prepared. Prepare it "
            f"again with {programme.command('run')}, and review that."
        )
    replaced = any((event.action, event.release) == ("discarded", number) for event in standing.history)
    if code != release.code and (code or replaced):
        raise InputError(
            f"Release {number} of {subject} may not be what you reviewed: "
            f"{f'its code is not {code}' if code else 'it was prepared more than once'}. Review it with "
            f"{programme.command('diff', subject=subject)}, which ends with the code to approve it by."
        )
    go_live(programme, release, ": ".join(filter(None, [f"{APPROVED} as {release.code}", reason.strip()])))
    return release


def roll_back(programme: Programme, subject: str, number: int | None = None, reason: str = "") -> Release:
    """By default to the release that the live one was made from."""
    settle(programme, subject)
    standing = programme.store.releases.standing(subject)
    if standing.live is None:
        raise InputError(f"{subject} has no release yet.")
    number = standing.live.step.parent if number is None else number
    if number is None:
        raise InputError(f"Release {standing.live.number} of {subject} has no earlier one to go back to.")
    release = standing.release(number)
    if release == standing.live:
        raise InputError(f"Release {number} of {subject} is live already.")
    if is_pruned(programme, release):
        from programme.publishing.repairing import repair_release  # It loads all that writes a release.

        log.info("Rebuilding the files of release %d of %s", number, subject)
        if rewritten := repair_release(programme, release).rewritten:
            log.warning("From the same stored scores, but not byte for byte: %s.", ", ".join(rewritten))
        release = programme.store.releases.standing(subject).release(number)
    if altered := altered_files(folder := release_folder(programme, release), release):
        raise InputError(
            f"{listing(altered)} in {folder} is not as it was published. Rebuild it with "
            f"{programme.command('repair', str(number), subject=subject)}."
        )
    programme.store.releases.roll_back(subject, number, reason)
    settle(programme, subject)
    return release


def waive(
    programme: Programme, subject: str, gates: Collection[str], reason: str, code: str | None = None
) -> Block:
    """Covers what these gates found when they last blocked, and no larger or other finding.

    With a `code`, that block must be the one that has it. Returns the block with only the waived gates.
    """
    if not reason.strip():
        raise InputError("A waiver needs a reason, which goes into the release.")
    block, standing = programme.store.blocks.last(subject), programme.store.releases.standing(subject)
    if block is None or block.step.parent != standing.live_number:
        raise InputError(f"No wave of {subject} is blocked.")
    if code and code != block.code:
        raise InputError(
            f"The findings on wave {block.wave} of {subject} changed after you read them. Read them again."
        )
    blocks = blocking(block.gates)
    names = dict.fromkeys(gate.name for gate in blocks)
    if unknown := [gate for gate in gates if gate not in names]:
        raise InputError(
            f"Wave {block.wave} of {subject} is blocked by {listing(names)}, not by {listing(unknown)}."
        )
    chosen = [gate for gate in blocks if gate.name in gates]
    if firm := {gate.name for gate in chosen if not gate.waivable}:
        raise InputError(
            f"{listing(sorted(firm))} cannot be waived: only data and anchor gates can. Without convergence "
            "and a connected design, the numbers mean nothing."
        )
    programme.store.blocks.waive(subject, chosen, reason.strip())
    return block._replace(gates=tuple(chosen))


def withdraw(programme: Programme, file: str, reason: str = "") -> Receipt:
    """`file` is a delivery's name, the end of its path, or its number. Its answers stay stored."""
    active = {r.id: r for r in programme.store.deliveries.receipts() if not r.withdrawn}
    names = {(seen.path, seen.delivery_id) for seen in programme.store.deliveries.sightings().values()}
    names |= {(name, receipt.id) for receipt in active.values() for name in (receipt.file, str(receipt.id))}
    found = {number for name, number in names if number in active and _same_ending(Path(name), Path(file))}
    if len(found) != 1:
        problem = "Several deliveries are" if found else "No delivery in use is"
        choices = (f"{number} ({active[number].file})" for number in sorted(found or active))
        raise InputError(
            f"{problem} called {file}. Give a name or a number: {listing(choices, 20) or 'none'}."
        )
    receipt = active[found.pop()]
    programme.store.deliveries.withdraw(receipt.id, reason)
    return receipt


def _same_ending(one: Path, other: Path) -> bool:
    return bool(other.parts) and all(a == b for a, b in zip(one.parts[::-1], other.parts[::-1], strict=False))
