"""Marks a wave and checks its data."""

import logging

from programme.draft import WaveDraft
from programme.findings import found
from tasks.stage import stage

log = logging.getLogger("vertiscale")


@stage("validate {draft.subject} {draft.wave}")
def validate(draft: WaveDraft) -> None:
    sizes = ", ".join(f"{len(group):,} in grade {grade}" for grade, group in draft.marked.groups.items())
    log.info("%s %s: checking the answers of %s", draft.subject, draft.wave, sizes)
    draft.require(found("data", draft.marked.check().gates))
