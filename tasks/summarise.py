"""Joins an edition's scores with who the students are, and fits each group's mean to all of them."""

from irt.results.edition import Edition
from irt.results.summary import Summary
from programme.programme import Programme
from programme.students import describe
from programme.waves import MarkedWave
from tasks.stage import stage


@stage("summarise {marked.subject} {marked.wave}")
def summarise(programme: Programme, marked: MarkedWave, edition: Edition) -> Summary:
    """`edition` holds the wave that was marked. Its other waves are marked again from the store."""
    for wave in edition.waves:
        describe(programme, edition, wave, marked.groups if wave == marked.wave else None)
    return programme.summary(edition)
