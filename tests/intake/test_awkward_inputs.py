"""Inputs of kinds that have caught out other IRT programs. Each gives the right result or names the cause."""

import numpy as np
import pandas as pd
import pytest

import irt
from data_checks import DataLimits, check_wave
from irt.errors import InputError
from irt.files import read_dataset
from irt.responses import MISSING
from irt.scoring.abilities import abilities
from irt.simulation import draw_items, draw_responses
from tests.intake.exams import chosen, findings, item_ids, keys_of, marks, scored


def ratings(students=200):
    """Three items scored 0 to 4, each the sum of four right-or-wrong ones."""
    frame = scored(students)
    sums = marks(frame).reshape(students, 3, 4).sum(axis=2)
    return frame[["student_id"]].join(pd.DataFrame(sums, columns=item_ids(3)))


def test_scores_coded_1_to_5_need_declaring_and_then_start_at_category_0(folder):
    frame = ratings()
    from_one = frame.assign(**{item_id: frame[item_id] + 1 for item_id in item_ids(3)})
    with pytest.raises(InputError, match=r"a.csv, row 2: item M101 .* neither `key` nor `scores`"):
        folder.group(from_one)
    folder.items(3, scores="1 2 3 4 5")
    assert (folder.group(from_one).scoring.categories == marks(frame)).all()
    assert (read_dataset(from_one).responses.categories == marks(frame)).all()


def test_a_middle_category_unused_in_one_grade_shifts_no_other(folder):
    frame = ratings().assign(grade=["3", "4"] * 100)
    frame.loc[(frame["grade"] == "3") & (frame["M101"] == 2), "M101"] = 1
    folder.items(3, scores="0 1 2 3 4")
    folder.rules(shared_ids="same-item")
    lower = marks(frame[frame["grade"] == "3"])
    assert (folder.sitting(frame).groups["3"].scoring.categories == lower).all()
    assert (read_dataset(frame).groups["3"].categories == lower).all()
    assert (
        "grade 3, item M101: nobody scored 2." in findings(folder.gates(frame), "warn")["unused_categories"]
    )


def test_half_points_are_categories_of_their_own(folder):
    frame = ratings()
    halves = frame.assign(**{item_id: frame[item_id] / 2 for item_id in item_ids(3)})
    with pytest.raises(InputError, match=r"has the value '(0\.5|1\.5|2\.0)'"):
        folder.group(halves)
    folder.items(3, scores="0 0.5 1 1.5 2")
    for responses in (folder.group(halves).scoring, read_dataset(halves).responses):
        assert (responses.categories == marks(frame)).all()
        assert responses.items[0].scores == (0, 0.5, 1, 1.5, 2)


def test_option_codes_with_gaps(folder):
    frame = scored()
    folder.items(12, key=keys_of(12, "1248"))
    assert (folder.group(chosen(frame, "1248")).scoring.categories == marks(frame)).all()


def test_an_item_that_everyone_gets_right_is_flagged_and_fitted_as_easy(folder):
    frame = scored().assign(M101=1)
    gates = folder.gates(frame)
    assert not findings(gates)
    assert "item M101" in findings(gates, "warn")["constant_items"]
    analysis = irt.fit(frame, method="map")
    assert np.isfinite(analysis.scores[["theta", "theta_se"]]).all(axis=None)
    difficulty = analysis.items.set_index("item_id")["b"]
    assert difficulty.idxmin() == "M101"


@pytest.mark.parametrize("blank", [None, "omitted", "not-presented"])
def test_an_item_with_no_responses_counts_for_nobody(folder, blank):
    frame = scored()
    folder.rules(blank=blank)
    group = folder.group(frame.assign(M101=None))
    assert group.scoring.item_ids == item_ids(12)[1:]
    assert (group.scoring.categories == marks(frame)[:, 1:]).all()
    assert "Nobody answered M101." in read_dataset(frame.assign(M101=None)).notes


@pytest.mark.parametrize("empty", [None, "NA", 9])
@pytest.mark.parametrize("blank", [None, "omitted"])
def test_a_row_with_no_answers_gets_a_reason_and_no_marks(folder, blank, empty):
    frame = scored()
    frame.iloc[3, 1:] = empty
    folder.rules(blank=blank, codes={"omitted": 9})
    group = folder.group(frame)
    assert group.students["status"].iloc[3] == "no answers"
    assert (group.scoring.categories[3] == MISSING).all()
    assert len(group.calibration) == 199


def test_a_wave_of_one_late_student_is_scored_from_the_bank_and_cannot_set_a_scale(folder):
    frame = scored(1)
    group = folder.group(frame)
    assert (group.scoring.categories == marks(frame)).all()
    banked = check_wave([group], DataLimits(), bank=item_ids(12)).gates
    assert not findings(banked)
    assert "small_groups" in findings(banked, "warn")
    assert "1 student can be calibrated" in findings(check_wave([group], DataLimits()).gates)["group_size"]


def test_a_late_students_skipped_item_is_wrong_though_nobody_in_that_file_answered_it(folder):
    folder.rules(blank="omitted")
    late = folder.deliver(scored(1, first=900).assign(M101=None), "late.csv", arrival=2)
    group = folder.group(folder.deliver(scored(), arrival=1), late, settled={"all": 1})
    assert group.scoring.categories[-1, 0] == 0


@pytest.mark.parametrize("code", [9, 99])
def test_a_code_left_in_scored_data_is_named(folder, code):
    frame = scored()
    frame.loc[40, "M103"] = code
    with pytest.raises(InputError, match=rf"row 42: item M103 has the value '{code}'.*`codes:`"):
        folder.group(frame)
    with pytest.raises(InputError, match=rf"column M103 has the value '{code}', which looks like a code"):
        read_dataset(frame)
    folder.rules(codes={"omitted": code})
    assert folder.group(frame).scoring.categories[40, 2] == 0


def test_a_student_with_1300_answers_is_scored_near_the_truth(folder):
    """The likelihood of so many answers is below the smallest float."""
    rng = np.random.default_rng(0)
    items = draw_items(rng, item_ids(1300))
    truth = np.array([0.7, -1.0])
    answers = pd.DataFrame(draw_responses(rng, items, truth).categories, columns=item_ids(1300))
    folder.items(1300)
    group = folder.group(pd.concat([pd.Series(["a", "b"], name="student_id"), answers], axis=1))
    assert group.students["answered"].tolist() == [1300, 1300]
    estimates = abilities(group.scoring, {item.item_id: item for item in items}, "wle")
    assert (estimates.se < 0.1).all()
    assert (abs(estimates.theta - truth) < 4 * estimates.se).all()


def test_skipping_all_but_five_easy_items_never_raises_a_score_unasked(folder):
    frame = scored()
    easy = frame[item_ids(12)].sum().astype(int).nlargest(5).index
    frame.loc[0, item_ids(12)] = None
    frame.loc[0, easy] = 1
    with pytest.raises(InputError, match=r"row 2: item M1\d\d is blank.*`blank: omitted`"):
        folder.group(frame)
    folder.rules(blank="omitted")
    assert sorted(folder.group(frame).scoring.categories[0]) == [0] * 7 + [1] * 5


@pytest.mark.parametrize("blank", [None, "omitted"])
def test_an_item_that_one_group_never_saw_is_not_held_against_it(folder, blank):
    frame = scored().assign(grade=["3", "4"] * 100)
    frame.loc[frame["grade"] == "3", "M112"] = None
    folder.rules(blank=blank)
    groups = folder.sitting(frame).groups
    assert groups["3"].scoring.item_ids == item_ids(11)
    assert groups["4"].scoring.item_ids == item_ids(12)


@pytest.mark.parametrize("students", [3, 50_000])
def test_ids_that_look_like_numbers_stay_as_typed(folder, students):
    """A reader that guesses types from the first rows goes wrong only in a long file."""
    frame = scored(students).assign(student_id=[*map(str, range(100, students + 97)), "007", "7", "12E3"])
    assert set(folder.group(frame).students["student_id"]) == set(frame["student_id"])


def test_options_t_and_f_are_letters(folder):
    frame = scored()
    folder.items(12, key=keys_of(12, "TF"))
    assert (folder.group(chosen(frame, "TF")).scoring.categories == marks(frame)).all()


@pytest.mark.parametrize("last", ["X,1,0", "X" + ",1" * 13])
def test_one_ragged_row_at_the_very_end_is_named(folder, last):
    with pytest.raises(InputError, match=r"a.csv, row 50002: the row has (3|14) cells but the header has 13"):
        folder.group(scored(50_000).to_csv(index=False) + last)


def test_the_same_file_twice_counts_once_under_any_name(folder, vertiscale):
    frame = scored()
    reordered = frame.iloc[::-1, ::-1]
    assert folder.deliver(frame).answers.digest() == folder.deliver(reordered, "b.csv").answers.digest()
    assert folder.group(frame, reordered).digest() == folder.group(frame).digest()
    files = [folder.write(name, frame) for name in ("a.csv", "a.csv", "copy of a.csv")]
    outcome = vertiscale("check", folder.path, *files, "--wave", "2026")
    assert outcome.status == 0
    assert "grade all has 200 students" in outcome.out
    assert "copy of a.csv holds the same answers as a.csv" in outcome.err


def shifted(frame, by):
    items = frame.columns[1:]
    return frame.assign(**dict(zip(items, np.roll(frame[items].to_numpy(), by, axis=1).T, strict=True)))


@pytest.mark.parametrize("by", [1, -1])
@pytest.mark.parametrize("raw", [False, True])
def test_one_schools_columns_shifted_by_one_block_and_name_the_file(folder, raw, by):
    schools = [scored(60, 20, seed, first=100 * seed) for seed in range(4)]
    if raw:
        schools = [chosen(school, seed=seed) for seed, school in enumerate(schools)]
    folder.items(20, key=keys_of(20) if raw else "")
    assert not findings(folder.gates(*schools))
    blocks = findings(folder.gates(*schools[:3], shifted(schools[3], by)))
    assert "file d.csv" in blocks["shifted_columns"]
    assert not any(f"file {name}.csv" in detail for name in "abc" for detail in blocks.values())


def test_a_shifted_school_inside_one_file_is_found_by_its_attribute(folder):
    schools = [scored(60, 20, seed, first=100 * seed) for seed in range(4)]
    schools[3] = shifted(schools[3], 1)
    folder.items(20)
    folder.rules(attributes="school")
    merged = pd.concat(school.assign(school=name) for school, name in zip(schools, "NESW", strict=True))
    assert "file a.csv, school W" in findings(folder.gates(merged))["shifted_columns"]
