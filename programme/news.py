"""What the releases of one run brought, for the person who started it."""

from datetime import datetime
from typing import NamedTuple

import pandas as pd

from irt.gates import Gate
from programme.programme import Programme
from programme.publishing.comparison import compare

_COUNTS = ["scores_moved", "levels_moved", "added", "removed"]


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


def consequences(programme: Programme, subject: str, old: int | None, new: int) -> str:
    """Says how many earlier scores release `new` moves from release `old`, and which of its gates warn."""
    releases, sentences = programme.store.releases, []
    if old is not None:
        by_wave = compare(programme, releases.standing(subject), old, new).summary
        scores, levels, added, removed = by_wave.reindex(columns=_COUNTS).sum().astype(int)
        if scores or levels:
            largest = by_wave["largest_move"].astype(float).max()
            sentences.append(f"Earlier scores moved: {scores:,}, by at most {largest:g} points.")
        else:
            sentences.append("No earlier score moved.")
        counts = {"Levels changed": levels, "Students added": added, "Students removed": removed}
        sentences += [f"{words}: {count:,}." for words, count in counts.items() if count]
    before, after = (releases.edition(subject, number) for number in (old, new))
    known = {scored.id for scored in before.waves.values()}
    gates = [
        gate for wave, own in after.waves.items() if own.id not in known for gate in after.gates_of(wave)
    ]
    if names := dict.fromkeys(gate.name for gate in gates if gate.shown.verdict == "warn"):
        sentences.append(f"Warnings: {', '.join(names)}.")
    return " ".join(sentences)
