"""Turns tables of misfit into warnings. None of them blocks: no real exam follows a model exactly."""

import numpy as np
import pandas as pd

from irt.checking.limits import FitLimits
from irt.files.text import listing
from irt.gates import Gate, at_least, at_most
from irt.graphs import connected_parts
from irt.labels import natural_sorted

PERSON_LEVEL = 0.01
_NAMED = 5

_ADVICE = {
    "item_fit": (
        "Answers depart from the item's curve (RMSD): {}. Look at these curves in the report. The item may "
        "be harder or easier for that group, have a wrong key, or need a model that allows for guessing."
    ),
    "local_dependence": (
        "Items agree more than ability explains (residual correlation): {}. Standard errors are then too "
        "small. Score each such set as one item, or keep one item of it."
    ),
    "person_fit": (
        f"The share of students with very unlikely answers is above the {PERSON_LEVEL} expected: {{}}. "
        "Look for random answering, sheets marked with another form's key, or dependent items."
    ),
    "raw_score_fit": (
        "Raw scores are not spread as the model predicts (largest gap in cumulative share): {}. "
        "If students can guess, try 3pl. Otherwise their abilities may be far from normal."
    ),
    "reliability": "Students' scores are imprecise (reliability): {}. The test is short or off target.",
}


def flagged(size: pd.Series, limit: float, p: pd.Series, level: float) -> pd.Series:
    return (size > limit) & _significant(p, level)


def _significant(p: pd.Series, level: float) -> pd.Series:
    """Bonferroni's rule over the tests that could be made."""
    return p * p.count() <= level


def verdicts(
    groups: pd.DataFrame, items: pd.DataFrame, pairs: pd.DataFrame, limits: FitLimits
) -> tuple[Gate, ...]:
    level = limits.misfit_level

    def detail(name: str, worst_first: pd.DataFrame, size: str) -> str:
        findings = _findings(worst_first, size, name_groups=len(groups) > 1)
        return _ADVICE[name].format(listing(findings, _NAMED, "; ")) if findings else ""

    def gate(name: str, table: pd.DataFrame, significant: pd.Series, size: str, limit: float) -> Gate:
        """Its value is the largest misfit that is beyond chance, or 0 when none is."""
        worst = table[significant & (table[size] > limit)].sort_values(size, ascending=False)
        return at_most(
            name, max(table[size][significant], default=0), limit, detail(name, worst, size), "warn"
        )

    odd_students = _significant(groups["misfitting_p"], level)
    # The replicates cannot resolve a smaller p, so this level holds for each group.
    odd_scores = groups["raw_score_p"] <= level
    unreliable = groups[~(groups["reliability"] >= limits.min_reliability)].sort_values("reliability")
    return (
        gate("item_fit", items, _significant(items["p"], level), "rmsd", limits.max_item_rmsd),
        gate(
            "local_dependence",
            pairs,
            _significant(pairs["p"], level),
            "correlation",
            limits.max_pair_correlation,
        ),
        gate("person_fit", groups, odd_students, "misfitting_share", limits.max_misfitting_share),
        gate("raw_score_fit", groups, odd_scores, "raw_score_gap", limits.max_raw_score_gap),
        at_least(
            "reliability",
            groups["reliability"].min(skipna=False),
            limits.min_reliability,
            detail("reliability", unreliable, "reliability"),
            "warn",
        ),
    )


def _findings(worst_first: pd.DataFrame, size: str, name_groups: bool) -> list[str]:
    """Names each group, item or set of dependent items once, with its worst value."""
    rows = worst_first.to_dict("records")
    measured = [f"{row[size]:.3f}" + f" in {row['group']}" * name_groups for row in rows]
    columns = worst_first.columns.intersection(["item_id", "item_1", "item_2"])
    if columns.empty or not rows:
        return measured
    # The parts of one question give many pairs in every group, and are one thing to mend.
    named = worst_first[columns].to_numpy()
    item_ids, ends = np.unique(named[:, [0, -1]], return_inverse=True)
    part = connected_parts(len(item_ids), ends.T)
    worst = pd.Series(part[ends[:, 0]]).drop_duplicates()
    return [f"{listing(natural_sorted(item_ids[part == of]))} ({measured[row]})" for row, of in worst.items()]
