"""Finds the anchors that have drifted."""

import logging

from irt import linking
from irt.files.text import listing
from irt.inference.result import Fit
from programme.draft import LinkJob, WaveDraft
from tasks.stage import stage

log = logging.getLogger("vertiscale")


@stage("screen anchors {job.subject} {job.wave}")
def screen_anchors(draft: WaveDraft, job: LinkJob, separate: dict[str, Fit]) -> linking.Anchors:
    anchors = linking.screen_anchors(
        {grade: job.operational(grade) for grade in job.tests},
        separate,
        job.bank,
        records=draft.edition.link_records,
        barred=job.barred,
        screening=job.screening,
        reference=job.reference,
        limits=job.limits,
    )
    if dropped := anchors.table["item_id"][anchors.table["status"] == "dropped"].unique().tolist():
        log.info("%s %s: dropped for drift: %s", job.subject, job.wave, listing(dropped))
    draft.add_anchors(anchors)
    return anchors
