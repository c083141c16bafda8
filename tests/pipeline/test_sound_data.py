"""Unusual but sound waves are published."""

import numpy as np
import pandas as pd
import pytest

from irt.simulation import draw_responses
from tests.pipeline.school import LABELS, answers, one_grade, two_grades


def warnings_of(school):
    return set(school.table("gates").query("verdict == 'warn'")["gate"])


def test_a_grade_too_small_waits_by_itself_until_it_can_be_calibrated(new_school):
    school, frame = new_school(two_grades().items), two_grades().frame("2024")
    first, second = (frame[frame["grade"] == grade] for grade in ("G3", "G4"))
    school.run(pd.concat([first, second[:12]]), "early.csv")
    early = school.table("scores")
    assert early.groupby(["grade", "status"]).size().to_dict() == {
        ("G3", "scored"): 250,
        ("G4", "grade too small"): 12,
    }
    assert "waiting_grades" in warnings_of(school)
    assert school.table("groups")["grade"].tolist() == ["G3"]
    assert "Nothing new" in school.do("run")

    school.run(second[12:], "rest.csv")
    scores = school.table("scores")
    assert (scores["status"] == "scored").all() and len(scores) == 500
    assert school.table("groups").dropna(subset="scaled_mean")["n"].tolist() == [250, 250]
    assert scores["theta"][:250].tolist() == early["theta"][:250].tolist()
    assert "waiting_grades" not in warnings_of(school)


@pytest.mark.slow
def test_a_lower_limit_ends_the_wait_and_a_recalibration_does_not_bring_it_back(new_school):
    school, frame = new_school(two_grades().items, gates={"min_students": 250}), two_grades().frame("2024")
    school.run(frame[:-1], "2024.csv")
    assert (school.table("scores")["status"] == "grade too small").sum() == 249
    school.set_rules(gates={"min_students": 249})
    school.do("run")
    assert (school.table("scores")["status"] == "scored").all()
    school.set_rules(gates={"min_students": 250})
    assert "group_size" in school.do("run", "--recalibrate", "2024", expect=3)


def test_a_make_up_paper_of_banked_items_is_scored_and_a_field_test_item_gets_its_fit(new_school):
    simulation = one_grade()
    school, before, main = new_school(simulation.items), simulation.frame("2024"), simulation.frame("2025")
    retired = [simulation.items[item_id] for item_id in answers(before) if item_id not in main]
    tried = answers(main)[-1]
    school.set_item(tried, role="field-test")
    school.run(before, "2024.csv")
    marks = draw_responses(np.random.default_rng(0), retired, np.full(40, -1.0))
    make_up = pd.DataFrame(marks.categories, columns=marks.item_ids)
    make_up[LABELS] = [(f"late-{number}", "2025", "G3") for number in range(40)]
    school.do(
        "run", school.file(main.assign(form="main"), "a.csv"), school.file(make_up.assign(form="b"), "b.csv")
    )
    theta = school.table("scores").query("form == 'b'")["theta"]
    # The error of the mean of 40 scores is 0.12, and the scale's origin and unit add 0.1.
    assert len(theta) == 40 and abs(theta.mean() + 1) < 0.5
    assert "unscreened_papers" in warnings_of(school)
    fit = school.table("item_fit").query("wave == '2025'").set_index("item_id")
    assert set(fit.index) == {*answers(main), *marks.item_ids} and fit["rmsd"].notna().all()
    assert fit.loc[tried, "n"] == 250
