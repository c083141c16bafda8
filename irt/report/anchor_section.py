"""The section on anchors: how far each moved, and which were dropped."""

from dataclasses import replace

import pandas as pd
from markupsafe import Markup

from irt.report.content import group_name
from irt.report.frames import newest_first, without_blank
from irt.report.item_charts import anchor_chart, anchor_reach
from irt.report.page import Section, counted, details, paragraph, plots, table
from irt.report.shown import by_group


def anchors_section(anchors: pd.DataFrame) -> Section:
    if anchors.empty:
        return Section("Anchors", [])
    anchors = newest_first(anchors)
    reach = anchor_reach(anchors)
    charts = [anchor_chart(group_name(*group), rows, reach) for group, rows in by_group(anchors).items()]
    if len(charts) < 3:
        charts = [replace(chart, size=(560, 280)) for chart in charts]
    headers = {
        "status": "Status",
        "wave": "Wave",
        "grade": "Grade",
        "item_id": "Item",
        "against": "Compared with",
        "shift": "Shift",
        "gap": "Gap between curves",
        "p_value": "p",
    }

    def listed(rows: pd.DataFrame) -> Markup:
        tones = rows["status"].map({"dropped": "block", "kept": "pass"}).fillna("")
        return table(without_blank(rows), headers, {"gap": 3, "p_value": 4}, tones)

    dropped = anchors[anchors["status"] == "dropped"]
    intro = (
        "How far each anchor moved against the bank or another grade; above zero is easier. One that moved "
        "beyond sampling error and by enough to matter is dropped: it ties nothing, and still counts in the "
        "score with fresh parameters. A large shift that chance explains is kept."
    )
    blocks = [plots(charts[:6]), details(f"{counted(len(charts[6:]), 'more group')}", plots(charts[6:]))]
    blocks += [listed(dropped) or paragraph("No anchor was dropped.")]
    return Section(
        "Anchors", [*blocks, details(f"All {counted(len(anchors), 'comparison')}", listed(anchors))], intro
    )
