"""Fits each test by itself. A fit takes anonymous arrays and opens no store, so it runs on any worker."""

import logging

from irt.inference.calibration import calibrate as fit_groups
from irt.inference.options import Options
from irt.inference.result import Fit
from irt.responses import Responses
from programme.draft import LinkJob, WaveDraft
from tasks.stage import result, stage

log = logging.getLogger("vertiscale")


@stage("calibrate {subject} {wave} grade {grade}")
def calibrate(subject: str, wave: str, grade: str, test: Responses, options: Options) -> Fit:
    log.info("%s %s: calibrating grade %s on %d items", subject, wave, grade, len(test.items))
    return fit_groups({grade: test}, options=options)


def calibrate_each(job: LinkJob) -> dict[str, Fit]:
    futures = {
        grade: calibrate.submit(job.subject, job.wave, grade, job.operational(grade), job.options)
        for grade in job.tests
    }
    return {grade: result(future) for grade, future in futures.items()}


@stage("gate {job.subject} {job.wave} calibrations")
def gate_calibrations(draft: WaveDraft, job: LinkJob, separate: dict[str, Fit]) -> None:
    draft.add_separate(job, separate)
