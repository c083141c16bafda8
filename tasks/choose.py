"""Under `model: auto`, gives each new right-or-wrong item the 2PL or the 3PL."""

import logging
from dataclasses import replace

from irt.gates import of_stage
from irt.inference import choice
from irt.linking import LinkJob
from irt.models import AUTO
from irt.results.edition import Edition
from programme.waves import MarkedWave
from tasks.stage import stage

log = logging.getLogger("vertiscale")


@stage("choose models {marked.subject} {marked.wave}")
def choose_models(marked: MarkedWave, job: LinkJob, live: Edition) -> LinkJob:
    """The bank carries the choice forward. Only a stated `model: auto` makes it anew for the `live` scale."""
    by_default = "model" not in marked.rules.model_fields_set
    if marked.rules.model != AUTO or (by_default and _built_as_2pl(live)):
        return job
    published = {key: item for key, item in live.bank.items() if by_default and item.model in ("2pl", "3pl")}
    stated = {key for grade in job.tests for key in marked.groups[grade].stated_models}
    tests, options, gates = choice.choose_models(
        job.tests, job.bank or published, stated=stated, options=job.options
    )
    for gate in gates:
        log.info("%s %s: %s", marked.subject, job.wave, gate.detail)
    return replace(job, tests=tests, options=options, gates=(*job.gates, *of_stage("fit", gates)))


def _built_as_2pl(live: Edition) -> bool:
    """A programme keeps the default that its scale was built under, and that used to be the 2PL."""
    models = (own.provenance["rules"]["model"] for own in live.calibrations if "rules" in own.provenance)
    return next(models, None) == "2pl"
