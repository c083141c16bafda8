"""From tables of misfit to warnings. None of them blocks: no real exam follows a model exactly."""

import pandas as pd

from irt.checking.limits import FitLimits
from irt.gates import Gate, at_least, at_most

PERSON_LEVEL = 0.01
_NAMED = 5


def flagged(size: pd.Series, limit: float, p: pd.Series, level: float) -> pd.Series:
    return (size > limit) & _significant(p, level)


def _significant(p: pd.Series, level: float) -> pd.Series:
    """Bonferroni's rule over the tests that could be made."""
    return p * p.count() <= level


def verdicts(
    groups: pd.DataFrame, items: pd.DataFrame, pairs: pd.DataFrame, limits: FitLimits
) -> tuple[Gate, ...]:
    level = limits.misfit_level
    unreliable = groups[~(groups["reliability"] >= limits.min_reliability)]
    return (
        _gate(
            "item_fit",
            items[_significant(items["p"], level)],
            "rmsd",
            limits.max_item_rmsd,
            "Answers depart from the item's curve (RMSD): {}. Look at these curves in the report; "
            "check the keys, or choose a model that allows for guessing.",
        ),
        _gate(
            "local_dependence",
            pairs[_significant(pairs["p"], level)],
            "correlation",
            limits.max_pair_correlation,
            "Items agree more than ability explains (residual correlation): {}. Standard errors are then "
            "too small. Exclude one item of each pair, or score the pair as one item.",
        ),
        _gate(
            "person_fit",
            groups[_significant(groups["misfitting_p"], level)],
            "misfitting_share",
            limits.max_misfitting_share,
            f"The share of students with very unlikely answers is above the {PERSON_LEVEL} expected: {{}}. "
            "Look for random answering, or for sheets marked with another form's key.",
        ),
        _gate(
            "raw_score_fit",
            # The replicates cannot resolve a smaller p, so this level holds for each group.
            groups[groups["raw_score_p"] <= level],
            "raw_score_gap",
            limits.max_raw_score_gap,
            "Raw scores are not spread as the model predicts (largest gap in cumulative share): {}. "
            "Abilities may be far from normal, or students may be guessing.",
        ),
        at_least(
            "reliability",
            groups["reliability"].min(skipna=False),
            limits.min_reliability,
            _detail(
                unreliable.sort_values("reliability"),
                "reliability",
                "Single students' scores are imprecise (reliability): {}. The test is short or off target.",
            ),
            "warn",
        ),
    )


def _gate(name: str, significant: pd.DataFrame, size: str, limit: float, message: str) -> Gate:
    """Its value is the largest misfit that is beyond chance, or 0 when none is."""
    worst = significant[significant[size] > limit].sort_values(size, ascending=False)
    return at_most(name, max(significant[size], default=0), limit, _detail(worst, size, message), "warn")


def _detail(rows: pd.DataFrame, size: str, message: str) -> str:
    named = []
    for row in rows.head(_NAMED).to_dict("records"):
        items = " and ".join(row[column] for column in ("item_id", "item_1", "item_2") if column in row)
        named.append(f"{items}{' in ' if items else ''}{row['group']} ({row[size]:.3f})")
    if len(rows) > _NAMED:
        named.append(f"and {len(rows) - _NAMED} more")
    return message.format(", ".join(named)) if named else ""
