"""What a subject's next step is, and the edition that it starts from. Planning writes nothing."""

from dataclasses import replace

from irt.errors import InputError
from irt.results.edition import Edition
from programme.bank import starting_bank_hashes, with_starting_bank
from programme.changes import changes, check_pin, marking_digest
from programme.hashing import digest
from programme.programme import Programme
from programme.provenance import software
from programme.publishing.folders import altered_files, review_folder
from programme.step import Step
from programme.store.blocks import Block
from programme.store.releases import Release


def pending_waves(programme: Programme, edition: Edition) -> list[str]:
    """Lists, in order, the waves whose deliveries are not those that the edition scored.

    A wave is also pending if `min_students` has been lowered enough for a grade that waits.
    """
    delivered = {wave: {r.id for r in own} for wave, own in programme.receipts(edition.subject).items()}
    scored = {wave: set(own.delivery_ids) for wave, own in edition.waves.items()}
    waves = programme.rules.wave_order(delivered | scored)
    least = programme.rules.gates.min_students
    ready = {wave for wave, own in edition.waves.items() if max(own.waiting.values(), default=0) >= least}
    return [wave for wave in waves if delivered.get(wave) != scored.get(wave) or wave in ready]


def next_step(programme: Programme, subject: str, recalibrate: str | None = None) -> Step | None:
    releases = programme.store.releases
    live, number = releases.live_edition(subject), releases.standing(subject).live_number
    check_pin(programme, live)
    if recalibrate and (step := _recalibration(programme, live, number, recalibrate)):
        return step
    # With automatic approval a candidate is what a stopped run left behind, and such a run decides nothing.
    if programme.rules.approval == "manual" and (candidate := current_candidate(programme, subject)):
        return candidate.step
    _check_published(programme, live)
    waves = _to_follow_anew(programme, live) or pending_waves(programme, live)[:1]
    if waves or presented_otherwise(programme, live):
        return Step(subject=subject, parent=number, waves=tuple(waves))
    return None


def starting_point(programme: Programme, step: Step) -> Edition:
    """Returns what the step keeps of the live release, once that is known to be still sound."""
    live = programme.store.releases.edition(step.subject, step.parent)
    check_pin(programme, live)
    edition = live.without(step.recalibrated) if step.recalibrated else live
    _check_published(programme, edition)
    emptied = set(step.waves) - programme.receipts(step.subject).keys()
    waves = {wave: scored for wave, scored in edition.waves.items() if wave not in emptied}
    return with_starting_bank(programme, replace(edition, waves=waves))


def presented_otherwise(programme: Programme, edition: Edition) -> bool:
    """Whether a rule that shapes the files but moves no score has changed since the live release."""
    live = programme.store.releases.standing(edition.subject).live
    return live is not None and programme.as_of(live).presentation(edition) != programme.presentation(edition)


def current_candidate(programme: Programme, subject: str) -> Release | None:
    """Returns the prepared release, unless something that it was made from has changed since."""
    standing = programme.store.releases.standing(subject)
    if (candidate := standing.candidate) is None or candidate.step.parent != standing.live_number:
        return None
    step, then = candidate.step, programme.as_of(candidate)
    edition = programme.store.releases.edition(subject, candidate.number)
    stale = (
        set(step.waves).intersection(pending_waves(programme, edition))
        or _settings(then, step) != _settings(programme, step)
        or any(changes(programme, then, edition))
    )
    return None if stale else candidate


def ready_candidate(programme: Programme, step: Step) -> Release | None:
    """Returns the current candidate if this step made it, and its files are as they were written."""
    candidate = current_candidate(programme, step.subject)
    if candidate is None or candidate.step != step:
        return None
    return (
        None
        if altered_files(review_folder(programme, step.subject, candidate.number), candidate)
        else candidate
    )


def current_block(programme: Programme, subject: str) -> Block | None:
    """Returns the last block if its inputs are unchanged. Seeds follow from those, so it would recur."""
    block = programme.store.blocks.last(subject)
    current = (
        block is not None
        and (programme.blocked(subject, block.wave) / "report.html").exists()
        and block.step.parent == programme.store.releases.standing(subject).live_number
        and block.inputs == inputs_digest(programme, block.step)
    )
    return block if current else None


def inputs_digest(programme: Programme, step: Step) -> str:
    """Hashes all that the step's outcome depends on."""
    receipts = programme.receipts(step.subject)
    inputs = {
        "step": step.model_dump(),
        "deliveries": {wave: [receipt.id for receipt in receipts.get(wave, [])] for wave in step.waves},
        "waivers": [waiver._asdict() for waiver in programme.store.blocks.waivers(step.subject)],
        "starting_bank": starting_bank_hashes(programme),
        "software": software(),
    }
    return digest(inputs | _settings(programme, step))


def _to_follow_anew(programme: Programme, live: Edition) -> list[str]:
    """If the roster's former ids have changed, the published waves meet the gates on ids again."""
    release = programme.store.releases.standing(live.subject).live
    then = programme.as_of(release) if release else programme
    if then is programme or then.catalogue.roster.changes == programme.catalogue.roster.changes:
        return []
    return programme.rules.wave_order(live.waves)[1:]


def _settings(programme: Programme, step: Step) -> dict[str, object]:
    marking = {wave: marking_digest(programme, step.subject, wave) for wave in step.waves}
    rules = programme.rules.model_dump(mode="json", exclude={"approval", "schedule", "dask", "encoding"})
    return {"marking": marking, "rules": rules, "roster": programme.document_hashes.get("roster.csv")}


def _check_published(programme: Programme, edition: Edition) -> None:
    subject = edition.subject
    if live := programme.store.releases.standing(subject).live:
        for wave, cause in changes(programme, programme.as_of(live), edition):
            raise InputError(
                f"Wave {wave} of {subject} is published, and {cause}. Nothing was changed. To redo that wave "
                f"and those after it, run {programme.command('run', '--recalibrate', wave, subject=subject)}."
            )


def _recalibration(programme: Programme, live: Edition, parent: int | None, first: str) -> Step | None:
    delivered = programme.receipts(live.subject)
    waves = programme.rules.wave_order([first, *delivered, *live.waves])
    redone = [wave for wave in waves[waves.index(first) :] if wave in live.waves]
    if not redone:
        return None
    kept = live.without(redone).waves
    todo = [wave for wave in waves if wave in live.waves and not (wave in kept and kept[wave].whole)]
    if not kept and not delivered.keys() & todo:
        if not delivered:
            raise InputError(
                f"Every file of {live.subject} is withdrawn, so there is nothing to recalibrate on. "
                f"Give the right files with it: {programme.command('run', 'FILE', '--recalibrate', first)}."
            )
        todo.append(next(iter(delivered)))
    # The reference group builds the bank again, even if a back-dated wave now comes before it.
    todo.sort(key=lambda wave: live.pin is None or wave != live.pin.reference_wave)
    return Step(subject=live.subject, parent=parent, waves=tuple(todo), recalibrated=tuple(redone))
