"""Whether a student id means the same person in every wave. Seat numbers do not: their growth is noise."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from data_checks.limits import DataLimits
from irt.gates import Gate, at_least, at_most
from irt.scoring.matching import match_students

_FALSE_ALARM = 0.001
_FEWEST_TO_CORRELATE = 20
# A mistyped grade or two in a small school is no sign of seat numbers.
_MOVES_ALWAYS_ALLOWED = 2
_ADVICE = (
    " The ids look like seat numbers that are given out anew in each wave. Deliver ids that stay with the "
    "student, or set `growth: false` to publish without growth."
)


def _correlation_gate(theta: np.ndarray, se: np.ndarray, floor: float, who: str) -> Gate:
    """Warns below `floor`, and blocks if the correlation is also significantly below twice that.

    `theta` and `se` are [wave, student]. The floor shrinks with unreliability, as a correlation does.
    """
    reliability = np.clip(1 - np.median(se, axis=1) ** 2 / theta.var(axis=1), 0, 1)
    floor *= np.sqrt(reliability.prod())
    significant = np.tanh(np.arctanh(2 * floor) + ndtri(_FALSE_ALARM) / np.sqrt(theta.shape[1] - 3))
    correlation = np.corrcoef(theta)[0, 1]
    detail = f"The scores of {who} correlate {correlation:.2f}." + _ADVICE * bool(correlation < floor)
    gate = at_least("year_to_year_correlation", correlation, min(floor, significant), detail)
    return gate if gate.verdict == "block" else at_least(gate.name, correlation, floor, detail, "warn")


def check_identity(
    scores: pd.DataFrame, wave: str, limits: DataLimits, *, waves: Sequence[str], grades: Sequence[str]
) -> list[Gate]:
    """Checks the students who have a score in `wave` and in another. Each gate is about the later wave.

    Args:
        scores: The `student_id`, `wave`, `grade`, `theta` and `theta_se` of every wave.
        wave: The wave that is being published.
        limits: The settings under `gates:`.
        waves: All waves, in order.
        grades: All grades, in order.
    """
    matches = match_students(scores, waves)
    theta, se = np.array(matches.values("theta")), np.array(matches.values("theta_se"))
    paths = list(matches.paths())
    paths.sort(key=lambda path: [(waves.index(end[0]), grades.index(end[1])) for end in path[:2]])
    own = [path for path in paths if wave in (path[0][0], path[1][0])]
    gates = []
    for later in dict.fromkeys(target[0] for _, target, _ in own):
        moves = [
            (origin[1], target[1], len(places)) for origin, target, places in paths if target[0] == later
        ]
        gates.append(_grade_gate(moves, grades, limits.max_share_moved_down).about(wave=later))
    for origin, target, places in own:
        if len(places) >= _FEWEST_TO_CORRELATE and np.ptp(theta[:, places], axis=1).all():
            before = f"grade {origin[1]} of wave {origin[0]}"
            who = f"the {len(places)} ids in both {before} and grade {target[1]} of wave {target[0]}"
            gate = _correlation_gate(
                theta[:, places], se[:, places], limits.min_year_to_year_correlation, who
            )
            gates.append(gate.about(wave=target[0], grade=target[1], part=before))
    return gates


def _grade_gate(moves: list[tuple[str, str, int]], grades: Sequence[str], share: float) -> Gate:
    """`moves` counts the students who went from one grade to another."""
    down = [move for move in moves if grades.index(move[1]) < grades.index(move[0])]
    moved, matched = (sum(count for *_, count in own) for own in (down, moves))
    limit = max(share * matched, _MOVES_ALWAYS_ALLOWED)
    detail = f"{moved} of the {matched} students with a score in another wave move to a lower grade."
    if moved > limit:
        origin, target, _ = max(down, key=lambda move: move[2])
        detail += (
            f" Most go from grade {origin} to grade {target}.{_ADVICE} "
            f"If the grades do not run {', '.join(grades)}, list their order under `grades:`."
        )
    return at_most("grade_changes", moved, limit, detail)


def changed_ids_gate(
    students: pd.DataFrame, wave: str, *, waves: Sequence[str], grades: Sequence[str]
) -> Gate:
    """Warns of a newcomer with the name and school of a student who sat the wave before, and then left.

    `students` covers every wave, with `person`, `wave`, `grade`, `file`, `row`, `name` and any `school`.
    """
    place, named = waves.index(wave), students[students["name"].fillna("") != ""]
    rows = named.assign(
        name=named["name"].str.replace(r"\s", "", regex=True), step=named["grade"].map(grades.index)
    )
    before, now = (rows[rows["wave"] == own] for own in (waves[place - 1] if place else None, wave))
    left, new = (one[~one["person"].isin(other["person"])] for one, other in ((before, now), (now, before)))
    pairs = new.merge(
        left, on=[name for name in ("name", "school") if name in rows], suffixes=("", "_before")
    )
    # Leavers of the top grade often share a name with someone in the new intake.
    found = pairs[pairs["step"] >= pairs["step_before"]].drop_duplicates("person")
    detail = (
        f"the wave: {len(found):,} new ids have the name of a student who is no longer there, first in row "
        f"{found['row'].iloc[0]} of {found['file'].iloc[0]}. They get no growth. If their ids changed, "
        "give each its `former_id` in roster.csv."
        if len(found)
        else ""
    )
    return at_most("changed_ids", len(found), 0, detail, "warn")
