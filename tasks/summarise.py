"""Joins an edition's scores with who the students are, and fits each group's mean to all of them."""

import logging

from irt.results.edition import Edition
from irt.results.summary import Summary
from programme.programme import Programme
from programme.students import describe
from programme.waves import MarkedWave
from tasks.stage import stage

log = logging.getLogger("vertiscale")


@stage("summarise {marked.subject} {marked.wave}")
def summarise(programme: Programme, marked: MarkedWave, edition: Edition) -> Summary:
    """`edition` holds the wave that was marked. Its other waves come from the cache or the store."""
    log.info("%s %s: making the results", marked.subject, marked.wave)
    describe(programme, edition, marked.wave, marked.groups)
    for wave in edition.waves:
        describe(programme, edition, wave, use_cache=True)
    return programme.summary(edition)
