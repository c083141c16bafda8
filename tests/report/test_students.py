import re
from html import unescape

import numpy as np
import pandas as pd
import pytest

from irt.errors import InputError
from irt.report import StudentPages
from irt.report.audience import words_in
from irt.scoring import Scale
from tests.report.example import LEVELS, pages_of

ENGLISH = words_in("en")["student"]


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html.partition("<body>")[2])).split())


@pytest.mark.parametrize(
    ("now", "said"),
    # A clear change is over 1.96 x 30 x sqrt(2) = 83 points.
    [
        (0.9, "Yes, it has gone up Your score is 90 points higher than in 2025. That is more than luck"),
        (-0.9, "Yes, it has gone down Your score is 90 points lower than in 2025."),
        (0.8, "It may have gone up Your score is 80 points higher than in 2025. That is a big step"),
        (-0.5, "It may have gone down Your score is 50 points lower"),
        (0.4, "No clear change Your score is 40 points higher than in 2025."),
        (-0.01, "No clear change Your score is 1 point lower"),
        (0, "No clear change Your score is the same as in 2025."),
    ],
)
def test_the_change_is_told_in_plain_words(now, said):
    assert said in words(pages_of([("a", "2025", "G3", 0), ("a", "2026", "G4", now)]).render())


def test_the_band_is_95_percent_and_stays_on_the_scale():
    pages = pages_of([("a", "2026", "G3", 0), ("b", "2026", "G3", 2.9)], Scale(max=800))
    assert "Likely range: 441 to 559" in words(pages.render(["a"]))
    assert "Likely range: 731 to 800" in words(pages.render(["b"]))


def test_the_level_is_marked_and_a_near_one_named():
    pages = pages_of([("a", "2026", "G3", 0)], Scale(levels=LEVELS, cuts={"G3": [400, 500, 600]}))
    html = pages.render()
    assert re.findall(r'class="own"[^>]*><b>(\w+)', html) == ["Secure"]
    assert "also reaches “Developing”." in words(html)


def test_an_absent_student_gets_the_reason_and_no_score():
    pages = pages_of(
        [("a", "2025", "G3", 1), ("b", "2025", "G3", 0), ("a", "2026", "G4", np.nan), ("b", "2026", "G4", 0)]
    )
    html = pages.render(["a"])
    assert "No score this time We have no answers" in words(html)
    assert "2025 G3 600" in words(html)
    assert 'class="score"' not in html and "nan" not in words(html).lower()


def test_a_page_names_its_release():
    assert words(pages_of([("a", "2026", "G3", 0)], release=4).render()).endswith("(Release 4)")


def test_a_page_stops_at_its_own_wave():
    rows = [("a", "spring", "G3", 0), ("a", "autumn", "G3", 1.23)]
    text = words(pages_of(rows, wave="spring").render())
    assert ENGLISH["first_score"] in text and "623" not in text and "autumn" not in text


def test_ids_that_do_not_follow_students_show_no_other_childs_score():
    text = words(
        pages_of([("seat 1", "2025", "G3", 1.23), ("seat 1", "2026", "G3", 0)], follow=False).render()
    )
    assert "623" not in text and ENGLISH["not_compared"] in text


def test_a_page_is_the_same_whoever_else_sat():
    own = [("a", "2025", "G3", 0), ("a", "2026", "G4", 1)]
    assert pages_of(own).render() == pages_of([*own, ("b", "2026", "G4", -3)]).render(["a"])


def test_a_japanese_page_holds_no_english(report, pages):
    text = words(pages(language="ja").render(report.scores["student_id"].tail(50)))
    assert set(re.findall("[A-Za-z]{2,}", text)) <= set(LEVELS)
    assert set(pd.json_normalize(words_in("ja"))) == set(pd.json_normalize(words_in("en")))


def test_every_student_of_the_wave_is_written_once_with_the_published_score(report, pages, tmp_path):
    paths = pages().write(tmp_path, per_file=200)
    assert [path.name for path in paths] == ["中1-001.html", "中1-002.html", "中2-001.html", "中2-002.html"]
    html = "".join(path.read_text(encoding="utf-8") for path in paths)
    found = re.findall(r'Student<dd>([^<]+).*?class="score">(\d+)', html, re.DOTALL)
    sat = report.scores[report.scores["wave"] == "2025"]
    assert sorted(found) == sorted(zip(sat["student_id"], sat["scaled_score"].astype(str), strict=True))


def test_ids_never_choose_the_path(tmp_path):
    ids = ["../x", "A", "a", "007", "7"]
    paths = pages_of([(id_, "2026", "G3", 0) for id_ in ids]).write(tmp_path / "cards", per_file=1)
    assert {path.parent for path in paths} == {tmp_path / "cards"}
    assert len({path.name.casefold() for path in paths}) == len(ids)


def test_tables_read_back_from_csv_give_the_same_page(report, pages, tmp_path):
    tables = []
    for table in (report.scores, report.growth):
        table.to_csv(tmp_path / "table.csv", index=False)
        tables.append(pd.read_csv(tmp_path / "table.csv"))
    ids = report.scores["student_id"].tail(20)
    assert StudentPages(*tables, pages().scale).render(ids) == pages().render(ids)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda pages: pages().render(["nobody"]), "Wave 2025 has no student nobody"),
        (lambda pages: pages(wave="1999"), "Waves with scores: 2024, 2025"),
        (lambda pages: pages(language="fr"), "Choose from en, ja"),
    ],
)
def test_what_is_not_there_is_named(ask, message, pages):
    with pytest.raises(InputError, match=message):
        ask(pages)


@pytest.mark.parametrize(
    ("thetas", "full", "answered", "said"),
    [
        (
            (1, 3.2),
            (False, True),
            (30, 30),
            ["You got full marks", "or higher", "too easy to tell Your score is 220"],
        ),
        ((3.2, 1), (True, False), (30, 30), ["too easy to tell"]),
        ((9, 3), (False, True), (30, 30), ["too easy to tell"]),
        ((-3, 3), (False, True), (30, 30), ["You got full marks", "Yes, it has gone up", "about 62 now"]),
        ((3, -3), (False, False), (30, 9), ["You answered 9 of the 30", "cannot be compared fairly"]),
        ((-3, 3), (False, False), (9, 30), ["cannot be compared fairly"]),
    ],
)
def test_full_marks_and_blank_sheets_get_honest_words(thetas, full, answered, said):
    rows = [("a", wave, "G3", theta) for wave, theta in zip(("2025", "2026"), thetas, strict=True)]
    columns = {"theta_se": 1.0, "full_marks": full, "answered": answered, "presented": 30}
    text = words(pages_of(rows, columns=columns).render())
    assert all(part in text for part in said)
    assert "too close to tell" not in text and ("about 62" in text) == ("Yes, it has" in text)


def pages_with_classes(**options):
    who = {
        "name": ["山田", "<b>Bo</b>", "Cy", "Di"],
        "school": ["North", "North", "North", "South"],
        "class": ["10", "2", "2", "2"],
    }
    return pages_of([(id_, "2026", "G3", 0) for id_ in ("a", "s10", "s9", "d")], columns=who, **options)


def test_pages_name_the_student_and_come_in_the_order_of_the_classes():
    html = pages_with_classes(title="maths").render()
    assert re.findall('class="name">(.*?)</p>', html) == ["Cy", "&lt;b&gt;Bo&lt;/b&gt;", "山田", "Di"]
    assert "maths Your result Cy School North Grade G3 Class 2 Student s9" in words(html)


def test_students_are_chosen_by_school_and_class():
    pages = pages_with_classes()
    assert pages.students(classes=["２"]) == ["s10", "s9", "d"]
    assert pages.students(schools=["north"], classes=["2"]) == ["s10", "s9"]
    with pytest.raises(InputError, match=r"has no class 10\. It has: 2\."):
        pages.students(schools=["South"], classes=["10"])


def test_a_file_holds_one_class_and_languages_do_not_overwrite_each_other(tmp_path):
    for language in ("en", "ja"):
        pages_with_classes(language=language).write(tmp_path)
    names = [
        f"{stem}-001{end}"
        for stem in ("North/G3+10", "North/G3+2", "South/G3+2")
        for end in (".html", ".ja.html")
    ]
    assert sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.html")) == names
    # Not even the embedded font holds a character of another student's name.
    assert "@font-face" not in (tmp_path / names[4]).read_text(encoding="utf-8")


def test_a_topic_is_marked_only_on_a_verdict():
    rows = [
        ("a", "Fractions", 8, 1, "weaker"),
        ("a", "Shape", 6, 2.5, "as expected"),
        ("b", "Data", 4, 4, "stronger"),
    ]
    topics = pd.DataFrame(rows, columns=["student_id", "domain", "possible", "earned", "verdict"])
    text = words(pages_of([("a", "2026", "G3", 0), ("b", "2026", "G3", 0)], topics=topics).render(["a"]))
    assert "Your topics Fractions Practise this 1 of 8 Shape 2.5 of 6 Some" in text
