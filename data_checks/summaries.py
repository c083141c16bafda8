"""Reduces all of a group's answers to a row for the group and one for each item, for the suites."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from irt.checking.keys import MIN_STUDENTS
from irt.files.text import listing, spell_scores
from irt.marking.group import LEFT_BLANK, NOT_PRESENTED, NOT_REACHED, OMITTED, SCORED, Group

Row = dict[str, object]
FEW_ANSWERS = 10
# On a shorter test many students honestly score nothing.
_LONG_TEST = 20


def group_row(
    group: Group,
    previous_size: int | None,
    bank: Collection[str],
    in_two_grades: pd.DataFrame,
    repeats: pd.DataFrame,
) -> Row:
    students = group.students
    calibrated, scored = int(students["calibrated"].sum()), (students["status"] == SCORED).to_numpy()
    banked = bool(bank) and all(
        item_id in bank for item_id, role in group.roles.items() if role != "field-test"
    )
    shown = (group.outcomes != NOT_PRESENTED).sum(axis=1, where=group.counted)
    return {
        "about": f"grade {group.grade}",
        "banked": banked,
        "unbanked": not banked,
        "group_size": calibrated,
        "small_groups": calibrated,
        "size": len(group),
        "first_row": _first_places(students[students["row"] == students["row"].min()].head(1)),
        "previous": previous_size,
        "sat_before": bool(previous_size),
        "size_change": abs(len(group) / previous_size - 1) if previous_size else np.nan,
        "unscored": 1 - scored.mean(),
        "short_tests": int((scored & (shown < min(FEW_ANSWERS, shown.max() / 4))).sum()),
        "zero_sheets": _surplus_of_zeros(group),
        "two_grades": len(in_two_grades),
        "places": _first_places(in_two_grades),
        "duplicates": len(repeats),
        "repeats": _first_places(repeats),
        "left_out_items": len(group.left_out),
        "left_out": listing(entry.item_id for entry in group.left_out),
    }


def _first_places(rows: pd.DataFrame) -> str:
    return listing(f"{row.file} row {row.row}" for row in rows.head(3).itertuples())


def _surplus_of_zeros(group: Group) -> int:
    """The sheets without a point, if they far outnumber those with one: absences entered as zeros do that."""
    right = (group.outcomes > 0).sum(axis=1)[group.students["answered"].to_numpy() >= _LONG_TEST]
    none, one = int((right == 0).sum()), int((right == 1).sum())
    return none if none > one + 2 + 3 * np.sqrt(2 * one) else 0


def item_rows(group: Group, bank: Collection[str], correlations: np.ndarray) -> Iterator[Row]:
    calibrated = group.students["calibrated"].to_numpy()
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
        judged, constant, in_use = n >= MIN_STUDENTS, (counts > 0).sum() < 2, entry.role != "field-test"
        mean = counts @ np.arange(spec.categories) / max(n, 1) / (spec.categories - 1)
        unused = [score for score, count in zip(spec.scores, counts, strict=True) if not count]
        yield {
            "about": f"grade {group.grade}, item {entry.item_id}",
            "item_id": entry.item_id,
            "n": n,
            "new": entry.item_id not in bank,
            "judged": judged,
            "counts": judged and in_use,
            "varies": judged and not constant,
            "correlates": judged and bool(np.isfinite(correlations[item])),
            "keyed": bool(entry.key) and in_use and answered >= MIN_STUDENTS,
            "key": listing(entry.key),
            "key_unused": not counts[1],
            "stray_marks": blank / max(n, 1),
            "omit_rate": (blank + omitted + not_reached) / max(n + not_reached, 1),
            "constant_items": constant,
            "unused_categories": len(unused),
            "unused": spell_scores(unused),
            "mean": mean,
            "extreme_items": max(mean, 1 - mean),
            "flat_items": correlations[item],
        }


def students_in_two_grades(groups: list[Group]) -> list[pd.DataFrame]:
    """For each group, those of its students who also answered in another."""
    if len(groups) == 1:
        return [groups[0].students.iloc[:0]]
    present = [group.students[group.students["answered"] > 0] for group in groups]
    repeated = pd.concat([own["student_id"] for own in present]).duplicated(keep=False).to_numpy()
    masks = np.split(repeated, np.cumsum([len(own) for own in present])[:-1])
    return [own[mask] for own, mask in zip(present, masks, strict=True)]
