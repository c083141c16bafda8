"""What a subject's next step is, and the edition that it starts from."""

from dataclasses import replace

from irt.errors import InputError
from programme.bank import starting_bank_hashes, with_starting_bank
from programme.changes import check_pin, check_published
from programme.edition import Edition
from programme.hashing import digest
from programme.programme import Programme
from programme.provenance import software
from programme.publishing.folders import altered_files, review_folder
from programme.step import Step
from programme.store.blocks import Block
from programme.store.releases import Release, Standing
from programme.waves import marking_digest


def pending_waves(programme: Programme, live: Edition) -> list[str]:
    """In order, those whose deliveries are not the ones that were published."""
    delivered = {
        wave: {r.id for r in receipts} for wave, receipts in programme.receipts(live.subject).items()
    }
    published = {wave: set(result.delivery_ids) for wave, result in live.results.items()}
    return [
        wave
        for wave in programme.rules.wave_order(delivered | published)
        if delivered.get(wave) != published.get(wave)
    ]


def next_step(
    programme: Programme, subject: str, standing: Standing, recalibrate: str | None = None
) -> Step | None:
    live = programme.store.releases.edition(subject, standing.live_number)
    check_pin(programme, live)
    if recalibrate and (step := _recalibration(programme, live, standing, recalibrate)):
        return step
    if candidate := current_candidate(programme, standing):
        return candidate.step
    check_published(programme, live)
    waves = pending_waves(programme, live)[:1]
    if waves or (standing.live and standing.live.presentation != presentation(programme, live)):
        return Step(subject=subject, parent=standing.live_number, waves=tuple(waves))
    return None


def current_candidate(programme: Programme, standing: Standing) -> Release | None:
    """The prepared release, unless something that it was made from has changed since."""
    candidate = standing.candidate
    if candidate and _is_current(programme, standing, candidate.step, candidate.inputs):
        return candidate
    return None


def ready_candidate(programme: Programme, standing: Standing) -> Release | None:
    """The current candidate, if its files are as they were written."""
    candidate = current_candidate(programme, standing)
    if candidate and not altered_files(
        review_folder(programme, candidate.subject, candidate.number), candidate
    ):
        return candidate
    return None


def current_block(programme: Programme, subject: str, standing: Standing) -> Block | None:
    """The last block, if trying again would end the same way. Seeds follow from the inputs, so it would."""
    block = programme.store.blocks.last(subject)
    if block is None or not (programme.blocked(subject, block.wave) / "report.html").exists():
        return None
    return block if _is_current(programme, standing, block.step, block.inputs) else None


def _is_current(programme: Programme, standing: Standing, step: Step, inputs: str) -> bool:
    return step.parent == standing.live_number and inputs == inputs_digest(programme, step)


def _recalibration(programme: Programme, live: Edition, standing: Standing, first: str) -> Step | None:
    delivered = programme.receipts(live.subject)
    waves = programme.rules.wave_order([first, *delivered, *live.results])
    redone = [wave for wave in waves[waves.index(first) :] if wave in live.results]
    if not redone:
        return None
    kept = live.without(redone)
    todo = [
        wave
        for wave in waves
        if wave in live.results and not (wave in kept.results and kept.results[wave].whole)
    ]
    if not kept.results and not delivered.keys() & todo:
        if not delivered:
            raise InputError(
                f"Every file of {live.subject} is withdrawn, so there is nothing to recalibrate on. "
                f"Give the right files with it: {programme.command('run', 'FILE', '--recalibrate', first)}."
            )
        todo.append(next(iter(delivered)))
    # The reference group builds the scale again, even if a back-dated wave now comes before it.
    todo.sort(key=lambda wave: live.pin is None or wave != live.pin.reference_wave)
    return Step(
        subject=live.subject, parent=standing.live_number, waves=tuple(todo), recalibrated=tuple(redone)
    )


def starting_point(programme: Programme, step: Step) -> Edition:
    """What the step keeps of the live release, once that is known to be still sound."""
    live = programme.store.releases.edition(step.subject, step.parent)
    check_pin(programme, live)
    edition = live.without(step.recalibrated) if step.recalibrated else live
    check_published(programme, edition)
    emptied = set(step.waves) - programme.receipts(step.subject).keys()
    results = {wave: result for wave, result in edition.results.items() if wave not in emptied}
    return with_starting_bank(programme, replace(edition, results=results))


def inputs_digest(programme: Programme, step: Step) -> str:
    """Of all that the step's outcome depends on."""
    subject, receipts = step.subject, programme.receipts(step.subject)
    waves = [
        (
            [receipt.id for receipt in receipts.get(wave, [])],
            marking_digest(programme, subject, wave, receipts.get(wave, [])),
            sorted(programme.store.blocks.waivers(subject, wave).items()),
        )
        for wave in step.waves
    ]
    bank = starting_bank_hashes(programme)
    return digest(step.model_dump(), waves, bank, programme.rules.on_results(), software())


def presentation(programme: Programme, edition: Edition) -> str:
    """Of the rules that shape a release's files and move no score."""
    rules = programme.rules
    grades = rules.grade_order(grade for _, grade in edition.groups)
    return digest(rules.wave_order(edition.results), grades, rules.growth, rules.report.min_group_size)
