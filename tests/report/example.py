"""A small programme taken through the library, as the report's input."""

import pandas as pd

from irt import linking, scoring
from irt.checking import check_fit
from irt.gates import gates_table
from irt.inference.options import Options
from irt.report import Report, StudentPages, convergence_tables
from irt.scoring.abilities import abilities
from irt.tables import items_table

LEVELS = ("Starting", "Developing", "Secure", "Advanced")
GRADE_NAMES = {"G3": "中1", "G4": "中2"}
SCRIPT = "<script>alert(1)</script>"
ITEM_NAMES = {"M001": SCRIPT, "M002": "$x_$", "M003": "分数の計算", "M004": '_a"&b'}


def run_waves(simulation, method="map", grade_names=None, item_names=None):
    """The simulation's report, with its grades and items renamed."""
    grade_names, item_names = grade_names or {}, item_names or {}
    students = simulation.abilities.drop(columns="theta").replace({"grade": grade_names})
    waves, grades = (list(students[name].unique()) for name in ("wave", "grade"))
    cuts = {grade: [420 + 50 * k, 500 + 50 * k, 600 + 50 * k] for k, grade in enumerate(grades)}
    scale = scoring.Scale(levels=LEVELS, cuts=cuts).pinned()
    bank, links, populations, tests, checks, estimates, gates = {}, {}, {}, {}, {}, [], []
    for wave in waves:
        sat = {
            grade_names.get(grade, grade): test.renamed(item_names)
            for (own, grade), test in simulation.tests.items()
            if own == wave
        }
        linked = links[wave] = linking.link_wave(wave, sat, bank, options=Options(method=method))
        bank |= linked.newest
        checks[wave] = check_fit(linked.groups, linked.fit, item_names=linked.anchors.true_ids)
        gates.append(
            gates_table([*linked.anchors.gates, *linked.gates, *checks[wave].gates]).assign(wave=wave)
        )
        for grade, test in sat.items():
            populations[wave, grade], tests[wave, grade] = linked.fit.groups[grade], linked.items[grade]
            theta, se = abilities(test, linked.items[grade])
            estimates.append(pd.DataFrame({"theta": theta, "theta_se": se, "status": "scored"}))
    scores = scoring.scaled_scores(students.join(pd.concat(estimates, ignore_index=True)), scale)
    errors, order = (
        linking.LinkingError([link.record for link in links.values()]),
        {"waves": waves, "grades": grades},
    )
    diagnostics, attempts = convergence_tables({wave: link.fit for wave, link in links.items()})
    return Report(
        title="maths: release 3",
        status="passed",
        gates=pd.concat(gates),
        groups=scoring.groups_table(populations, errors, scale, **order),
        trend=scoring.trend_table(populations, errors, scale, **order),
        matched_growth=scoring.matched_growth_table(scores, errors, scale, **order),
        growth=scoring.growth_table(scores, errors, scale, waves=waves),
        scores=scores,
        anchors=pd.concat(link.anchors.table.assign(wave=wave) for wave, link in links.items()),
        items=items_table(bank.values()),
        tests=tests,
        checks=checks,
        diagnostics=diagnostics,
        attempts=attempts,
        scale=scale,
    )


def pages_of(rows, scale=None, follow=True, columns=None, **options):
    """From (student_id, wave, grade, theta) with a standard error of 30 points, and a link without error.

    `columns` are added to the scores.
    """
    scale = (scale or scoring.Scale()).pinned()
    scores = pd.DataFrame(rows, columns=["student_id", "wave", "grade", "theta"])
    absent = scores["theta"].isna()
    scores = scores.assign(theta_se=0.3, status=absent.map({True: "no answers", False: "scored"}))
    scores = scoring.scaled_scores(scores.assign(**columns or {}), scale)
    waves = list(scores["wave"].unique())
    growth = scoring.growth_table(scores, linking.LinkingError([]), scale, waves=waves)
    growth = growth.assign(percentile=62)
    return StudentPages(scores, growth if follow else growth[:0], scale, waves=waves, **options)


def long_history(language):
    """Three students with the most that a sheet shows: twelve waves, levels, topics and long explanations."""
    rows = [
        (name, f"{2020 + k}-spring", "G3", step * k)
        for k in range(12)
        for name, step in (("a", 0), ("b", -1), ("c", 1))
    ]
    scale = scoring.Scale(levels=LEVELS, cuts={"G3": [470, 500, 530]})
    who = {"name": "Alexandra Featherstonehaugh", "school": "Northfield Primary", "class": "3-B"}
    sheets = {"answered": [30, 30, 9] * 12, "presented": 30, "full_marks": [True, False, False] * 12}
    topics = pd.DataFrame([(name, f"Topic number {k}") for name in "abc" for k in range(15)])
    topics = topics.set_axis(["student_id", "domain"], axis=1).assign(possible=8, earned=3, verdict="weaker")
    return pages_of(rows, scale, columns=who | sheets, topics=topics, language=language, title="maths")
