"""The scale's origin and unit outlast any withdrawal."""

import numpy as np
import pytest

from tests.pipeline.school import one_grade


def moves(school, before):
    both = school.table("scores").merge(school.table("scores", before), on=["student_id", "wave"])
    return both["scaled_score_x"] - both["scaled_score_y"], both["scaled_score_y"]


@pytest.mark.parametrize("model", ["2pl", "rasch"])
def test_the_scale_stays_when_the_wave_that_set_it_is_withdrawn_and_delivered_again(new_school, model):
    """The first wave lacks its weakest third, so a scale built on the second would differ by 50 points."""
    school, first = (
        new_school(one_grade().items, model=model, gates={"max_trend": 2}),
        one_grade().frame("2024"),
    )
    theta = one_grade().abilities["theta"][: len(first)]
    first = first[theta > theta.quantile(1 / 3)]
    school.run(first, "2024.csv")
    school.run(one_grade().frame("2025"), "2025.csv")
    groups = school.table("groups").set_index("wave")
    assert groups["scaled_mean"]["2025"] < 460

    school.do("withdraw", "2024.csv")
    school.do("run", "--recalibrate", "2024")
    now = school.table("groups").set_index("wave")
    for figure in ("scaled_mean", "scaled_sd"):
        # The group is held at its calibrated figures. Those of all its students differ by Monte Carlo error.
        assert now[figure]["2025"] == pytest.approx(groups[figure]["2025"], abs=3)
    assert abs(moves(school, 2)[0].mean()) < 3
    assert school.manifest()["scale"]["reference_wave"] == "2024"

    school.run(first, "again.csv")
    # The wave is now linked through ten anchors, whose error is about 12 points.
    assert school.table("groups").set_index("wave")["scaled_mean"]["2024"] == pytest.approx(500, abs=25)


def test_the_scale_stays_when_part_of_the_reference_group_is_withdrawn(new_school):
    school, frame = new_school(one_grade().items), one_grade().frame("2024")
    weak = one_grade().abilities["theta"][: len(frame)] < -0.7
    school.do("run", school.file(frame[weak], "weak.csv"), school.file(frame[~weak], "rest.csv"))
    school.do("withdraw", "weak.csv")
    school.do("run", "--recalibrate", "2024")
    move, score = moves(school, 1)
    # A scale built on the rest would lower them by 40 points and spread them by a third.
    assert abs(move.mean()) < 8
    assert abs(np.polyfit(score, move, 1)[0]) < 0.15
