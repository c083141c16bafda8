"""Whether a student id means the same person in every wave. Seat numbers do not: their growth is noise."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from irt.gates import Gate, at_least, at_most
from irt.linking.gates import block_or_warn
from irt.scoring.matching import match_students
from irt.scoring.settings import IdentityLimits

_FALSE_ALARM = 0.001
_FEWEST_TO_CORRELATE = 20
# A mistyped grade or two in a small school is no sign of seat numbers.
_MOVES_ALWAYS_ALLOWED = 2
_ADVICE = (
    " The ids look like seat numbers that are given out anew in each wave. Deliver ids that stay with the "
    "student, or set `growth: false` to publish without growth."
)


def _correlation_gate(theta: np.ndarray, se: np.ndarray, floor: float, who: str) -> Gate:
    """Below `floor` it warns, and blocks if it is also significantly below twice that, the usual least.

    `theta` and `se` are [wave, student]. Both marks shrink with unreliability, as a correlation does.
    """
    reliability = np.clip(1 - np.median(se, axis=1) ** 2 / theta.var(axis=1), 0, 1)
    floor *= np.sqrt(reliability.prod())
    significant = np.tanh(np.arctanh(2 * floor) + ndtri(_FALSE_ALARM) / np.sqrt(theta.shape[1] - 3))
    correlation = np.corrcoef(theta)[0, 1]
    detail = f"The scores of {who} correlate {correlation:.2f}." + _ADVICE * bool(correlation < floor)
    return block_or_warn(
        at_least("year_to_year_correlation", correlation, min(floor, significant), detail),
        at_least("year_to_year_correlation", correlation, floor, detail, "warn"),
    )


def identity_gates(
    scores: pd.DataFrame,
    wave: str,
    *,
    waves: Sequence[str],
    grades: Sequence[str],
    limits: IdentityLimits = IdentityLimits(),  # noqa: B008
) -> list[Gate]:
    """On the students of `wave` who have a score in another wave. Without any, there is nothing to check."""
    matches = match_students(scores, waves)
    theta, se = np.array(matches.values("theta")), np.array(matches.values("theta_se"))
    paths = [path for path in matches.paths() if wave in (path[0][0], path[1][0])]
    if not paths:
        return []
    paths.sort(key=lambda path: [(waves.index(end[0]), grades.index(end[1])) for end in path[:2]])
    matched = sum(len(places) for _, _, places in paths)
    down = [path for path in paths if grades.index(path[1][1]) < grades.index(path[0][1])]
    moved = sum(len(places) for _, _, places in down)
    limit = max(limits.max_share_moved_down, _MOVES_ALWAYS_ALLOWED / matched)
    detail = f"{moved} of the {matched} students with a score in another wave move to a lower grade."
    if moved / matched > limit:
        origin, target, _ = max(down, key=lambda path: len(path[2]))
        detail += (
            f" Most go from grade {origin[1]} to grade {target[1]}.{_ADVICE} "
            f"If the grades do not run {', '.join(grades)}, list their order under `grades:`."
        )
    gates = [at_most("grade_changes", moved / matched, limit, detail)]

    for origin, target, places in paths:
        if len(places) >= _FEWEST_TO_CORRELATE and np.ptp(theta[:, places], axis=1).all():
            who = (
                f"the {len(places)} ids in both grade {origin[1]} of wave {origin[0]} and "
                f"grade {target[1]} of wave {target[0]}"
            )
            floor = limits.min_year_to_year_correlation
            gates.append(_correlation_gate(theta[:, places], se[:, places], floor, who))
    return gates
