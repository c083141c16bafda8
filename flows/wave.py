"""The path of a wave, from stored answers to a release."""

from prefect import flow
from prefect.states import Completed, State

from irt.errors import Blocked
from programme.draft import WaveDraft
from programme.edition import Edition
from programme.planning import starting_point
from programme.programme import Programme
from programme.status import awaiting_approval
from programme.step import Step
from tasks.announce import progress_bar
from tasks.calibrate import calibrate_each, gate_calibrations
from tasks.link import gate_link, link_groups
from tasks.publish import prepare, publish, report_block
from tasks.score import score
from tasks.screen import screen_anchors
from tasks.stage import guarded, result
from tasks.validate import validate


@flow(name="vertiscale-wave", flow_run_name="{step.label}", persist_result=False)
@guarded
def process_step(folder: str, step: Step) -> State:
    """One wave, or all the waves of a recalibration, become one release or none."""
    programme = Programme.open(folder)
    edition = starting_point(programme, step)
    for wave in filter(programme.receipts(step.subject).__contains__, step.waves):
        draft = WaveDraft(programme, edition, wave)
        try:
            edition = process_wave(draft)
        except Blocked as error:
            raise Blocked(report_block(draft, step, error), error.gates) from None
    release = prepare(programme, step, edition)
    if release is None:
        return Completed(name="Unchanged", message="It came out the same as the live release.")
    if programme.rules.approval == "manual":
        return Completed(name="AwaitingApproval", message=awaiting_approval(programme, release).message)
    publish(programme, release)
    return Completed(name="Published", message=f"Release {release.number} of {step.subject} is live.")


def process_wave(draft: WaveDraft) -> Edition:
    progress = progress_bar(f"{draft.subject} {draft.wave}")
    validate(draft)
    progress(15)
    while job := draft.next_job():
        separate = calibrate_each(job)
        gate_calibrations(draft, job, separate)
        anchors = screen_anchors(draft, job, separate)
        progress(50)
        linked = result(link_groups.submit(job, anchors))
        gate_link(draft, job, linked)
        progress(85)
    edition = score(draft)
    progress(100)
    return edition
