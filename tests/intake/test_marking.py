"""Keys, codes, who gets a score, and which of a student's rows counts."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from irt.errors import InputError
from irt.files import Answers
from irt.responses import MISSING
from tests.intake.exams import chosen, item_ids, keys_of, marks, scored

HEADER = "student_id,M101,M102,M103\n"


def test_several_keys_credit_for_all_and_excluded_items(folder):
    folder.items(
        4, key={"M101": "A C", "M102": "*", "M103": "B", "M104": "1 1/2|1.5"}, role={"M103": "excluded"}
    )
    group = folder.group("student_id,M101,M102,M103,M104\na,A,A,B,1 1/2\nb,B,B,B,1\nc,ｃ,C,A,1.50\n")
    assert group.scoring.item_ids == ["M101", "M104"]
    assert group.scoring.categories.tolist() == [[1, 1], [0, 0], [1, 1]]
    assert [entry.item_id for entry in group.left_out] == ["M102", "M103"]


@pytest.mark.parametrize(("not_reached", "in_score"), [("wrong", 0), ("ignored", MISSING)])
def test_the_three_codes(folder, not_reached, in_score):
    folder.items(4, key="1")
    folder.rules(codes={"omitted": 9, "not_reached": ".", "not_presented": 7}, not_reached=not_reached)
    group = folder.group("student_id,M101,M102,M103,M104\na,1,9,.,7\nb,1,1,1,1\n")
    assert group.calibration.categories[0].tolist() == [1, 0, MISSING, MISSING]
    assert group.scoring.categories[0].tolist() == [1, 0, in_score, MISSING]


def test_a_declared_score_comes_before_a_code(folder):
    folder.items(3, scores={"M101": "0 3 6 9"})
    folder.rules(codes={"omitted": 9})
    assert folder.group(HEADER + "a,9,9,1\n").scoring.categories.tolist() == [[3, 0, 1]]


def test_declared_options_refuse_any_other_answer(folder):
    folder.items(3, key="A", options="A B C")
    with pytest.raises(
        InputError, match=r"row 2: item M102 has the value 'X', which is not among its options"
    ):
        folder.group(HEADER + "a,A,X,B\n")


@pytest.mark.parametrize("sheet", [["ABS"] * 12, ["欠"] + [None] * 11, ["-"] * 12, ["9"] * 12])
def test_a_mark_of_absence_is_not_a_row_of_wrong_answers(folder, sheet):
    frame = chosen(scored())
    frame.iloc[5, 1:] = sheet
    folder.items(12, key=keys_of(12))
    folder.rules(blank="omitted")
    with pytest.raises(InputError, match=f"row 7: this sheet holds nothing but '{sheet[0]}'"):
        folder.group(frame)
    folder.rules(blank="omitted", codes={"not_presented": sheet[0]})
    assert folder.group(frame).students["status"].iloc[5] == "no answers"


def test_one_honest_wrong_answer_is_scored(folder):
    folder.items(3, key="A")
    folder.rules(blank="omitted")
    assert folder.group(HEADER + "a,E,,\nb,A,A,A\n").scoring.categories[0].tolist() == [0, 0, 0]


def test_who_is_scored_and_who_is_calibrated(folder):
    folder.rules(blank="omitted", min_answers=2, min_answers_to_calibrate=3)
    students = folder.group(HEADER + "a,,,\nb,1,,\nc,1,0,\nd,1,0,1\n").students
    assert students["status"].tolist() == ["no answers", "too few answers", "scored", "scored"]
    assert students["calibrated"].tolist() == [False, False, False, True]


def test_a_field_test_item_is_calibrated_and_counts_in_no_score(folder):
    folder.items(3, role={"M103": "field-test"})
    group = folder.group(HEADER + "a,1,0,1\n")
    assert (group.calibration.item_ids, group.scoring.item_ids) == (item_ids(3), item_ids(2))


def test_a_form_explains_its_blanks(folder):
    frame = scored().assign(form=["A", "B"] * 100)
    frame.loc[frame["form"] == "A", item_ids(12)[8:]] = None
    frame.loc[frame["form"] == "B", item_ids(4)] = None
    assert folder.group(frame).booklets == {"A": item_ids(8), "B": item_ids(12)[4:]}
    with pytest.raises(InputError, match=r"`columns: \{form: NAME\}`"):
        folder.group(frame.drop(columns="form"))


def test_a_row_that_a_long_file_lacks_is_a_blank(folder):
    frame = scored()
    long = frame.melt("student_id", var_name="item_id", value_name="response").iloc[1:]
    with pytest.raises(InputError, match="item M101 is blank"):
        folder.group(long)
    folder.rules(blank="omitted")
    frame.loc[0, "M101"] = 0
    assert (folder.group(long).scoring.categories == marks(frame)).all()


def test_files_in_any_order_of_columns_and_layout_make_one_group(folder):
    frame = scored()
    long = frame[120:].melt("student_id", var_name="item_id", value_name="response")
    group = folder.group(long.sample(frac=1, random_state=0), frame[:50], frame.iloc[50:120, ::-1])
    assert (group.scoring.categories == marks(frame)).all()
    assert group.digest() == folder.group(frame).digest()


def test_a_long_file_of_two_grades_is_the_same_in_runs_of_any_length(folder, monkeypatch):
    monkeypatch.setattr("irt.files.gathering._ROWS_AT_ONCE", 7)
    folder.rules(shared_ids="same-item")
    frame = scored(20).assign(grade=[3, 4] * 10)
    long = frame.melt(["student_id", "grade"], var_name="item_id", value_name="response")
    upper = folder.sitting(long).groups["4"]
    assert (upper.scoring.categories == marks(frame[1::2])).all()
    assert upper.students["row"].tolist() == list(range(3, 22, 2))
    assert folder.deliver(long).answers.sittings["rows"].tolist() == [12] * 20
    with pytest.raises(InputError, match="rows 32 and 242"):
        folder.sitting(pd.concat([long, long[30:31].assign(response=5)]))


def test_an_exact_duplicate_counts_once_and_is_accounted_for(folder):
    sitting = folder.sitting(HEADER + "a,1,0,1\nb,0,0,1\na,1.0,0,1\n")
    assert len(sitting.groups["all"]) == 2
    assert sitting.set_aside[["row", "reason"]].to_numpy().tolist() == [[4, "duplicate"]]


def test_conflicting_duplicates_name_both_rows(folder):
    with pytest.raises(InputError, match=r"a.csv, row 2 and b.csv, row 3: the same student has different"):
        folder.group(HEADER + "a,1,0,1\n", HEADER + "b,1,1,1\na,0,1,1\n")
    with pytest.raises(InputError, match=r"rows 2 and 4: .* has two different answers to item 'M101'"):
        folder.group("student_id,item_id,response\na,M101,1\na,M102,1\na,M101,0\n")


@pytest.mark.parametrize(("retakes", "counted"), [("first", [0, 0, 1]), ("last", [1, 1, 1])])
def test_retakes_go_by_attempt_or_by_arrival(folder, retakes, counted):
    folder.rules(retakes=retakes)
    numbered = "student_id,attempt,M101,M102,M103\na,10,1,1,1\na,2,0,0,1\n"
    assert folder.group(numbered).scoring.categories.tolist() == [counted]
    first, second = HEADER + "a,0,0,1\n", HEADER + "a,1,1,1\n"
    apart = folder.deliver(second, "a.csv", arrival=2), folder.deliver(first, "b.csv", arrival=1)
    assert folder.group(*apart).scoring.categories.tolist() == [counted]
    with pytest.raises(InputError, match="Nothing says which attempt came first"):
        folder.group(first, second)


def test_a_make_up_sitting_replaces_an_absence(folder):
    assert folder.group(HEADER + "a,,,\n", HEADER + "a,1,0,1\n").scoring.categories.tolist() == [[1, 0, 1]]


def test_a_correction_holds_against_another_copy_of_the_old_sheet(folder):
    old, new = HEADER + "a,0,0,1\n", HEADER + "a,1,1,1\n"
    sitting = folder.sitting(
        folder.deliver(old, "a.csv", arrival=1),
        folder.deliver(new, "b.csv", arrival=2, correction=True),
        folder.deliver(old, "c.csv", arrival=3),
    )
    assert sitting.groups["all"].scoring.categories.tolist() == [[1, 1, 1]]
    assert sitting.set_aside["reason"].tolist() == ["corrected", "duplicate"]


def test_a_late_file_cannot_change_the_marks_of_published_students(folder):
    folder.rules(blank="omitted")
    early = folder.deliver(scored().assign(M112=None), arrival=1)
    late = folder.deliver(scored(1, first=900), "late.csv", arrival=2)
    assert (folder.group(early, late, settled={"all": 1}).scoring.categories[:-1, -1] == MISSING).all()


def test_one_row_may_hold_several_subjects(folder):
    folder.items(3, subject={"M101": "maths", "M102": "maths", "M103": "reading"})
    delivery = folder.deliver(HEADER + "a,1,0,1\n")
    assert folder.group(delivery, subject="maths").scoring.categories.tolist() == [[1, 0]]
    assert folder.group(delivery, subject="reading").scoring.item_ids == ["M103"]


def test_stored_answers_come_back_whole_and_take_a_corrected_key(folder):
    folder.items(3, key="A")
    folder.rules(attributes="school")
    delivery = folder.deliver("student_id,school,M101,M102,M103\na,北,A,B,A\nb,南,B,B,A\n")
    answers = delivery.answers
    rows = pa.concat_tables([answers.to_arrow().slice(1), answers.to_arrow().slice(0, 1)])
    folder.items(3, key="B")
    group = folder.group(delivery._replace(answers=Answers.restore("a.csv", answers.header(), rows)))
    assert np.array_equal(group.scoring.categories, [[0, 1, 0], [1, 1, 0]])
    assert group.attributes.equals(pd.DataFrame({"school": ["北", "南"]}))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("item_id,key\nM101,A\nm101,B\n", "row 3: item m101 is described otherwise in row 2"),
        ("item_id,answer\nM101,A\n", "column answer is not read. Did you mean `key`"),
        ("item_id,score\nM101,2\n", "Did you mean `scores`"),
        ("item_id,scores\nM101,2\n", "row 2: the scores '2' must list each possible score"),
        ("item_id,scores,key\nM101,0 1 2,A\n", "has a key, so it has two scores"),
        ("item_id,scores,model\nM101,0 1 2,2pl\n", "2pl allows two"),
        ("item_id,role\nM101,trial\n", "the role 'trial' is unknown"),
        ("item_id,key,options\nM101,E,A B\n", "not among its options"),
    ],
)
def test_a_faulty_item_table_is_refused(folder, table, message):
    folder.write("items.csv", table)
    with pytest.raises(InputError, match=message):
        folder.group("student_id,M101\na,1\n")
