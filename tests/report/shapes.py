"""Programmes of any shape, as the tables of a release. Nothing is fitted, so that each takes milliseconds."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from irt import linking, scoring
from irt.gates import Gate, gates_table
from irt.inference.result import Population
from irt.report import Report
from irt.simulation import draw_items
from irt.tables import items_table
from tests.report.example import LEVELS

SMALL, LARGE = 4, 24


class Shape(NamedTuple):
    sizes: dict
    """The number of students in each wave and grade."""
    students: str = "move up"
    """From one wave to the next they `move up` a grade, `stay` in it, or are `new`."""
    levels: bool = True
    subject: str = "maths"


@st.composite
def shapes(draw):
    waves = draw(st.sampled_from([["2024"], ["2024", "2025"], ["春", "秋", "next"]]))
    grades = draw(st.sampled_from([["all"], ["6", "9"], ["小6", "中1", "中2"]]))
    groups = st.sampled_from([(wave, grade) for wave in waves for grade in grades])
    sizes = draw(st.dictionaries(groups, st.sampled_from([LARGE, LARGE, SMALL, 1]), min_size=1))
    return Shape(
        dict(sorted(sizes.items(), key=lambda pair: (waves.index(pair[0][0]), grades.index(pair[0][1])))),
        draw(st.sampled_from(["move up", "stay", "new"])),
        draw(st.booleans()),
        draw(st.sampled_from(["", "maths", "国語"])),
    )


def report_of(shape):
    rng = np.random.default_rng(0)
    waves, grades = (list(dict.fromkeys(labels)) for labels in zip(*shape.sizes, strict=True))
    parts = []
    for (wave, grade), size in shape.sizes.items():
        year, step = waves.index(wave), grades.index(grade)
        cohort = {"move up": step - year, "stay": step, "new": (step, year)}[shape.students]
        ids, theta = [f"S{cohort}-{k}" for k in range(size)], rng.normal(step / 2, 1, size)
        theta[3:4] = np.nan  # One student of each group is absent.
        parts.append(pd.DataFrame({"student_id": ids, "wave": wave, "grade": grade, "theta": theta}))
    scores = pd.concat(parts, ignore_index=True)
    status = scores["theta"].isna().map({True: "no answers", False: "scored"})
    cuts = {"levels": LEVELS, "cuts": dict.fromkeys(grades, (420, 500, 600))} if shape.levels else {}
    scale = scoring.Scale(**cuts).pinned()
    scores = scoring.scaled_scores(scores.assign(theta_se=0.3, status=status), scale)
    populations = {
        group: Population(len(theta), theta.mean(), theta.std(), 0.2, 0.1)
        for group, theta in scores.groupby(["wave", "grade"])["theta"]
    }
    errors, order = linking.LinkingError([]), {"waves": waves, "grades": grades}
    items = {item.item_id: item for item in draw_items(rng, ["a", "b"])}
    return Report(
        title=shape.subject,
        status="passed",
        gates=gates_table([Gate("r_hat", 1, 1.01, "pass")]),
        groups=scoring.groups_table(populations, errors, scale, **order),
        trend=scoring.trend_table(populations, errors, scale, **order),
        matched_growth=scoring.matched_growth_table(scores, errors, scale, **order),
        growth=scoring.growth_table(scores, errors, scale, waves=waves),
        scores=scores,
        items=items_table(items.values()),
        tests=dict.fromkeys(shape.sizes, items),
        scale=scale,
    )
