"""Compares each file or school with the rest of its group, to find columns that hold other items.

Shifted columns leave every value legal and, in scored data, every correlation positive. What gives them
away is the profile: the answers in each column fit the neighbouring item better than their own.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from data_checks.batches import BatchCells
from data_checks.gates import STRONG_EVIDENCE, placed
from irt.gates import Gate, at_most
from irt.marking.group import Group

_MIN_STUDENTS = 5
_MIN_REFERENCE = 30
_MIN_COLUMNS = 5
_MAX_VALUES = 12
_MAX_LAG = 2
# A school shows at least this much of the differences between items, unless it does little but guess.
_WEAKEST_PROFILE = 0.4


def source_gates(group: Group, batches: list[BatchCells]) -> Iterator[Gate]:
    sources = list(_sources(group, batches))
    if not sources:
        return
    values, width = _values(group)
    wrong_values = values * (group.outcomes == 0)
    everyone, all_wrong = _counts(values, width), _counts(wrong_values, width)
    counts = np.array([_counts(values[source.students], width) for source in sources])
    usable = (counts.sum(axis=2) > 0) & ((everyone - counts).sum(axis=2) >= _MIN_REFERENCE)
    # A programme may have thousands of schools, so those with the same columns are compared at once.
    alike = defaultdict(list)
    for place, source in enumerate(sources):
        if len(order := source.items[usable[place, source.items]]) >= _MIN_COLUMNS:
            alike[tuple(order.tolist())].append(place)
    found: dict[int, list[Gate]] = {}
    for items, places in alike.items():
        own = counts[places].take(items, axis=1)
        others = everyone.take(items, axis=0) - own
        findings = zip(places, *_best_shifts(own, others), _unlikeness(own, others), strict=True)
        for row, (place, evidence, start, lag, unlike) in enumerate(findings):
            shift = (
                f"from item {group.items[items[start]].item_id} on, its answers fit the items "
                f"{abs(lag)} {'later' if lag > 0 else 'earlier'}, judging by the rest of the grade"
            )
            guessed = False
            if unlike > STRONG_EVIDENCE:
                wrong = _counts(wrong_values[sources[place].students], width).take(items, axis=0)
                guessed = _are_guesses(own[row], others[row], wrong, all_wrong.take(items, axis=0) - wrong)
            found[place] = [
                at_most("shifted_columns", evidence, STRONG_EVIDENCE, shift),
                _paper_gate(unlike, guessed),
            ]
    for place in sorted(found):
        yield from placed(found[place], sources[place].scope)


def _sources(group: Group, batches: list[BatchCells]) -> Iterator[BatchCells]:
    """Yields each batch, and within it the students of each value of each attribute."""
    for scope, rows, items in batches:
        parts = {scope: rows}
        for name, column in group.attributes.iloc[rows].items():
            for value, own in column.groupby(column).indices.items():
                if len(own) < len(rows):
                    part = f"{scope.part}, {name} {value}".removeprefix(", ")
                    parts[scope._replace(part=part)] = rows[own]
        for own_scope, students in parts.items():
            if _MIN_STUDENTS <= len(students) <= min(len(group) / 2, len(group) - _MIN_REFERENCE):
                yield BatchCells(own_scope, students, items)


def _values(group: Group) -> tuple[np.ndarray, int]:
    """[student, item]: the answers among the commonest values, from 1; 0 for no answer."""
    spelling, names = pd.factorize(group.spellings)
    uses = sum(np.bincount(column, minlength=len(spelling)) for column in group.given.T) + np.zeros(
        len(spelling)
    )
    ranks = np.argsort(np.argsort(-np.bincount(spelling, uses), kind="stable"))
    lookup = (np.minimum(ranks, _MAX_VALUES)[spelling] + 1).astype(np.uint8)
    return np.ascontiguousarray(lookup[group.given] * (group.outcomes >= 0)), min(len(names), _MAX_VALUES + 1)


def _counts(values: np.ndarray, width: int) -> np.ndarray:
    """[item, value]"""
    return np.stack([(values == value).sum(axis=0) for value in range(1, width + 1)], axis=1).astype(float)


def _shares(counts: np.ndarray) -> np.ndarray:
    """Here and below, arrays are [..., item, value], with any sources in front."""
    overall = (counts.sum(axis=-2, keepdims=True) + 1e-3) / counts.sum(axis=(-2, -1), keepdims=True)
    smoothed = counts + 2 * overall
    return smoothed / smoothed.sum(axis=-1, keepdims=True)


def _tilted(own: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """`shares`, with each value's odds scaled alike in every item to match a stronger or weaker school."""
    sizes, totals = own.sum(axis=-1, keepdims=True), own.sum(axis=-2, keepdims=True) + 1e-6
    for _ in range(12):
        shares = shares * totals / (sizes * shares).sum(axis=-2, keepdims=True)
        shares /= shares.sum(axis=-1, keepdims=True)
    return shares


def _deviances(own: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """[..., item]: the log likelihood lost against a perfect fit."""
    observed = np.maximum(own, 1e-300) / own.sum(axis=-1, keepdims=True)
    return (own * np.log(observed / _tilted(own, shares))).sum(axis=-1)


def _best_shifts(own: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each source, the evidence, first column and lag of the best shift of all columns from one on."""
    (sources, items, _), shares = own.shape, _shares(others)
    in_place = _deviances(own, shares)
    freedom = np.maximum((others > 0).sum(axis=(1, 2)) - items, 1)[:, None]
    best, starts, lags = np.zeros(sources), np.zeros(sources, int), np.ones(sources, int)
    for lag in (*range(-_MAX_LAG, 0), *range(1, _MAX_LAG + 1)):
        first, end = max(0, -lag), items - max(0, lag)
        if end - first < _MIN_COLUMNS:
            continue
        unmoved, moved = (
            in_place[:, first:end],
            _deviances(own[:, first:end], shares[:, first + lag : end + lag]),
        )
        before, after = (np.cumsum(deviances[:, ::-1], axis=1)[:, ::-1] for deviances in (unmoved, moved))
        # A large school differs from the rest for real reasons too. The shift must explain most of that, and
        # its evidence is divided by the overdispersion that remains.
        dispersion = np.maximum(2 * (unmoved.sum(axis=1, keepdims=True) - before + after) / freedom, 1)
        evidence = np.where(after < before / 3, (before - after) / dispersion, 0)
        evidence = evidence[:, : end - first - _MIN_COLUMNS + 1]
        better = evidence.max(axis=1) > best
        best[better], lags[better] = evidence[better].max(axis=1), lag
        starts[better] = first + evidence[better].argmax(axis=1)
    return best, starts, lags


def _unlikeness(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each source, the evidence that its answers do not follow the others' profile even faintly."""
    flat = _flat(others)
    faint = _WEAKEST_PROFILE * _shares(others) + (1 - _WEAKEST_PROFILE) * flat
    return np.fmax(0.0, (_deviances(own, faint) - _deviances(own, flat)).sum(axis=1))


def _are_guesses(own: np.ndarray, others: np.ndarray, own_wrong: np.ndarray, wrong: np.ndarray) -> bool:
    """A very weak school gets every item right about equally often, and falls for the usual distractors."""
    missed = own_wrong.sum() / own.sum()
    guessing = missed * _shares(wrong + 1e-3) + (1 - missed) * _shares(others - wrong + 1e-3)
    own_marks, marks = (
        np.stack([part.sum(axis=1), (whole - part).sum(axis=1)], axis=1)
        for whole, part in ((own, own_wrong), (others, wrong))
    )
    # Another paper gives about 1 in each, and a very weak school 0.5 in options and 0.1 in marks.
    return _pattern(own, others, guessing) + _pattern(own_marks, marks, _flat(marks)) < 1


def _paper_gate(unlike: float, guessed: bool) -> Gate:
    """Blocks answers that do not follow the others' profile, unless they look like a very weak school's."""
    if guessed:
        return at_most("guessed_answers", unlike, STRONG_EVIDENCE, "its answers look like guesses", "warn")
    detail = "its answers bear no resemblance to those of the rest of the grade"
    return at_most("other_paper", unlike, STRONG_EVIDENCE, detail)


def _flat(counts: np.ndarray) -> np.ndarray:
    return np.broadcast_to(_shares(counts).mean(axis=-2, keepdims=True), counts.shape)


def _pattern(own: np.ndarray, others: np.ndarray, guessing: np.ndarray) -> float:
    """How much surely differs from item to item beyond guessing, as a share of what does among the others."""
    mixtures = (
        weight * _shares(others) + (1 - weight) * guessing for weight in np.linspace(0, _WEAKEST_PROFILE, 5)
    )
    unexplained = min(_deviances(own, shares).sum() for shares in mixtures)
    by_chance = ((others > 0).sum() - len(others)) / 2 + STRONG_EVIDENCE
    return (unexplained - by_chance) / (_deviances(others, _flat(others)).sum() * own.sum() / others.sum())
