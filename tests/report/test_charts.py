import io
import re
import warnings
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt.report.charts import Axis, Bars, Chart, Labels, Line, Points, Raster
from irt.report.growth_charts import cohorts, growth_charts, orders
from irt.report.tables import number

values = st.lists(st.floats(-1e6, 1e6) | st.sampled_from([np.nan, np.inf]), max_size=6)
printable = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1, max_size=12)


def every_mark(y, text):
    x = list(range(len(y)))
    marks = [
        Raster((0, 1), (0, 1), values=np.array([[0, 1], [np.nan, 0.5]])),
        Line(x, y, label=text),
        Bars(x, y, low=y[::-1], width=0.8),
        Points(x, y, hollow=True, low=y, high=y),
        Labels([0], [0], texts=[text]),
    ]
    return Chart(text, Axis(text, {0: text}), Axis(text), marks)


@given(values, printable)
def test_any_values_and_text_give_well_formed_svg(y, text):
    text = f"x{text}"  # No tick reads so.
    root = ElementTree.fromstring(every_mark(y, text).svg())
    assert [node.text for node in root.iter("text")].count(text) == 4
    assert not any(re.search("nan|inf", node.get("d")) for node in root.iter("path"))


@given(st.floats(-1e9, 1e9), st.floats(0, 1e-6))
def test_values_that_barely_differ_still_get_an_axis(value, step):
    assert len(Chart("", marks=[Points([0, 1], [value, value + step])]).svg()) < 3000


def test_a_point_stands_at_its_tick():
    chart = Chart("", Axis("", {7: "x"}, (0, 10)), Axis("", {30: "y"}, (-50, 50)), [Points([7], [30])])
    root = ElementTree.fromstring(chart.svg())
    ticks = {node.text: node for node in root.iter("text")}
    x, y = map(float, re.search(r"M(\S+) (\S+)h0", chart.svg()).groups())
    # Ticks are rounded to whole pixels, and their baseline lies 4 below.
    assert (x, y) == pytest.approx((float(ticks["x"].get("x")), float(ticks["y"].get("y")) - 4), abs=0.6)
    assert y < chart.size[1] / 2 and x > chart.size[0] / 2


@pytest.mark.parametrize("text", ["$x_$", "分数の計算", "_hidden", "<script>"])
def test_matplotlib_draws_names_as_they_are(text):
    figure = every_mark([1, 2], text).figure()
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # Matplotlib warns of each glyph that it lacks.
        figure.savefig(io.BytesIO())
    assert [entry.get_text() for entry in figure.axes[0].get_legend().get_texts()] == [text]


def test_numbers_never_read_minus_zero():
    assert [number(-0.001), number(-1.5, 1), number(np.nan), number(3, 0, signed=True)] == [
        "0.00",
        "−1.5",
        "",
        "+3",
    ]


def groups_of(*labels):
    return pd.DataFrame(labels, columns=["wave", "grade"]).assign(n=100, mean=0.0, sd=1.0, mean_se=0.1)


def test_a_grade_that_joins_later_takes_its_place():
    assert orders(groups_of(("1", "G10"), ("2", "G9"), ("2", "G10")))[1] == ["G9", "G10"]
    assert orders(groups_of(("1", "中1"), ("2", "小6"), ("2", "中1")))[1] == ["小6", "中1"]


def test_cohorts_follow_students_and_not_labels_or_repeaters():
    groups = groups_of(*((wave, grade) for wave in ("spring", "autumn", "next") for grade in ("G3", "G4")))
    steps = [
        ("spring", "G3", "autumn", "G3", 98),
        ("autumn", "G3", "next", "G4", 80),
        ("autumn", "G3", "next", "G3", 12),
        ("autumn", "G4", "next", "G3", 11),
    ]
    matched = pd.DataFrame(steps, columns=["from_wave", "from_grade", "to_wave", "to_grade", "n"])
    assert cohorts(groups, matched) == [[("spring", "G3"), ("autumn", "G3"), ("next", "G4")]]


def test_the_growth_picture_shows_the_published_means_and_their_whole_error(report):
    trend = growth_charts(report.groups.assign(df=6.0), report.matched_growth)[1]
    for points in trend.legend():
        rows = report.groups[report.groups["grade"] == points.label]
        assert list(points.y) == list(rows["scaled_mean"])
        # 2.4469 is the 97.5% point of t with 6 degrees of freedom.
        np.testing.assert_allclose(points.high - points.low, 2 * 2.4469 * rows["scaled_total_se"], rtol=1e-4)
    assert len(trend.legend()) == 2
