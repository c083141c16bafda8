"""A programme's own expectations, as they are written in programme.yaml."""

import json

import numpy as np
import pytest

from data_checks import check_scores, check_wave
from irt.errors import InputError
from irt.gates import blocking
from programme.rules import load_rules
from tests.intake.exams import findings, scored


def rules_with(folder, text):
    own = f"{{type: expect_{text}}}"
    folder.write("programme.yaml", f"attributes: [sex, age, note]\nexpectations:\n  mine: {own}\n")
    return load_rules(folder.path)


def checked(folder, text):
    """File a.csv has 300 sound rows. The 250 of b.csv have a sex `x`, but for one blank, and an age `ten`."""
    rules = rules_with(folder, text)
    sound = scored(300).assign(sex=["F", "M"] * 150, age=["9", "10"] * 150, note="")
    odd = scored(250, seed=1, first=300).assign(sex=[""] + ["x"] * 249, age=["ten"] + ["10"] * 249, note="")
    groups = folder.sitting(sound, odd).groups.values()
    return check_wave(groups, rules.gates, expectations=rules.expectations)


@pytest.mark.parametrize(
    ("text", "blocks"),
    [
        ("column_values_to_be_in_set, column: sex, value_set: [F, M]", [("b.csv", 250)]),
        ("column_values_to_be_in_set, column: sex, value_set: [F, M], blanks: skip", [("b.csv", 249)]),
        ("column_values_to_be_in_set, column: sex, value_set: [F, M, x]", [("b.csv", 1)]),
        ("column_values_to_be_in_set, column: sex, value_set: [F, M, x], mostly: 0.99", []),
        ("column_values_to_be_in_set, column: age, value_set: [9], where: {sex: F}", []),
        ("column_values_to_be_in_set, column: age, value_set: [9], where: {sex: typo}", [("", 1)]),
        ("column_values_to_be_in_set, column: note, value_set: [a], blanks: skip", [("", 1)]),
        ("column_values_to_not_be_in_set, column: student_id, value_set: [S00007]", [("a.csv", 1)]),
        (
            "column_values_to_be_between, column: age, min_value: 9, max_value: 10, blanks: skip",
            [("b.csv", 1)],
        ),
        ("column_values_to_match_regex, column: student_id, regex: '^S00(?!549)'", [("b.csv", 1)]),
        ("column_values_to_not_be_null, column: sex", [("b.csv", 1)]),
        ("column_values_to_be_unique, column: row", [("a.csv", 250), ("b.csv", 250)]),
        ("compound_columns_to_be_unique, column_list: [file, row]", []),
        ("column_pair_values_to_be_equal, column_A: age, column_B: sex", [("a.csv", 300), ("b.csv", 250)]),
        ("column_pair_values_a_to_be_greater_than_b, column_A: answered, column_B: age", [("b.csv", 1)]),
        ("column_distinct_values_to_contain_set, column: student_id, value_set: [S00001, S9, S8]", [("", 2)]),
        ("column_mean_to_be_between, column: age, max_value: 9.25, where: {file: a.csv}", [("", 9.5)]),
        ("column_stdev_to_be_between, column: answered, min_value: 1, max_value: 2", [("", 0)]),
        ("table_row_count_to_be_between, min_value: 1, where: {grade: 3}", [("", 0)]),
        ("table_row_count_to_be_between, min_value: 550, max_value: 550", []),
    ],
)
def test_an_expectation_on_the_students(folder, text, blocks):
    gates, results = checked(folder, text)
    own = [gate for gate in gates if gate.name == "expect_mine"]
    assert own and [(gate.scope.file, gate.value) for gate in blocking(own)] == blocks
    assert any(result["success"] for result in results if result["gate"] == "expect_mine") == (not blocks)
    published = json.dumps([gates, results], allow_nan=False)
    assert "S000" not in published and "ten" not in published


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("column_values_to_be_nice, column: sex", "`expectations.mine`: `type` must be one of"),
        ("column_values_to_be_in_set, column: sex", "takes column, value_set, optionally mostly"),
        ("column_values_to_be_unique, column: sex, regex: a", "takes column, optionally mostly"),
        ("column_values_to_be_between, column: age", "give a min_value"),
        ("column_values_to_be_between, column: age, min_value: 2, max_value: 1", "the smaller"),
        ("column_values_to_match_regex, column: sex, regex: '('", "valid regular expression"),
        (
            "column_values_to_be_unique, column: sex, row_condition: 'age > 9'",
            "row_condition` is not a setting",
        ),
        ("column_values_to_be_unique, column: sexx, rows: scores", "names the column sexx"),
        ("column_values_to_be_unique, column: theta", "names the column theta"),
    ],
)
def test_a_bad_expectation_is_an_error_before_any_fit(folder, text, said):
    with pytest.raises(InputError, match=said):
        checked(folder, text)


def test_an_expectation_on_the_scores_sees_the_attributes_and_may_only_warn(folder):
    text = "column_values_to_be_between, column: scaled_score, max_value: 510, rows: scores, where: {sex: F}"
    rules = rules_with(folder, f"{text}, otherwise: warn")
    group = folder.group(scored(30).assign(sex=["F", "M"] * 15, age="9", note=""))
    theta = np.arange(30.0)
    scores = group.students.assign(
        grade="all", theta=theta, theta_se=1, scaled_score=500 + theta, scaled_se=1
    )
    gates = check_scores(scores[::-1], 30, groups=[group], expectations=rules.expectations).gates
    assert not findings(gates)
    assert (
        "9 rows are blank or unexpected in scaled_score, first a.csv row 14"
        in findings(gates, "warn")["expect_mine"]
    )
