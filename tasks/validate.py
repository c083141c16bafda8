"""Marks a wave and checks its data."""

import logging
from collections.abc import Sequence

from irt.errors import InputError
from irt.files.text import listing
from irt.results.edition import Edition
from programme.intake import Catalogue, Delivery
from programme.rules import Rules
from programme.waves import MarkedWave, mark_wave
from tasks.stage import stage

log = logging.getLogger("vertiscale")


@stage("validate {edition.subject} {wave}")
def validate(
    wave: str,
    deliveries: Sequence[Delivery],
    rules: Rules,
    catalogue: Catalogue,
    edition: Edition,
    live: Edition,
) -> MarkedWave:
    if unknown := sorted(rules.priors.difficulties.keys() - {e.item_id for e in catalogue.items.entries}):
        raise InputError(f"`priors.difficulties` names {listing(unknown)}, which items.csv does not.")
    once_scored = [grade for own, grade in live.groups if own == wave]
    marked = mark_wave(wave, deliveries, rules, catalogue, edition, once_scored=once_scored)
    sizes = ", ".join(f"{len(group):,} in grade {grade}" for grade, group in marked.groups.items())
    log.info("%s %s: checking the answers of %s", edition.subject, wave, sizes)
    return marked.checked()
