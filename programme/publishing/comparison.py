"""What `vertiscale diff` says of two releases."""

from typing import NamedTuple

import pandas as pd

from irt.files.text import listing
from irt.results.differences import differ
from irt.results.tables import TABLES
from programme.programme import Programme
from programme.store.releases import Release, Standing

_MOST_SHOWN = 10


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
    students = TABLES["differences"].of(programme.as_of(release).summary(after, old))
    notes = [
        f"Release {release.number} of {release.subject} ({release.step.purpose}) "
        f"{f'against release {old}' if old else 'is the first'}."
    ]
    for word, one, other in (("Adds", after, before), ("Lacks", before, after)):
        for wave in [wave for wave in one.waves if wave not in other.waves]:
            count = sum(group.students for group in one.waves[wave].groups.values())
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
                "scores_moved": stayed & differ(table, "scaled_score"),
                "levels_moved": stayed & differ(table, "level"),
            }
        )
        .groupby(table["wave"], sort=False)
        .sum()
    )
    return counts.assign(
        largest_move=move.groupby(table["wave"]).max().fillna(0).map("{:g}".format)
    ).reset_index()
