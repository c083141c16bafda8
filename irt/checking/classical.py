"""Classical item statistics. They need no model, and describe every student who has a score."""

from collections import Counter

import numpy as np
import pandas as pd

from irt.files.text import canonical
from irt.labels import natural_sorted
from irt.marking.group import NOT_PRESENTED, NOT_REACHED, SCORED, Group
from irt.patterns import rows_where

BLANK, OTHER = "(blank)", "(other)"
# A rare typed answer is one student's own words, so it is counted under OTHER and never quoted.
_LEAST_TO_QUOTE, _MOST_QUOTED = 10, 6
_COLUMNS = ["item_id", "n", "proportion", "item_rest", "answer", "correct", "share"]


def item_statistics(group: Group) -> pd.DataFrame:
    """Returns a row for each item of `group` and each answer to it. An item's own figures repeat in its rows.

    `proportion` is the mean share of the item's points, and `item_rest` the correlation of its points with
    those on the other items that count. Each of those is measured from its own mean, and the results are
    averaged, so that booklets of any difficulty compare. With one booklet this is the textbook's figure.
    """
    scored = (group.students["status"] == SCORED).to_numpy()

    def answers(item: int) -> tuple[np.ndarray | slice, np.ndarray]:
        seen = scored & (group.outcomes[:, item] != NOT_PRESENTED)
        students = rows_where(
            seen if group.not_reached_is_wrong else seen & (group.outcomes[:, item] != NOT_REACHED)
        )
        scores = np.subtract(group.items[item].scores, group.items[item].scores[0])
        return students, scores.take(np.maximum(group.outcomes[:, item][students], 0))

    total, count = np.zeros((2, len(group)))
    for item in np.flatnonzero(group.counted).tolist():
        students, points = answers(item)
        total[students] += points - points.sum() / max(len(points), 1)
        count[students] += 1
    rows = []
    for item, (spec, counted) in enumerate(zip(group.items, group.counted, strict=True)):
        students, points = answers(item)
        if len(points):
            others = np.maximum(count[students] - counted, 1)
            rest = (total[students] - counted * (points - points.mean())) / others
            varies = np.ptp(points) > 0 and np.ptp(rest) > 1e-9
            item_rest = np.corrcoef(points, rest)[0, 1] if varies else np.nan
            figures = spec.item_id, len(points), points.mean() / np.ptp(spec.scores), item_rest
            best = group.entries[item].key or (f"{spec.scores[-1]:g}",)
            for answer, chosen in _counts(group, item, students).items():
                rows.append((*figures, answer, int(answer in best), chosen / len(points)))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _counts(group: Group, item: int, students: np.ndarray | slice) -> dict[str, int]:
    """Counts the students who gave each option of a keyed item, or who earned each score of any other."""
    entry, scores, outcomes = group.entries[item], group.items[item].scores, group.outcomes[:, item][students]
    answered = outcomes >= 0
    if entry.key:
        given, spelled = np.bincount(group.given[:, item][students][answered]), Counter[str]()
        for code in np.flatnonzero(given):
            spelled[canonical(group.vocabulary[code])] += int(given[code])
        common = [answer for answer, n in spelled.most_common(_MOST_QUOTED) if n >= _LEAST_TO_QUOTE]
        named = natural_sorted({*entry.key, *(entry.options or common)})
        counts = {answer: spelled[answer] for answer in named}
    else:
        counts = {
            f"{score:g}": int(np.count_nonzero(outcomes == place)) for place, score in enumerate(scores)
        }
    blanks = int(np.count_nonzero(~answered))
    rest = {OTHER: len(outcomes) - blanks - sum(counts.values()), BLANK: blanks}
    return counts | {answer: n for answer, n in rest.items() if n}
