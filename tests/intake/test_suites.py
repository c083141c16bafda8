"""Each data check catches the fault that it is for, and a clean wave passes them all."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from benchmarks.data_check_rates import key_rates, paper_rates, routing_rates, shift_rates
from data_checks import DataLimits, check_scores, check_wave
from data_checks.suite import Suite
from irt.checking.keys import key_gates
from irt.gates import Scope, blocking
from tests.intake.exams import chosen, findings, item_ids, keys_of, marks, scored


def test_a_clean_wave_passes_every_check(folder):
    folder.items(20, key=keys_of(20))
    schools = [
        chosen(scored(150, 20, seed, 1000 * seed, ability), seed=seed)
        for seed, ability in enumerate((-1, 0, 1))
    ]
    gates = folder.gates(*schools, previous_sizes={"all": 440})
    assert {gate.verdict for gate in gates} == {"pass"}
    assert {"key", "key_by_file", "omit_rate", "size_change", "two_grades"} <= {gate.name for gate in gates}


def test_a_wrong_key_names_the_right_option_and_only_warns_in_a_field_test(folder):
    frame, keys = chosen(scored(500)), keys_of(12)
    right, keys["M101"] = keys["M101"], "ABCD"["ABCD".index(keys["M101"]) - 1]
    folder.items(12, key=keys)
    assert f"item M101: option {right} looks more like the key" in findings(folder.gates(frame))["key"]
    folder.items(12, key=keys, role={"M101": "field-test"})
    gates = folder.gates(frame)
    assert not findings(gates)
    assert "item M101" in findings(gates, "warn")["key"]


def test_an_item_reversed_in_one_file_is_found_there(folder):
    small = scored(200, seed=1, first=5000)
    item_id = small[item_ids(12)].astype(int).var().idxmax()
    small[item_id] = 1 - small[item_id]
    blocks = findings(key_gates([folder.group(scored(2000), small)]))
    assert list(blocks) == ["key_by_file"]
    assert f"file b.csv, item {item_id}" in blocks["key_by_file"]


def test_an_omission_code_is_no_rival_to_the_key(folder):
    frame = scored(500)
    strong = marks(frame).sum(axis=1) > 6
    frame = chosen(frame)
    frame.loc[strong & (np.arange(500) % 4 > 0), "M101"] = "9"
    folder.items(12, key=keys_of(12))
    assert "option 9" in findings(folder.gates(frame))["key"]
    folder.rules(codes={"omitted": 9})
    assert not any("option 9" in gate.detail for gate in folder.gates(frame))


def test_the_key_check_and_the_shift_check_by_simulation():
    """At the documented rates, each of these bounds fails less than once in a thousand seeds."""
    rng = np.random.default_rng(0)
    sound, raw, _ = key_rates(rng, 1000, 1, lure=0, replications=30)
    assert sound <= 0.1
    assert raw >= 0.8
    sound, found = shift_rates(rng, 100, raw=False, easy_to_hard=False, replications=30)
    assert sound <= 0.1
    assert found >= 0.9


def test_routed_tests_and_very_weak_schools_by_simulation():
    """At the documented rates, each of these bounds fails less than once in a thousand seeds."""
    rng = np.random.default_rng(0)
    sound, found = routing_rates(rng, 600, 3, raw=True, replications=15)
    assert sound <= 0.2
    assert found >= 0.55
    sound, found = paper_rates(rng, 200, 3, raw=True, replications=30)
    assert sound <= 0.1
    assert found >= 0.75


def test_a_school_that_guesses_is_a_warning_and_one_on_another_paper_a_block(folder):
    folder.items(30, key=keys_of(30))
    rest, weak = chosen(scored(600, 30)), chosen(scored(80, 30, seed=1, first=600))
    another = weak.set_axis(["student_id", *item_ids(30)[::-1]], axis=1)[weak.columns]
    assert "file b.csv" in findings(folder.gates(rest, another))["other_paper"]
    weak[item_ids(30)] = np.random.default_rng(0).choice(list("ABCD"), (80, 30))
    gates = folder.gates(rest, weak)
    assert not findings(gates)
    assert "file b.csv" in findings(gates, "warn")["guessed_answers"]


def blank(frame, rows, items):
    frame = frame.copy()
    frame.loc[frame.index[rows], items] = None
    return frame


def second(students=60, **settings):
    return scored(students, seed=1, first=5000, **settings)


@pytest.mark.parametrize(
    ("files", "verdict", "gate", "detail"),
    [
        ([scored(29)], "block", "group_size", "29 students"),
        ([blank(scored(), slice(80), "M102")], "warn", "omit_rate", "item M102: 40% omitted"),
        ([blank(scored(), slice(197), "M102")], "block", "stray_marks", "item M102: 98%"),
        ([blank(scored(), slice(50), item_ids(12))], "warn", "unscored", "25% of the students"),
        ([blank(scored(), slice(150), item_ids(9))], "block", "blank_rate", "56% of the cells"),
        ([scored(), second().assign(M105=None)], "block", "blank_columns", "b.csv: nobody answered M105"),
        ([scored(), second().drop(columns="M105")], "warn", "lacking_columns", "b.csv: lacks M105"),
        (
            [scored(), scored()[:2]],
            "warn",
            "duplicates",
            "2 rows are copies or other attempts, first b.csv row 2",
        ),
        ([scored(5000).assign(M101=[0, 1] * 2500)], "warn", "flat_items", "item M101"),
        ([scored(300, ability=2.5)], "warn", "extreme_items", "very easy"),
        ([scored().drop(columns="M112"), second(10)], "warn", "item_responses", "item M112: 10 responses"),
        ([scored(), second().iloc[:, :3]], "warn", "short_tests", "60 students"),
        (
            [blank(blank(scored(), slice(100), "M101"), slice(100, None), "M102")],
            "block",
            "hidden_booklets",
            "M101 and M102",
        ),
        ([scored(), second(100).replace({0: 1, 1: 0})], "block", "other_paper", "file b.csv"),
    ],
)
def test_a_planted_fault_is_named(folder, files, verdict, gate, detail):
    folder.rules(blank="omitted")
    assert detail in findings(folder.gates(*files), verdict)[gate]


def test_students_who_run_out_of_time_are_no_booklet(folder):
    frame = scored(2000)
    reached = np.random.default_rng(0).integers(6, 13, 2000)
    frame[item_ids(12)] = frame[item_ids(12)].where(np.arange(12) < reached[:, None])
    folder.rules(blank="omitted")
    assert not findings(folder.gates(frame))


def test_files_coded_otherwise_than_the_keys(folder):
    folder.items(12, key=keys_of(12))
    assert "file b.csv" in findings(folder.gates(chosen(scored()), chosen(second(), "1234")))["answer_coding"]
    stray = chosen(scored())
    stray.loc[3, "M101"] = "99"
    assert "no key is 99" in findings(folder.gates(stray), "warn")["odd_answers"]
    folder.items(12, key=keys_of(12) | {"M101": "E"})
    assert "item M101: nobody chose the key E" in findings(folder.gates(chosen(scored())))["key_unused"]


def test_a_file_of_right_and_wrong_among_files_of_points(folder):
    def points(frame, most):
        sums = np.minimum(marks(frame).reshape(len(frame), 6, 2).sum(axis=2), most)
        return frame[["student_id"]].join(pd.DataFrame(sums, columns=item_ids(6)))

    folder.items(6, scores="0 1 2")
    assert not findings(folder.gates(points(scored(), 2), points(second(ability=-1.5), 2)))
    assert "file b.csv" in findings(folder.gates(points(scored(), 2), points(second(), 1)))["score_range"]


def test_absences_entered_as_zeros_are_flagged(folder):
    frame = scored(300, 30)
    folder.items(30)
    frame.iloc[:3, 1:] = 0
    assert "zero_sheets" not in findings(folder.gates(frame), "warn")
    frame.iloc[:15, 1:] = 0
    assert "leave their rows blank" in findings(folder.gates(frame), "warn")["zero_sheets"]


def test_group_sizes_are_compared_with_the_last_wave(folder):
    gates = folder.gates(scored(), previous_sizes={"all": 400})
    assert "200 students against 400" in findings(gates, "warn")["size_change"]


def test_a_student_in_two_grades_blocks_without_the_id_being_shown(folder):
    folder.rules(shared_ids="same-item")
    gates = folder.gates(scored().assign(grade=3), scored(first=199).assign(grade=4))
    assert (
        "grade 3, file a.csv: 1 student also sat another grade's test in this wave, first at a.csv row 201"
        in findings(gates)["two_grades"]
    )
    assert not any("S00" in gate.detail for gate in gates)


def test_a_wave_without_students_or_answers_blocks(folder):
    assert "group_size" in findings(check_wave([], DataLimits()).gates)
    assert "group_size" in findings(folder.gates(blank(scored(), slice(None), item_ids(12))))


def test_more_students_in_two_grades_are_another_or_a_larger_finding(folder):
    def blocks(*files):
        return {gate.scope: gate.value for gate in blocking(folder.gates(*files))}

    folder.rules(shared_ids="same-item")
    files = scored().assign(grade=3), scored(first=199).assign(grade=4)
    a, b, c = (Scope(grade=grade, file=f"{name}.csv") for grade, name in ("3a", "4b", "4c"))
    assert blocks(*files) == {a: 1, b: 1}
    assert blocks(*files, scored(100, seed=1).assign(grade=4)) == {a: 101, b: 1, c: 100}


def test_blocks_differ_in_name_or_scope_and_lie_beyond_their_limits(folder):
    folder.items(12, key=keys_of(12) | {"M101": "E", "M102": "E"})
    folder.rules(blank="omitted")
    files = (
        chosen(scored(400)),
        chosen(second(), "1234"),
        blank(chosen(scored(first=900)), slice(None), "M105"),
    )
    blocks = blocking(folder.gates(*files))
    assert {"key", "key_unused", "answer_coding", "sheet_coding", "blank_columns"} <= {g.name for g in blocks}
    assert len({(gate.name, gate.scope) for gate in blocks}) == len(blocks)
    assert all(gate.scope.grade == "all" and gate.value > gate.limit for gate in blocks)


def test_suites_in_threads_keep_their_own_verdicts():
    def verdict(value):
        rows = pd.DataFrame({"x": [value]})
        outcome = Suite("test").expect("x", rows, "column_values_to_be_between", column="x", max_value=0)
        return "pass" if outcome.success else "block"

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(verdict, [0, 1] * 8)) == ["pass", "block"] * 8


SCORES = pd.DataFrame(
    {
        "student_id": ["a", "b", "c"],
        "wave": "2026",
        "grade": "3",
        "theta": [0, 1, np.nan],
        "theta_se": [0.3, 0.3, np.nan],
        "scaled_score": [500, 600, np.nan],
        "scaled_se": [30, 30, np.nan],
        "status": ["scored", "scored", "no answers"],
    }
)


@pytest.mark.parametrize(
    ("scores", "blocks"),
    [
        (SCORES, []),
        (SCORES[:2], ["scores_accounted"]),
        (SCORES.assign(student_id=["a", "a", "c"]), ["scores_unique"]),
        (SCORES.assign(student_id=["a", None, "c"]), ["scores_unique"]),
        (SCORES.assign(theta_se=np.nan), ["scores_finite"]),
        (SCORES.assign(theta_se=[0, 1, np.nan]), ["scores_finite"]),
        (SCORES.assign(status=["scored", "scored", ""]), ["scores_explained"]),
        (SCORES.assign(theta=[0, np.inf, np.nan]), ["scores_finite"]),
        (SCORES.assign(scaled_score=[500, 600, 200]), ["scores_explained"]),
        (SCORES.assign(scaled_score=[500, 801, np.nan]), ["scores_in_range"]),
        (SCORES.assign(scaled_score=[600, 500, np.nan]), ["scores_in_order"]),
    ],
)
def test_the_last_suite_on_the_scores(scores, blocks):
    assert list(findings(check_scores(scores, 3, 200, 800).gates)) == blocks
