import re
from tempfile import TemporaryDirectory

from hypothesis import example, given, settings

from irt.report import StudentPages, render_report
from tests.report.shapes import LARGE, SMALL, Shape, report_of, schools_of, shapes

ONE_COHORT = Shape({("2020", "6"): LARGE, ("2023", "9"): LARGE})
NOBODY_MATCHED = Shape({(wave, grade): LARGE for wave in "ab" for grade in "12"}, "new")
HIDDEN_MIDDLE = Shape({("a", "1"): LARGE, ("b", "2"): SMALL, ("c", "3"): LARGE})


def assert_whole(html):
    """A missing value must be left out, and never written as a word or drawn at no place."""
    assert not re.search(r"\b(nan|NaN|inf|None|NA|Undefined)\b", html.partition("<body>")[2])


@settings(max_examples=12)
@example(ONE_COHORT)
@example(NOBODY_MATCHED)
@example(HIDDEN_MIDDLE)
@given(shapes())
def test_every_page_is_drawn_for_any_shape_of_programme(shape):
    report = report_of(shape)
    html = render_report(report)
    assert_whole(html)
    large = sum(size == LARGE for size in shape.sizes.values())
    assert ("Hidden throughout" in html) == (large < len(shape.sizes))
    assert ("with a 95% interval" in html) == (large > 1)
    assert html.count("<figcaption>Items against students") == large

    waves = list(report.groups["wave"].unique())
    for wave in waves:
        pages = StudentPages(
            report.scores, report.growth, report.scale, wave, waves=waves, title=shape.subject
        )
        html = pages.render()
        assert_whole(html)
        assert html.count("<article") == (report.scores["wave"] == wave).sum()

    schools = schools_of(report.scores, report.scale, language="ja" if shape.subject == "国語" else "en")
    with TemporaryDirectory() as folder:
        paths = schools.write(folder)
        assert len({str(path).casefold() for path in paths}) == 1 + max(2 * len(schools.schools), 1)
        for path in paths:
            if path.suffix == ".html":
                assert_whole(path.read_text(encoding="utf-8"))


def test_a_programme_that_is_one_cohort_has_its_growth_picture():
    html = render_report(report_of(ONE_COHORT))
    assert "Growth of each cohort" in html and "Grade 6 of 2020" in html and "One wave only" not in html
