"""Finds sheets whose options are numbered from another start than the keys, such as 0 to 3 for 1 to 4.

Most of such a sheet's answers are legal, and its 0 could stand for no answer. So each sheet is read both as
written and shifted back, and the reading that explains it better wins: more right answers, and fewer values
that no key has. The sheets of a file then pool their evidence.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from irt.files.text import canonical
from irt.marking.coding import choice_items
from irt.marking.group import Group

# Beyond these most answers are foreign to the keys, which `miscoded_sheets` finds.
_SIZES = (-1, 1, -2, 2, -3, 3)
# The log Bayes factor that a shift needs.
_EVIDENCE = np.log(1000)
# A stray value that under 1% of the group's other sheets use is evidence too, for all that do use it.
_RARE, _EVIDENCE_OF_RARITY = 0.01, np.log(10)
# Dirichlet weights: of right and wrong answers, of options and each code for no answer, and of a
# guesser's liking for each value.
_RIGHT_AND_WRONG, _OPTION, _CODE, _LIKING = (3, 2), 3, 0.2, 0.5
_SHARE_OF_GUESSERS = 0.01
_NO_PLACE = -128


class _Shift(NamedTuple):
    size: int
    evidence: np.ndarray
    """[student]: the log likelihood ratio of the sheet shifted back against the sheet as written."""
    stray: np.ndarray
    """bool[student]: the sheet has a value that no key has and that this shift would explain."""


def shifted_sheets(group: Group) -> np.ndarray:
    """int[student]: how far above the keys' numbering each sheet's lies; 0 for a sound one."""
    sizes, strongest = np.zeros(len(group), int), np.zeros(len(group))
    batches = group.students.groupby("batch").indices.values()
    for shift in (*_shifts(group, "-?[0-9]{1,2}"), *_shifts(group, "[A-Z]")):
        strays = shift.stray.sum()
        for rows in batches:
            # Apart, so that a file's many plain sheets do not drown out its few with a stray value.
            suspects, plain = rows[shift.stray[rows]], rows[~shift.stray[rows]]
            rare = strays - len(suspects) < _RARE * (len(group) - len(suspects))
            for own, for_all in ((suspects, rare * _EVIDENCE_OF_RARITY), (plain, 0)):
                evidence = shift.evidence[own]
                found = own[_likely_shifted(evidence, for_all) & (evidence > strongest[own])]
                sizes[found], strongest[found] = shift.size, shift.evidence[found]
    return sizes


def _likely_shifted(evidence: np.ndarray, for_all: float) -> np.ndarray:
    """Either all of the sheets are shifted, for which `for_all` is further evidence, or single ones are.

    Shares in between are not tried: weak students who fall for the same distractors would pass for one.
    """
    if evidence.sum() + for_all > _EVIDENCE:
        return np.ones(len(evidence), bool)
    return evidence > _EVIDENCE + np.log(max(len(evidence), 1))


def _place(answer: str, kind: str) -> int:
    if not re.fullmatch(kind, answer):
        return _NO_PLACE
    return ord(answer) if answer.isalpha() else int(answer)


def _shifts(group: Group, kind: str) -> Iterator[_Shift]:
    """On the items whose keys match the pattern `kind`."""
    keys = {item: {_place(key, kind) for key in group.entries[item].key} for item in choice_items(group)}
    keys = {item: own for item, own in keys.items() if _NO_PLACE not in own}
    options = set().union(*keys.values())
    if len(options) < 2:
        return
    # Declared codes are read too: `omitted: 0` would hide a quarter of a shifted sheet.
    places = np.array([_place(canonical(raw), kind) for raw in group.vocabulary], np.int8)
    near = {option + shift for option in options for shift in (0, *_SIZES)}
    counts = {value: np.zeros(len(group), np.int16) for value in near}
    right = {shift: np.zeros(len(group), np.int16) for shift in (0, *_SIZES)}
    for item, own in keys.items():
        column = places[group.given[:, item]]
        for value in near.intersection(places.tolist()):
            chosen = column == value
            counts[value] += chosen
            for shift in right.keys() & {value - key for key in own}:
                right[shift] += chosen
    for shift in _SIZES:
        moved = {option + shift for option in options}
        seen = {value: counts[value] for value in sorted(options | moved)}
        as_written = np.logaddexp(
            _reading(seen, options, right[0]) + np.log(1 - _SHARE_OF_GUESSERS),
            _dirichlet(list(seen.values()), [_LIKING] * len(seen)) + np.log(_SHARE_OF_GUESSERS),
        )
        stray = np.any([counts[value] for value in moved - options], axis=0)
        yield _Shift(shift, _reading(seen, moved, right[shift]) - as_written, stray)


def _reading(counts: dict[int, np.ndarray], options: set[int], right: np.ndarray) -> np.ndarray:
    """Each sheet's log likelihood if these are the options, and its other values stand for no answer."""
    answers = np.sum([counts[option] for option in options], axis=0)
    codes = [count for value, count in counts.items() if value not in options]
    wrong = answers - right
    return (
        _dirichlet([answers, *codes], [_OPTION] + [_CODE] * len(codes))
        + _dirichlet([right, wrong], _RIGHT_AND_WRONG)
        - wrong * np.log(len(options) - 1)
    )


def _dirichlet(counts: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    """The log probability of a sequence with these counts, when each sheet has shares of its own."""

    def rising(weight: float, count: np.ndarray) -> np.ndarray:
        return (gammaln(weight + np.arange(count.max() + 1)) - gammaln(weight))[count]

    return sum(map(rising, weights, counts)) - rising(sum(weights), np.sum(counts, axis=0))
