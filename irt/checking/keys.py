"""The key check. A prior that keeps slopes positive hides a wrong key, so this runs before any fit.

An item is blocked if its correlation with the rest score is significantly negative, or if another option
(1) correlates significantly positively with the rest score, (2) more so than the key, and (3) is chosen
by significantly more of the top 27% than the key is. With only the first two it gets a warning.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc, stdtr

from irt.files.text import listing
from irt.gates import Gate, Scope, Verdict
from irt.marking.group import NOT_PRESENTED, NOT_REACHED, Group
from irt.patterns import rows_where
from irt.threads import side_by_side

FAMILY_WISE_LEVEL = 0.05
TOP_SHARE = 0.27
# Below this the t test of a correlation between two skewed variables cannot be trusted.
MIN_STUDENTS = 20
_MAX_OPTIONS = 12
# Routing leaves less than this share of the score's variance within the files. Schools leave about 0.8.
_VARIANCE_IF_ROUTED = 0.6


class _Doubt(NamedTuple):
    unit: int
    """The index of the file in which it arose, or 0 where the test is checked as a whole."""
    item: int
    margin: float
    """How far the key's correlation with the rest score falls short of its rival's, or of zero."""
    blocks: bool
    cause: str


class _Column(NamedTuple):
    """One item, for the students who reached it and some other item."""

    students: np.ndarray | slice
    category: np.ndarray
    rest: np.ndarray
    own: np.ndarray
    """What the item itself would add to the rest score."""


class KeyCheck(NamedTuple):
    gates: list[Gate]
    """The gates that did not pass."""
    correlations: np.ndarray
    """[item]: with the rest score; NaN where either is constant."""


def key_gates(groups: Iterable[Group], otherwise: Verdict = "block") -> list[Gate]:
    return gates_of(side_by_side(lambda group: check_keys(group, otherwise), list(groups)))


def gates_of(checks: Iterable[KeyCheck]) -> list[Gate]:
    """The findings, with a passing gate for each kind that has none."""
    found = [gate for check in checks for gate in check.gates]
    return found + [
        Gate(name, 0, 0, "pass") for name in ("key", "key_by_file") if name not in {g.name for g in found}
    ]


def check_keys(group: Group, otherwise: Verdict = "block") -> KeyCheck:
    """Checks the test as a whole (`key`) and, if it came in several files, each file (`key_by_file`)."""
    file_of, files = pd.factorize(group.students["file"], sort=True)
    routed = _routed(group, file_of, len(files))[file_of]
    whole, by_file, correlations = [], [], np.full(len(group.items), np.nan)
    for item, column in enumerate(_columns(group)):
        findings, (correlations[item],) = _check(group, item, column, np.zeros(len(column.rest), int), 1)
        whole += findings
        if len(files) > 1 and not any(finding.blocks for finding in findings):
            column = column._replace(rest=(column.rest + column.own * routed[column.students]).round(9))
            findings, _ = _check(group, item, column, file_of[column.students], len(files))
            by_file += [finding for finding in findings if finding.blocks]
    gates = _gates("key", group, whole, [""], otherwise)
    gates += _gates("key_by_file", group, by_file, list(map(str, files)), otherwise)
    return KeyCheck(gates, correlations)


def _routed(group: Group, file_of: np.ndarray, files: int) -> np.ndarray:
    """Says for each file whether its students were picked by their score on the items that everyone saw.

    Among students with much the same score, one right answer means one fewer elsewhere, so sound items
    correlate negatively with the rest. In such a file an item is therefore compared with the whole score.
    """
    calibrated = group.students["calibrated"].to_numpy()
    if files == 1 or not calibrated.any():
        return np.zeros(files, bool)
    score = np.zeros(calibrated.sum())
    for outcomes in group.outcomes.T:
        if (outcomes[calibrated] != NOT_PRESENTED).all():
            score += np.maximum(outcomes[calibrated], 0)
    within = pd.Series(score).groupby(file_of[calibrated])
    variances = within.var().reindex(range(files)).to_numpy()
    return np.fmin(variances, (score - within.transform("mean")).var()) < _VARIANCE_IF_ROUTED * score.var()


def _gates(name: str, group: Group, doubts: list[_Doubt], files: list[str], otherwise: Verdict) -> list[Gate]:
    gates = []
    for unit, item, margin, blocks, cause in doubts:
        entry, file = group.entries[item], files[unit]
        # A field-test item counts in no score, and finding its faults is why it was given.
        verdict = otherwise if blocks and group.counted[item] else "warn"
        detail = f"grade {group.grade}{file and f', file {file}'}, item {entry.item_id}: {cause}"
        scope = Scope("", group.grade, entry.item_id, file, f"key {listing(entry.key)}" if entry.key else "")
        gates.append(Gate(name, float(margin), 0, verdict, detail, scope))
    return gates


def _columns(group: Group) -> Iterator[_Column]:
    """The rest score is the mean residual on the other items, so that booklets of any difficulty compare."""
    calibrated = group.students["calibrated"].to_numpy()
    total, count = np.zeros((2, len(group)))

    def residuals(item: int) -> tuple[np.ndarray | slice, np.ndarray, np.ndarray]:
        outcomes = group.outcomes[:, item]
        students = rows_where(calibrated & (outcomes != NOT_PRESENTED) & (outcomes != NOT_REACHED))
        category = np.maximum(outcomes[students], 0).astype(float)
        return students, category, category - category.sum() / max(len(category), 1)

    for item in range(len(group.items)):
        students, _, residual = residuals(item)
        total[students] += residual
        count[students] += 1
    for item in range(len(group.items)):
        students, category, residual = residuals(item)
        others = count[students] - 1
        if not (kept := others > 0).all():
            students = np.arange(len(group))[students][kept]
            category, residual, others = category[kept], residual[kept], others[kept]
        # Rounding keeps equal rest scores tied.
        rest = ((total[students] - residual) / others).round(9)
        yield _Column(students, category, rest, residual / others)


def _correlations(
    unit: np.ndarray, units: int, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The count and Pearson's r in each unit."""
    n, sx, sy = (_sums(unit, units, term) for term in (np.broadcast_to(1.0, len(x)), x, y))
    sxx, syy, sxy = (_sums(unit, units, one * other) for one, other in ((x, x), (y, y), (x, y)))
    return n, _pearson(n, sx, sy, sxx, syy, sxy)


def _sums(unit: np.ndarray, units: int, term: np.ndarray) -> np.ndarray:
    return np.bincount(unit, term, units) if units > 1 else term.sum(keepdims=True)


def _pearson(*sums: np.ndarray) -> np.ndarray:
    n, sx, sy, sxx, syy, sxy = sums
    spread_x, spread_y = n * sxx - sx**2, n * syy - sy**2
    varies = (spread_x > 1e-9 * n) & (spread_y > 1e-9 * n)
    return np.where(varies, (n * sxy - sx * sy) / np.sqrt(np.where(varies, spread_x * spread_y, 1)), np.nan)


def _p_positive(r: np.ndarray, n: np.ndarray) -> np.ndarray:
    """One-sided, by Student's t; 1 where there are too few students to tell."""
    freedom = np.maximum(n - 2, 1)
    t = r * np.sqrt(freedom / np.maximum(1 - r**2, 1e-12))
    return np.where((n >= MIN_STUDENTS) & np.isfinite(r), stdtr(freedom, -t), 1.0)


def _check(
    group: Group, item: int, column: _Column, unit: np.ndarray, units: int
) -> tuple[list[_Doubt], np.ndarray]:
    """The findings, and the item-rest correlation in each unit."""
    entry = group.entries[item]
    level = FAMILY_WISE_LEVEL / (len(group.items) * units)
    n, r = _correlations(unit, units, column.category, column.rest)
    remedy = "Correct its key" if entry.key else "Check whether it is reversed or was scored with a wrong key"
    remedy += " in the item table, or give it the role `excluded`." if entry.key else ", or exclude it."
    findings = {}
    for at in np.flatnonzero(_p_positive(-r, n) < level):
        cause = f"stronger students score lower on it (item-rest correlation {r[at]:.2f}). {remedy}"
        findings[int(at)] = _Doubt(int(at), item, -r[at], True, cause)
    for doubt in _rivals(group, item, column, unit, n, r, level) if entry.key else ():
        if doubt.blocks or doubt.unit not in findings:
            findings[doubt.unit] = doubt._replace(cause=f"{doubt.cause} {remedy}")
    return list(findings.values()), r


def _rivals(
    group: Group, item: int, column: _Column, unit: np.ndarray, n: np.ndarray, r: np.ndarray, level: float
) -> Iterator[_Doubt]:
    """In each unit, the option with the best claim to be the real key, if any has one."""
    option, names = _options(group, item, column)
    units, width = len(n), len(names) + 1
    chosen, rest_sums = (
        np.bincount(unit * width + option, term, units * width).reshape(units, width)[:, :-1]
        for term in (None, column.rest)
    )
    sy, syy = (_sums(unit, units, term)[:, None] for term in (column.rest, column.rest**2))
    own = _pearson(n[:, None], chosen, sy, chosen, syy, rest_sums)
    # A key that nobody chose has no correlation, and any option beats it.
    suspect = (_p_positive(own, n[:, None]) < level) & ~(own <= r[:, None])
    for at in np.flatnonzero(suspect.any(axis=1)):
        rest, options, right = (part[unit == at] for part in (column.rest, option, column.category))
        top = rest >= np.quantile(rest, 1 - TOP_SHARE)
        votes = np.where(suspect[at], np.bincount(options[top], minlength=width)[:-1], -1)
        rival, for_key = int(votes.argmax()), int(right[top].sum())
        yield _Doubt(
            int(at),
            item,
            own[at, rival] - np.nan_to_num(r[at]),
            bool(bdtrc(votes[rival] - 1, votes[rival] + for_key, 0.5) < level),
            f"option {names[rival]} looks more like the key than {listing(group.entries[item].key)} does. It "
            f"correlates {own[at, rival]:.2f} with the rest score (the key {np.nan_to_num(r[at]):.2f}), and "
            f"{votes[rival]} of the strongest {top.sum()} students chose it (the key {for_key}).",
        )


def _options(group: Group, item: int, column: _Column) -> tuple[np.ndarray, list[str]]:
    """Each student's wrong option, as an index into the names. The key, omissions and rare ones are last."""
    given = group.given[:, item][column.students]
    wrong = group.outcomes[:, item][column.students] == 0
    counts = np.bincount(given[wrong], minlength=len(group.vocabulary))
    spelled = {code: group.spellings[code] for code in np.flatnonzero(counts)}
    popularity: dict[str, int] = {}
    for code, name in spelled.items():
        popularity[name] = popularity.get(name, 0) + counts[code]
    names = sorted(popularity, key=lambda name: (-popularity[name], name))[:_MAX_OPTIONS]
    lookup = np.full(len(counts), len(names))
    for code, name in spelled.items():
        if name in names:
            lookup[code] = names.index(name)
    return lookup[given], names
