"""The path of a wave, from stored answers to a release."""

from irt.errors import Blocked
from irt.gatekeeper import Gatekeeper
from irt.linking import LinkJob
from irt.results.edition import Edition
from programme.planning import starting_point
from programme.programme import Programme
from programme.status import awaiting_approval
from programme.step import Step
from programme.waves import MarkedWave
from tasks.announce import progress_bar
from tasks.bank import check_link, with_calibration
from tasks.calibrate import calibrate
from tasks.choose import choose_models
from tasks.compare import compare
from tasks.jobs import late_items_job, new_groups_job
from tasks.link import link_groups
from tasks.publish import prepare, publish, report_block
from tasks.score import score
from tasks.screen import screen_anchors
from tasks.stage import Ending, stage
from tasks.summarise import summarise
from tasks.validate import validate


@stage("{step.label}", subflow="vertiscale-wave")
def process_step(folder: str, step: Step) -> Ending:
    """One wave, or all the waves of a recalibration, become one release or none."""
    programme = Programme.open(folder)
    edition = starting_point(programme, step)
    for wave in filter(programme.receipts(step.subject).__contains__, step.waves):
        require = Gatekeeper(wave, programme.store.blocks.waivers(step.subject))
        try:
            edition = process_wave(programme, edition, wave, require)
        except Blocked as error:
            require.note(error)
            raise Blocked(report_block(programme, step, require), error.gates) from None
    release = prepare(programme, step, edition)
    if release is None:
        return Ending("Unchanged", "It came out the same as the live release.")
    if programme.rules.approval == "manual":
        return Ending("AwaitingApproval", awaiting_approval(programme, release).message)
    publish(programme, release)
    return Ending("Published", f"Release {release.number} of {step.subject} is live.")


def process_wave(programme: Programme, edition: Edition, wave: str, require: Gatekeeper) -> Edition:
    """Returns the edition with this wave in it. Nothing is stored until the whole step has passed."""
    subject, rules, releases = edition.subject, programme.rules, programme.store.releases
    progress = progress_bar(f"{subject} {wave}")

    def link(marked: MarkedWave, job: LinkJob | None, edition: Edition) -> Edition:
        if job is None:
            return edition
        job = require(choose_models(marked, require(job), live))
        separate = require.each(calibrate.map({grade: (subject, job, grade) for grade in job.tests}))
        anchors = require(screen_anchors(subject, job, separate))
        progress(50)
        linked = require(link_groups.on_worker(subject, job, anchors))
        calibration = require(check_link(marked, job, separate, linked, edition, releases.versions(subject)))
        return with_calibration(edition, calibration, marked, job)

    live, catalogue = releases.live_edition(subject), programme.catalogue
    marked = require(validate(wave, programme.deliveries(subject, wave), rules, catalogue, edition, live))
    progress(15)
    edition = link(marked, new_groups_job(marked, edition, live), edition)
    for grade in marked.groups:
        edition = link(marked, late_items_job(marked, edition, grade), edition)
    progress(85)
    scored = require(score(marked, edition))
    summary = summarise(programme, marked, edition.with_wave(scored))
    scored = require(compare(marked, summary))
    progress(100)
    return edition.with_wave(scored)
