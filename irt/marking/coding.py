"""Finds single sheets that are coded otherwise than the keys, and would earn the lowest score for it."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from irt.marking.group import Group

_FEWEST_FOREIGN = 5
# On fewer answers a student may honestly keep to one option and a code.
_FEWEST_SCORES = 10
# An option that is no item's key is still chosen this often on the sheets that follow the keys.
_SHARE_OF_AN_OPTION = 0.01


def choice_items(group: Group) -> list[int]:
    uses = Counter(key for entry in group.entries for key in entry.key)
    # A longer key that no other item has is free text, against which anything is an honest wrong answer.
    return [
        item
        for item, entry in enumerate(group.entries)
        if entry.key and all(len(key) == 1 or uses[key] > 1 for key in entry.key)
    ]


def miscoded_sheets(group: Group) -> np.ndarray:
    """bool[student]"""
    items = [item for item in choice_items(group) if not group.entries[item].options]
    miscoded = np.zeros(len(group), bool)
    if not items:
        return miscoded
    spelling, names = pd.factorize(group.spellings)
    keys = {key for item in items for key in group.entries[item].key}
    given, answered = group.given[:, items], group.outcomes[:, items] >= 0
    answers = answered.sum(axis=1)

    def cells(kind: np.ndarray) -> np.ndarray:
        return kind[spelling][given] & answered

    foreign = np.array([not (name in keys or _is_double_mark(name, keys)) for name in names])
    usual = 2 * cells(foreign).sum(axis=1) <= answers
    if not usual.all():
        counts = np.bincount(spelling[given[usual][answered[usual]]], minlength=len(names))
        strange = cells(foreign & (counts <= _SHARE_OF_AN_OPTION * counts.sum()))
        count = strange.sum(axis=1)
        for student in np.flatnonzero((2 * count > answers) & (count >= _FEWEST_FOREIGN)):
            written = set(names[spelling[given[student, strange[student]]]])
            # One mark all the way down stands for no answer, and wrong free text seldom repeats.
            miscoded[student] = len(written) > 1 and (
                2 * len(written) <= count[student] or max(map(len, written)) == 1
            )
    if "1" in keys and "0" not in keys and len(keys) > 2:
        # Right and wrong in place of options 1 to 4.
        zeros, ones = (cells(names == name).sum(axis=1) for name in "01")
        miscoded |= (zeros + ones == answers) & (zeros > 0) & (ones > 0) & (answers >= _FEWEST_SCORES)
    return miscoded


def _is_double_mark(answer: str, keys: set[str]) -> bool:
    marks = re.findall(r"\w", answer)
    return len(marks) > 1 and keys.issuperset(marks)
