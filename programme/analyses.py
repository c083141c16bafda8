"""What is computed from a wave's fit for analysts, under the ids and versions that are published."""

from collections.abc import Sequence

import pandas as pd

from irt.linking.wave import LinkedWave
from irt.marking.group import Group
from irt.side_tables import dif_table, plausible_table, predictive_table
from irt.tables import intervals_table
from programme.edition import Version
from programme.rules import Rules


def _calibrated(group: Group, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[group.students["calibrated"].to_numpy()]


def dif_of(groups: dict[str, Group], fewest: int) -> pd.DataFrame:
    attributes = {grade: _calibrated(group, group.attributes) for grade, group in groups.items()}
    return dif_table({grade: group.calibration for grade, group in groups.items()}, attributes, fewest)


def student_tables(groups: dict[str, Group], linked: LinkedWave, rules: Rules) -> dict[str, pd.DataFrame]:
    """Those that the rules ask for."""
    ids = {grade: _calibrated(group, group.students)["student_id"] for grade, group in groups.items()}
    tables = {}
    if rules.plausible_values:
        tables["plausible_values"] = plausible_table(linked.groups, ids, linked.fit, rules.plausible_values)
    if rules.predictive_draws:
        table = predictive_table(linked.groups, ids, linked.fit, rules.predictive_draws)
        tables["predictive"] = table.replace(
            dict.fromkeys(("item_id", "other_item_id"), linked.anchors.true_ids)
        )
    return tables


def intervals_of(linked: LinkedWave, versions: Sequence[Version]) -> pd.DataFrame:
    """For the numbered `versions` of the link's new ones."""
    rows = [
        (linked.anchors.aliases[new.grades[0]].get(new.item.item_id, new.item.item_id), *version.key)
        for new, version in zip(linked.new_versions, versions, strict=True)
    ]
    table = pd.concat(intervals_table(fit) for fit in (linked.fit, linked.field_test_fit) if fit)
    keys = pd.DataFrame(rows, columns=["key", "item_id", "version"])
    return keys.merge(table.rename(columns={"item_id": "key"})).drop(columns="key")
