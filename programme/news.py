"""What the releases of one run brought, for the person who started it."""

from datetime import datetime
from typing import NamedTuple

import pandas as pd

from irt.gates import Gate
from programme.programme import Programme


class News(NamedTuple):
    wave: str
    added: int
    """Students who joined it after it was published."""
    warnings: list[Gate]


def news_since(programme: Programme, subject: str, start: datetime) -> list[News]:
    """Tells of each wave that was published, or published anew, since `start`."""
    releases = programme.store.releases
    standing = releases.standing(subject)
    numbers = [e.release for e in standing.history if e.action == "published" and e.happened >= start]
    if not numbers:
        return []
    before = releases.edition(subject, standing.release(numbers[0]).step.parent).waves
    live = releases.edition(subject, standing.live_number)
    news = []
    for wave in programme.rules.wave_order(live.waves):
        old, new = before.get(wave), live.waves[wave]
        if old and old.id == new.id:
            continue
        added = 0
        if old:
            now, then = (pd.Index(own.tables["scores"]["student_id"]) for own in (new, old))
            added = len(now.difference(then, sort=False))
        gates = [gate.shown for gate in live.gates_of(wave)]
        news.append(News(wave, added, [gate for gate in gates if gate.verdict == "warn"]))
    return news
