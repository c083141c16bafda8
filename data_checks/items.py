"""The checks on each item's answers. Its key is checked in `irt.checking.keys`, which `irt.fit` uses too."""

from collections.abc import Iterator

import numpy as np

from data_checks.limits import DataLimits
from irt.checking.keys import MIN_STUDENTS
from irt.files.text import listing, spell_scores
from irt.gates import Gate, at_least, at_most
from irt.marking.group import LEFT_BLANK, NOT_REACHED, OMITTED, Group
from irt.patterns import rows_where


def item_gates(group: Group, item: int, correlation: float, limits: DataLimits) -> Iterator[Gate]:
    entry, spec = group.entries[item], group.items[item]
    outcomes = group.outcomes[:, item][rows_where(group.students["calibrated"].to_numpy())]
    tally = np.array([np.count_nonzero(outcomes == kind) for kind in range(NOT_REACHED, spec.categories)])
    blank, omitted, not_reached = (tally[code - NOT_REACHED] for code in (LEFT_BLANK, OMITTED, NOT_REACHED))
    counts = tally[-NOT_REACHED:]
    answered = counts.sum()
    counts[0] += blank + omitted
    if (n := counts.sum()) < MIN_STUDENTS:
        return
    if group.counted[item]:
        if entry.key and answered >= MIN_STUDENTS:
            key = f"key {listing(entry.key)}"
            yield at_most("key_unused", answered * (not counts[1]), 0, f"nobody chose the {key}").about(
                part=key
            )
        detail = f"{blank / n:.0%} of the students left it blank, which counts as wrong"
        yield at_most("stray_marks", blank / n, 0.95, detail)
    rate = (blank + omitted + not_reached) / (n + not_reached)
    yield at_most("omit_rate", rate, limits.max_omit_rate, f"{rate:.0%} omitted or not reached", "warn")
    constant = (counts > 0).sum() < 2
    yield at_most("constant_items", constant, 0, "everyone has the same score", "warn")
    if not constant:
        unused = [score for score, count in zip(spec.scores, counts, strict=True) if not count]
        yield at_most("unused_categories", len(unused), 0, f"nobody scored {spell_scores(unused)}", "warn")
        mean = counts @ np.arange(spec.categories) / n / (spec.categories - 1)
        yield at_most("extreme_items", max(mean, 1 - mean), 0.97, f"mean score {mean:.1%}", "warn")
    if np.isfinite(correlation):
        yield at_least("flat_items", correlation, 0.05, f"item-rest correlation {correlation:.2f}", "warn")
