"""Programmes of any shape, as the tables of a release. Nothing is fitted, so that each takes milliseconds."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from irt import linking, scoring
from irt.gates import Gate, gates_table
from irt.inference.result import Population
from irt.report import Report, ResultTables, SchoolReports
from irt.results import domains, summaries
from irt.results.breakdowns import Breakdowns
from irt.scoring.progress import beyond_intake
from irt.simulation import draw_items
from irt.tables import items_table
from tests.report.example import LEVELS

SMALL, LARGE = 4, 24
PLACES = [
    (),
    (("", "A"), ("", "B")),
    (("北", ""),),
    (("北", "A"), ("南", "A")),
    (("a", "1"), ("A", ""), ("", "1")),
]


class Shape(NamedTuple):
    sizes: dict
    """The number of students in each wave and grade."""
    students: str = "move up"
    """From one wave to the next they `move up` a grade, `stay` in it, or are `new`."""
    levels: bool = True
    subject: str = "maths"
    places: tuple = ()
    """The school and the class that the students of each group are dealt to, in turn."""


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
        draw(st.sampled_from(PLACES)),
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
        part = pd.DataFrame({"student_id": ids, "wave": wave, "grade": grade, "theta": theta})
        for column, labels in zip(("school", "class"), zip(*shape.places, strict=True), strict=False):
            if any(labels):
                part[column] = np.resize(labels, size)
        parts.append(part)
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


TOPICS = ("Fractions", "Geometry")


def schools_of(scores, scale, attributes=(), earned=None, **options):
    """The schools' reports of these scores, by way of the tables that a release publishes.

    `earned` gives each student's points of ten in the first topic. The second has the rest of ten.
    """
    waves, grades = (list(scores[name].unique()) for name in ("wave", "grade"))
    errors, order = linking.LinkingError([]), {"waves": waves, "grades": grades}
    students = scores.assign(posterior_mean=0.9 * scores["theta"], posterior_variance=0.08)
    growth = scoring.growth_table(students, errors, scale, waves=waves)
    breakdowns = Breakdowns(students, attributes, waves, grades)
    scored = np.flatnonzero(scores["theta"].notna())
    first = np.random.default_rng(0).binomial(10, 0.5, len(scores)) if earned is None else np.asarray(earned)
    points = pd.concat(
        pd.DataFrame({"student": scored, "domain": domain, "earned": own[scored]})
        for domain, own in zip(TOPICS, (first, 10 - first), strict=True)
    )
    points = points.assign(possible=10.0, expected=5.0, variance=2.5).reset_index(drop=True)
    beyond = scale.points * beyond_intake(students, waves)
    tables = ResultTables(
        summaries.results_table(breakdowns, growth.assign(beyond_intake=beyond), errors, scale),
        summaries.levels_table(breakdowns, errors, scale),
        domains.domains_table(breakdowns, points),
        summaries.gaps_table(breakdowns),
    )
    topics = domains.student_domains_table(students, points)
    matched = scoring.matched_growth_table(students, errors, scale, **order)
    topics = topics[topics["wave"] == options.get("wave", waves[-1])]
    return SchoolReports(scores, growth, matched, tables, scale, waves=waves, topics=topics, **options)
