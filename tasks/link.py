"""Puts a wave's groups on the common scale, and judges the result."""

import logging

from irt import linking
from irt.checking import check_fit
from programme.draft import LinkJob, WaveDraft
from tasks.stage import stage

log = logging.getLogger("vertiscale")


@stage("link {job.subject} {job.wave}")
def link_groups(job: LinkJob, anchors: linking.Anchors) -> linking.LinkedWave:
    log.info("%s %s: %s", job.subject, job.wave, "linking to the bank" if job.bank else "building the scale")
    return linking.link_groups(
        job.wave, job.tests, anchors, field_test=job.field_test, options=job.options, limits=job.limits
    )


@stage("gate {job.subject} {job.wave} link")
def gate_link(draft: WaveDraft, job: LinkJob, linked: linking.LinkedWave) -> None:
    draft.add_link(job, linked)
    checks = check_fit(linked.groups, linked.fit, job.limits, item_names=linked.anchors.true_ids)
    draft.bank(job, linked, checks)
