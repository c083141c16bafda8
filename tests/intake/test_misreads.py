"""Ordinary files that could be marked without an error, and wrongly. Each gives the right marks or stops."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt.errors import InputError
from irt.files import Answers, read_dataset
from irt.files.text import spelling
from irt.marking.misreads import summed_columns
from programme.intake.order import require_order
from tests.intake.exams import chosen, findings, item_ids, keys_of, marks, scored, workbook

POSITIONS = [f"Q{number}" for number in range(1, 13)]


def headed_by_position(**settings):
    return scored(30, **settings).set_axis(["student_id", *POSITIONS], axis=1)


def as_stored_earlier(delivery):
    answers = delivery.answers
    header = {
        name: json.loads(answers.header())[name] for name in ("columns", "vocabulary", "attributes", "long")
    }
    return delivery._replace(answers=Answers.restore(answers.source, json.dumps(header), answers.to_arrow()))


@pytest.mark.parametrize("grade", [{}, {"grade": 5}])
def test_files_that_only_number_their_columns_are_not_pooled_unasked(folder, grade):
    folder.items(POSITIONS)
    files = [headed_by_position(seed=seed, first=100 * seed).assign(**grade) for seed in range(2)]
    with pytest.raises(InputError, match=r"a.csv; b.csv are all read as grade .*`shared_ids: same-paper`"):
        folder.group(*files)
    assert (
        len(folder.group(folder.deliver(files[0]), folder.deliver(files[1], "b.csv", correction=True))) == 60
    )
    assert (
        len(
            folder.group(*(as_stored_earlier(folder.deliver(own, f"{n}.csv")) for n, own in enumerate(files)))
        )
        == 60
    )
    folder.items([f"Q{number}" for number in range(1, 40)])
    assert len(folder.group(*files)) == 60
    folder.items(POSITIONS)
    folder.rules(shared_ids="same-paper")
    assert len(folder.group(*files)) == 60
    with pytest.raises(InputError, match="both have ids that count positions"):
        folder.group(*files, earlier={("2025", str(grade.get("grade", "all"))): POSITIONS})


def test_sheets_that_only_number_their_columns_are_not_pooled_unasked(folder):
    folder.items(POSITIONS)
    folder.rules(sheet="*")
    path = workbook(folder.path / "a.xlsx", arts=headed_by_position(), sciences=headed_by_position(first=50))
    with pytest.raises(InputError, match=r"a.xlsx, sheet arts; a.xlsx, sheet sciences are all read as"):
        folder.group(path)


@pytest.mark.parametrize(
    "labels",
    [
        "2026-spring 2026-fall",
        "2025秋 2025冬",
        "pre post",
        "H31 R2",
        "T1_2026 T2_2025",
        "K 1",
        "5 5th Y5",
        "all 3",
    ],
)
def test_labels_that_do_not_give_their_order_need_it_stated(labels):
    with pytest.raises(InputError, match="Nothing says whether"):
        require_order("wave", labels.split(), ())
    require_order("wave", labels.split(), labels.split())


@pytest.mark.parametrize(
    "labels", ["w2 w10", "2025秋 2026春", "2026-05 2026-11", "高1 高2", "T1_2026 T2_2026"]
)
def test_numbers_give_the_order(labels):
    assert require_order("wave", labels.split(), ()) is None


def test_the_order_is_asked_for_across_waves_and_only_of_new_deliveries(folder):
    delivery, earlier = folder.deliver(scored(), wave="2026-fall"), {("2026-spring", "all"): ["X"]}
    with pytest.raises(InputError, match=r"`waves: \[2026-fall, 2026-spring\]`"):
        folder.group(delivery, wave="2026-fall", earlier=earlier)
    assert len(folder.group(as_stored_earlier(delivery), wave="2026-fall", earlier=earlier)) == 200


def test_spellings_of_one_grade_stop_until_they_have_aliases(folder):
    frame = scored().assign(grade=["5", "5th", "Year 5", "5"] * 50)
    folder.rules(shared_ids="same-item")
    with pytest.raises(InputError, match=r"`aliases: \{5th: 5\}`"):
        folder.group(frame)
    folder.rules(aliases={"5th": 5, "Year 5": 5})
    assert (folder.group(frame).grade, len(folder.group(frame))) == ("5", 200)


@pytest.mark.parametrize(("right", "wrong"), [("◯", "✕"), ("⭕\ufe0f", "x"), ("〇", "×")])
def test_every_circle_is_the_same_mark(folder, right, wrong):
    frame = scored()
    frame.iloc[7, 1:] = 0
    folder.items(12, key="○")
    typed = pd.concat([frame[:99].replace({1: "○", 0: "×"}), frame[99:].replace({1: right, 0: wrong})])
    assert (folder.group(typed).scoring.categories == marks(frame)).all()
    assert "odd_answers" not in findings(folder.gates(typed), "warn")


@pytest.mark.parametrize(
    ("options", "mark"),
    [
        ("○×", "△"),
        ("○×", "O"),
        ("○×", "欠"),
        ("ABCD", "А"),
        ("ABCD", "ABS"),
        ("1234", "(2)"),
        ("アイウエ", "工"),
    ],
)
def test_a_mark_that_is_no_key_and_no_known_wrong_answer_stops(folder, options, mark):
    frame = chosen(scored(), options)
    frame.loc[9, "M104"] = mark
    folder.items(12, key=keys_of(12, options))
    with pytest.raises(InputError, match=r"row 11: the answer .* to M104 is neither a key nor a known wrong"):
        folder.group(frame)
    assert any(
        "Warning: the frame, row 10" in note
        for note in read_dataset(frame, items=folder.path / "items.csv").notes
    )
    assert folder.group(as_stored_earlier(folder.deliver(frame))).scoring.categories[9, 3] == 0
    folder.items(12, key=keys_of(12, options), options={"M104": "*"})
    assert folder.group(frame).scoring.categories[9, 3] == 0


@pytest.mark.parametrize(
    ("options", "mark"), [("ABCD", "E"), ("ABCD", "A,C"), ("1234", "-7.5"), ("1234", "2/3")]
)
def test_other_options_double_marks_and_numbers_are_just_wrong(folder, options, mark):
    frame = chosen(scored(), options)
    frame.loc[9, "M104"] = mark
    folder.items(12, key=keys_of(12, options))
    assert folder.group(frame).scoring.categories[9, 3] == 0


def typed(folder, key, *answers):
    folder.items(2, key={"M101": key})
    return folder.deliver(pd.DataFrame({"student_id": range(len(answers)), "M101": answers, "M102": 1}))


@pytest.mark.parametrize(
    ("key", "right", "wrong"),
    [
        ("12500", "12,500", "12.5"),
        ("10²", "10^2", "102"),
        ("52", "５２", "5²"),
        ("1½", "1 1/2", "11/2"),
        ("0.25", "0,25", "25"),
        ("New York", "new  york", "York"),
        ("x + 1", "X + 1", "1"),
        ("3 m", "3 m", "3"),
        ("Na", "Na", "K"),
    ],
)
def test_typed_answers_equal_their_key_exactly_when_they_mean_it(folder, key, right, wrong):
    folder.rules(blank="omitted")
    assert folder.group(typed(folder, key, right, wrong)).scoring.categories[:, 0].tolist() == [1, 0]


@given(st.integers(0, 10**9), st.integers(0, 10**9))
def test_numbers_are_equal_only_if_they_are(one, other):
    assert (spelling(f"{one:,}") == spelling(str(other))) == (one == other)
    assert spelling(f"{one:,}") == spelling(f"{one}.00")


@pytest.mark.parametrize(
    ("key", "answers", "doubt"),
    [
        ("1.125", ["1.125", "1,125"], "decimal comma"),
        ("3/4", ["3/4", "2026-03-04"], "is a date"),
        ("colour color", ["color", "red"], "nobody wrote in full"),
        ("A C", ["A", "A C"], "lists all the keys"),
    ],
)
def test_a_typed_answer_that_may_be_right_stops(folder, key, answers, doubt):
    with pytest.raises(InputError, match=doubt):
        folder.group(typed(folder, key, *answers))


def test_answers_that_were_stored_earlier_keep_their_marks(folder):
    delivery = typed(folder, "2³ cat", "23", "cat", "8")
    assert folder.group(as_stored_earlier(delivery)).scoring.categories[:, 0].tolist() == [1, 1, 0]
    delivery = typed(folder, "1000", "1,000", "1000")
    assert folder.group(as_stored_earlier(delivery)).scoring.categories[:, 0].tolist() == [0, 1]
    # So that the same file, given as a correction, is marked afresh.
    assert delivery.answers.digest() != replace(delivery.answers, exact=False).digest()


@pytest.mark.parametrize("name", ["Lösung", "Teacher", "99999", "T-1", "Class 2 mean"])
@pytest.mark.parametrize("first", [True, False])
def test_a_key_under_any_label_is_no_student(folder, name, first):
    frame = scored(60, 20)
    key = pd.DataFrame([{"student_id": name, **keys_of(20)}])
    folder.items(20, key=keys_of(20))
    with_key = pd.concat([key, chosen(frame)][:: 1 if first else -1])
    with pytest.raises(InputError, match=f"row {2 if first else 62}: .*`skip_rows: \\[.{name}.\\]`"):
        folder.group(with_key)
    folder.rules(skip_rows=name)
    assert (folder.group(with_key).scoring.categories == marks(frame)).all()
    folder.rules(keep_rows=name)
    assert len(folder.group(with_key)) == 61


def test_a_student_with_full_marks_in_the_first_row_is_a_student(folder):
    frame = scored(100, ability=1.0)
    frame.iloc[0, 1:] = 1
    assert len(folder.group(frame)) == 100


@pytest.mark.parametrize("name", ["S99999", None])
def test_an_average_under_any_label_is_no_student(folder, name):
    frame = scored(60)
    average = pd.DataFrame([[name, *marks(frame).mean(axis=0).round(2)]], columns=frame.columns)
    folder.items(12, key=keys_of(12))
    with pytest.raises(InputError, match=r"row 62: .* does not look like a student"):
        folder.group(pd.concat([chosen(frame), average]))
    assert (read_dataset(pd.concat([frame, average])).responses.categories == marks(frame)).all()


def test_subtotals_are_no_items_even_with_weights_and_a_slip(folder):
    frame = scored()
    parts = {"M113": marks(frame)[:, ::3].sum(axis=1), "M114": marks(frame)[:, 4:7] @ [2, 3, 5]}
    parts["M114"][0] = 2 if parts["M114"][0] != 2 else 3
    folder.items(14, scores={"M113": "0 1 2 3 4", "M114": "0 2 3 5 7 8 10"})
    with pytest.raises(InputError, match=r"`ignore: \[M113, M114\]`"):
        folder.group(frame.assign(**parts))
    assert read_dataset(frame.assign(**parts)).responses.item_ids == item_ids(12)


@pytest.mark.parametrize("students", [47, 400])
def test_a_very_sharp_rating_item_is_no_subtotal(students):
    """With 20 spare rows, an unexplained share of 0.2 is estimated below 0.02 about once in a million."""
    rng = np.random.default_rng(0)
    theta = rng.normal(size=students)
    columns = [1.0 * (rng.logistic(size=students) < 2.5 * (theta - b)) for b in np.linspace(-2, 2, 24)]
    rating = np.digitize(theta + rng.logistic(size=students) / 4, [-1, 0, 1]).astype(float)
    assert summed_columns([*columns, rating, columns[11] + columns[12]]) == [25]


def test_all_problems_of_a_wave_come_at_once(folder):
    frame = chosen(scored()).assign(grade=["K", "1"] * 100)
    frame.loc[0, "M101"], frame.loc[1, "M102"] = None, "?"
    folder.items(12, key=keys_of(12))
    with pytest.raises(InputError) as error:
        folder.sitting(frame)
    for remedy in ("`grades: [", "`shared_ids: same-item`", "`blank: omitted`", "`codes: {omitted"):
        assert remedy in str(error.value)
