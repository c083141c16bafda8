"""What a report may show. It holds no student id, and nothing of a group that is too small."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from irt.models.item import Item
from irt.report.content import Group, Report, with_text_labels

_STEP = ["from_wave", "from_grade", "to_wave", "to_grade"]
_VERDICTS = {
    "share:higher": "share:Clearly higher",
    "share:no clear change": "share:No clear change",
    "share:lower": "share:Clearly lower",
}
# These gates quote the means of groups.
_GATES_ON_MEANS = ("trend", "grade_order", "link_agreement")


@dataclass(frozen=True, eq=False)
class Shown:
    """The parts of a `Report`, with an empty table for each one that is absent."""

    gates: pd.DataFrame
    findings: pd.DataFrame
    groups: pd.DataFrame
    trend: pd.DataFrame
    matched_growth: pd.DataFrame
    """It also has the share of students with each verdict, where that is known."""
    levels: pd.DataFrame
    anchors: pd.DataFrame
    items: pd.DataFrame
    item_statistics: pd.DataFrame
    classification: pd.DataFrame
    dif: pd.DataFrame
    checks: Mapping[str, pd.DataFrame]
    """The tables of `FitChecks` by name. Each covers all waves, and has a `wave` and a `grade`."""
    tests: Mapping[Group, Mapping[str, Item]]
    abilities: Mapping[Group, np.ndarray]
    hidden: Collection[Group]

    def check(self, name: str) -> pd.DataFrame:
        return self.checks.get(name, pd.DataFrame(columns=["wave", "grade"]))


def what_to_show(report: Report) -> Shown:
    least = report.min_group_size
    scores = _table(report.scores, keep=["wave", "grade", "theta", "level"])
    if report.scale and "level" in scores:
        scores["level"] = pd.Categorical(scores["level"], report.scale.levels)
    scored = scores.dropna(subset=scores.columns.intersection(["theta"]))
    abilities = {group: rows.to_numpy(float) for group, rows in by_group(scored, "theta").items()}
    groups, checks = _table(report.groups), _checks(report)
    # Late students can make a group large, while its published mean stays that of the first few.
    sizes = [(group, len(theta)) for group, theta in abilities.items()]
    for table in (groups, checks.get("groups", pd.DataFrame())):
        sizes += [(group, n.min()) for group, n in by_group(table, "n").items()]
    hidden = dict.fromkeys(group for group, n in sizes if n < least).keys()

    with_means = {group for group, mean in by_group(groups, "mean").items() if mean.notna().any()}

    def visible(table: pd.DataFrame, *pairs: tuple[str, str]) -> pd.DataFrame:
        for wave, grade in (pairs or [("wave", "grade")]) if hidden and not table.empty else ():
            table = table[~pd.MultiIndex.from_frame(table[[wave, grade]]).isin(list(hidden))]
        return table

    gates, findings, dif = _table(report.gates), _table(report.findings), _table(report.dif)
    if not findings.empty and not gates.empty:
        gates = gates[~gates["gate"].isin(findings["gate"]) | ~gates["detail"].isin(findings["detail"])]
    return Shown(
        gates=_without_means(gates, [group for group in hidden if group in with_means]),
        findings=findings,
        groups=visible(groups),
        trend=visible(_table(report.trend), ("from_wave", "grade"), ("to_wave", "grade")),
        matched_growth=visible(_matched(report), ("from_wave", "from_grade"), ("to_wave", "to_grade")),
        levels=visible(_shares(scored, ["wave", "grade"], "level").reset_index(["wave", "grade"])),
        anchors=_table(report.anchors),
        items=_table(report.items),
        item_statistics=visible(_table(report.item_statistics)),
        classification=visible(_table(report.classification)),
        dif=dif if dif.empty else dif[dif[["n_reference", "n_focal"]].min(axis=1) >= least],
        checks={name: visible(table) for name, table in checks.items()},
        tests={group: items for group, items in report.tests.items() if group not in hidden},
        abilities={group: theta for group, theta in abilities.items() if group not in hidden},
        hidden=hidden,
    )


def by_group(table: pd.DataFrame, column: str | None = None) -> dict:
    """Returns the rows of each wave and grade, or one column of them, in the table's order."""
    if table.empty or (column is not None and column not in table):
        return {}
    grouped = table.groupby(["wave", "grade"], sort=False)
    return dict(iter(grouped if column is None else grouped[column]))


def _table(table: pd.DataFrame | None, keep: list[str] | None = None) -> pd.DataFrame:
    if table is None:
        return pd.DataFrame(columns=["wave", "grade"])
    if keep:
        table = table[table.columns.intersection(keep)]
    table = table.drop(columns="student_id", errors="ignore").reset_index(drop=True)
    return with_text_labels(table if "wave" in table else table.assign(wave=""))


def _checks(report: Report) -> dict[str, pd.DataFrame]:
    parts = defaultdict(list)
    for wave, checks in report.checks.items():
        for name, table in checks.tables().items():
            parts[name].append(table.rename(columns={"group": "grade"}).assign(wave=wave))
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


def _shares(table: pd.DataFrame, keys: list[str], column: str) -> pd.DataFrame:
    """Returns the share of each value of `column`, under `share:value` so that none clashes with a key."""
    if table.empty or not {*keys, column} <= set(table):
        return pd.DataFrame(index=pd.MultiIndex.from_tuples([], names=keys))
    counts = table.groupby([*keys, column], observed=True).size().unstack(fill_value=0)
    return counts.div(counts.sum(axis=1), axis=0).rename(columns="share:{}".format)


def _matched(report: Report) -> pd.DataFrame:
    matched = _table(report.matched_growth)
    if matched.empty:
        return matched
    shares = _shares(_table(report.growth, keep=[*_STEP, "verdict"]), _STEP, "verdict")
    shares = shares.filter(_VERDICTS).rename(columns=_VERDICTS)
    matched = matched[matched["n"] >= report.min_group_size]
    return matched if shares.empty else matched.join(shares, on=_STEP)


def _without_means(gates: pd.DataFrame, hidden: Collection[Group]) -> pd.DataFrame:
    if gates.empty or not hidden:
        return gates
    # A message need not name the grade of data that has none.
    names = ["" if grade == "all" else grade for _, grade in hidden]
    quoted = gates["gate"].isin(_GATES_ON_MEANS) & gates["detail"].map(
        lambda detail: any(name in str(detail) for name in names)
    )
    return gates.assign(
        value=gates["value"].mask(quoted),
        detail=gates["detail"].mask(quoted, "Hidden, as it may describe a small group. See gates.csv."),
    )
