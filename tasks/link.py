"""Puts a wave's groups on the common scale."""

import logging

from irt import linking
from tasks.stage import stage

log = logging.getLogger("vertiscale")


@stage("link {subject} {job.wave}")
def link_groups(subject: str, job: linking.LinkJob, anchors: linking.Anchors) -> linking.LinkedWave:
    log.info("%s %s: %s", subject, job.wave, "linking to the bank" if job.bank else "building the scale")
    return linking.link_groups(job, anchors)
