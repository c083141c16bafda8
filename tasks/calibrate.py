"""Fits each test by itself. A fit takes anonymous arrays and opens no store, so it runs on any worker."""

import logging

from irt import linking
from irt.inference.result import Fit
from tasks.stage import stage

log = logging.getLogger("vertiscale")


@stage("calibrate {subject} {job.wave} grade {grade}")
def calibrate(subject: str, job: linking.LinkJob, grade: str) -> Fit:
    log.info("%s %s: calibrating grade %s on %d items", subject, job.wave, grade, len(job.tests[grade].items))
    return linking.calibrate_test(job, grade)
