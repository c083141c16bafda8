"""Finds the anchors that have drifted."""

import logging

from irt import linking
from irt.files.text import listing
from irt.inference.result import Fit
from tasks.stage import stage

log = logging.getLogger("vertiscale")


@stage("screen anchors {subject} {job.wave}")
def screen_anchors(subject: str, job: linking.LinkJob, separate: dict[str, Fit]) -> linking.Anchors:
    anchors = linking.screen(job, separate)
    if dropped := anchors.table["item_id"][anchors.table["status"] == "dropped"].unique().tolist():
        log.info("%s %s: dropped for drift: %s", subject, job.wave, listing(dropped))
    return anchors
