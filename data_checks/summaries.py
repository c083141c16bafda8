"""Reduces all the rows of a group to the small frames that the suites validate."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from irt.checking.keys import MIN_STUDENTS, item_rest_correlations
from irt.files.group import LEFT_BLANK, NOT_PRESENTED, NOT_REACHED, OMITTED, SCORED, Group
from irt.files.text import canonical, listing, spell_scores

Row = dict[str, object]
_FEW_ANSWERS = 10
# Fewer students may have left most of a paper blank, or missed every key, for honest reasons.
_MIN_BATCH = 10


def group_row(
    group: Group, previous_size: int | None, bank: Collection[str], in_two_grades: pd.DataFrame
) -> Row:
    students = group.students
    calibrated, scored = int(students["calibrated"].sum()), (students["status"] == SCORED).to_numpy()
    counted = [entry.item_id for entry in group.entries if entry.role != "field-test"]
    shown = (group.outcomes[:, group.counted] != NOT_PRESENTED).sum(axis=1)
    return {
        "about": f"grade {group.grade}",
        "calibrated": calibrated,
        "banked": all(item_id in bank for item_id in counted) and bool(bank),
        "size": len(group),
        "previous": previous_size,
        "size_change": abs(len(group) / previous_size - 1) if previous_size else 0.0,
        "unscored": 1 - scored.mean(),
        "short_tests": int((scored & (shown < min(_FEW_ANSWERS, shown.max() / 2))).sum()),
        "two_grades": len(in_two_grades),
        "places": listing(f"{row.file} row {row.row}" for row in in_two_grades.head(3).itertuples()),
        "left_out_items": len(group.left_out),
        "left_out": listing(entry.item_id for entry in group.left_out),
    }


def item_rows(group: Group, bank: Collection[str]) -> Iterator[Row]:
    calibrated = group.students["calibrated"].to_numpy()
    correlations = item_rest_correlations(group)
    for item, (entry, spec) in enumerate(zip(group.entries, group.items, strict=True)):
        tally = np.bincount(
            group.outcomes[:, item][calibrated] - NOT_REACHED, minlength=spec.categories - NOT_REACHED
        )
        blank, omitted, not_reached = (
            int(tally[code - NOT_REACHED]) for code in (LEFT_BLANK, OMITTED, NOT_REACHED)
        )
        counts = tally[-NOT_REACHED:].copy()
        answered = int(counts.sum())
        counts[0] += blank + omitted
        n = int(counts.sum())
        judged, constant = n >= MIN_STUDENTS, (counts > 0).sum() < 2
        mean = counts @ np.arange(spec.categories) / max(n, 1) / (spec.categories - 1)
        unused = [score for score, count in zip(spec.scores, counts, strict=True) if not count]
        yield {
            "about": f"grade {group.grade}, item {entry.item_id}",
            "item_id": entry.item_id,
            "n": n,
            "new": entry.item_id not in bank,
            "key": listing(entry.key),
            "key_unused": bool(entry.key)
            and entry.role != "field-test"
            and answered >= MIN_STUDENTS
            and not counts[1],
            "stray_marks": blank / n if judged and entry.role != "field-test" else 0.0,
            "omit_rate": (blank + omitted + not_reached) / (n + not_reached)
            if n + not_reached >= MIN_STUDENTS
            else 0.0,
            "constant_items": judged and constant,
            "unused_categories": len(unused) if judged and not constant else 0,
            "unused": spell_scores(unused),
            "mean": mean,
            "extreme_items": max(mean, 1 - mean) if judged and not constant else 0.5,
            "flat_items": correlations[item] if judged and np.isfinite(correlations[item]) else 1.0,
        }


def batch_rows(group: Group) -> Iterator[Row]:
    spellings = np.array([canonical(raw) for raw in group.vocabulary], object)
    present = group.students[group.students["answered"] > 0]
    booklets = {
        form: {item for batch in batches.unique() for item in group.batches[batch].tolist()}
        for form, batches in present.groupby("form")["batch"]
    }
    for batch, own in present.groupby("batch"):
        file, form = own[["file", "form"]].iloc[0]
        lacking = booklets[form] - set(group.batches[batch].tolist())
        outcomes, given = group.outcomes[own.index], group.given[own.index]
        yield {
            "about": f"grade {group.grade}, file {file}" + (f", form {form}" if form else ""),
            "blank_rate": (outcomes == LEFT_BLANK).sum()
            / (outcomes != NOT_PRESENTED).sum()
            * (len(own) >= _MIN_BATCH),
            "answer_coding": _keys_never_written(group, outcomes, given, spellings),
            "lacking_columns": len(lacking),
            "lacking": listing(group.items[item].item_id for item in sorted(lacking)),
        }


def _keys_never_written(
    group: Group, outcomes: np.ndarray, given: np.ndarray, spellings: np.ndarray
) -> float:
    """The share of items whose key appears nowhere in a batch, as when it has letters for digits."""
    choices = [
        item for item, entry in enumerate(group.entries) if entry.key and len(max(entry.key, key=len)) == 1
    ]
    answered = outcomes[:, choices] >= 0
    if answered.sum() < _FEW_ANSWERS:
        return 0.0
    used = np.zeros(len(spellings), bool)
    used[given[:, choices][answered]] = True
    written = set(spellings[used])
    keys = [set(group.entries[item].key) for item in np.array(choices)[answered.any(axis=0)]]
    alphabet = set().union(*keys)
    # One student may well mark B all the way down, but then writes nothing that is not some item's key.
    if written <= alphabet and len(outcomes) < _MIN_BATCH:
        return 0.0
    return float(np.mean([not key & written for key in keys]))


def students_in_two_grades(groups: list[Group]) -> list[pd.DataFrame]:
    """For each group, those of its students who also answered in another."""
    present = [group.students[group.students["answered"] > 0] for group in groups]
    repeated = pd.concat([own["student_id"] for own in present]).duplicated(keep=False).to_numpy()
    masks = np.split(repeated, np.cumsum([len(own) for own in present])[:-1])
    return [own[mask] for own, mask in zip(present, masks, strict=True)]
