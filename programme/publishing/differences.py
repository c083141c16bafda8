"""Whose scores and levels differ between two releases."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from irt.files.text import listing
from programme.edition import Edition, Result
from programme.programme import Programme
from programme.publishing.tables import stacked
from programme.store.releases import Release, Standing

_MOST_SHOWN = 10
_COMPARED = {"grade": "str", "theta": "float", "scaled_score": "float", "level": "str", "status": "str"}
COLUMNS = [
    "student_id",
    "wave",
    "change",
    *(f"{side}_{name}" for name in _COMPARED for side in ("old", "new")),
]


def differences(programme: Programme, old: Edition, new: Edition) -> pd.DataFrame:
    """One row for each student who was added, removed or changed. A wave that `old` lacks is left out."""
    frames = {}
    for wave, before in old.results.items():
        after = new.results.get(wave)
        if after is None or after.id != before.id:
            frames[wave] = _of_wave(_side(programme, before, "old_"), _side(programme, after, "new_"))
    return stacked(frames, COLUMNS)


def _side(programme: Programme, result: Result | None, prefix: str) -> pd.DataFrame:
    scores = programme.store.students.scores(result) if result else pd.DataFrame()
    scores = scores.reindex(columns=["student_id", *_COMPARED]).astype({"student_id": "str", **_COMPARED})
    return scores.set_index("student_id").add_prefix(prefix)


def _differ(table: pd.DataFrame, name: str) -> pd.Series:
    old, new = table[f"old_{name}"], table[f"new_{name}"]
    return (old != new) & (old.notna() | new.notna())


def _of_wave(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    if old.index.has_duplicates or new.index.has_duplicates:  # An id is in two grades.
        old = old.set_index(old["old_grade"].rename("grade"), append=True)
        new = new.set_index(new["new_grade"].rename("grade"), append=True)
    both = old.join(new, how="outer").reset_index()
    changed = np.any([_differ(both, name) for name in _COMPARED], axis=0)
    change = np.select(
        [both["old_status"].isna(), both["new_status"].isna()], ["added", "removed"], "changed"
    )
    return both.assign(change=change)[changed]


class Comparison(NamedTuple):
    release: Release
    """The newer of the two."""
    notes: list[str]
    summary: pd.DataFrame
    largest: pd.DataFrame
    students: pd.DataFrame


def compare(programme: Programme, standing: Standing, old: int | None, new: int | None) -> Comparison:
    """By default the candidate, or else the live release, with the one that it was made from."""
    candidate = standing.candidate
    release = candidate if candidate and new in (None, candidate.number) else standing.release(new)
    old = release.step.parent if old is None else standing.release(old).number
    before, after = (programme.store.releases.edition(release.subject, n) for n in (old, release.number))
    students = differences(programme, before, after)
    notes = [
        f"Release {release.number} of {release.subject} ({release.step.purpose}) "
        f"{f'against release {old}' if old else 'is the first'}."
    ]
    for word, one, other in (("Adds", after, before), ("Lacks", before, after)):
        for wave in [wave for wave in one.results if wave not in other.results]:
            count = sum(group.students for group in one.results[wave].groups.values())
            notes.append(f"{word} wave {wave}, with {count:,} students.")
        if versions := [
            f"{key} v{number}" for key, number in one.versions if (key, number) not in other.versions
        ]:
            notes.append(f"{word} {len(versions)} item versions: {listing(versions, 5)}.")
    if students.empty:
        return Comparison(release, [*notes, "No earlier score differs."], students, students, students)
    return Comparison(release, notes, _summary(students), _largest(students), students)


def _moves(table: pd.DataFrame) -> pd.Series:
    return (table["new_scaled_score"] - table["old_scaled_score"]).astype(float).abs().round(6)


def _largest(table: pd.DataFrame) -> pd.DataFrame:
    moves = _moves(table)
    rows = table.loc[moves[moves > 0].nlargest(_MOST_SHOWN).index]
    shown = rows[["student_id", "wave"]].assign(
        **{f"{side}_score": rows[f"{side}_scaled_score"].map("{:.10g}".format) for side in ("old", "new")}
    )
    return shown.join(rows[["old_level", "new_level"]].dropna(axis=1, how="all"))


def _summary(table: pd.DataFrame) -> pd.DataFrame:
    """By wave. `moved` counts published scores, which are rounded, and not every change in theta."""
    stayed = table["change"] == "changed"
    move = _moves(table)
    counts = (
        pd.DataFrame(
            {
                "added": table["change"] == "added",
                "removed": table["change"] == "removed",
                "scores_moved": stayed & _differ(table, "scaled_score"),
                "levels_moved": stayed & _differ(table, "level"),
            }
        )
        .groupby(table["wave"], sort=False)
        .sum()
    )
    return counts.assign(
        largest_move=move.groupby(table["wave"]).max().fillna(0).map("{:g}".format)
    ).reset_index()
