"""No column becomes an item by accident, and no id links two papers by accident."""

import pandas as pd
import pytest

import irt
from irt.errors import InputError
from irt.files import Reading, read_dataset
from programme.intake.shared_ids import counting_ids
from tests.intake.exams import item_ids, marks, scored

POSITIONS = [f"Q{number}" for number in range(1, 31)]


@pytest.mark.parametrize("name", ["total", "booklet"])
def test_a_programme_stops_at_a_column_that_it_does_not_know(folder, name):
    frame = scored().assign(**{name: 1})
    with pytest.raises(InputError, match=f"{name}.*`(ignore|columns): "):
        folder.group(frame)
    folder.rules(ignore=name.upper())
    assert folder.group(frame).scoring.item_ids == item_ids(12)


@pytest.mark.parametrize("name", ["total", "School ID", "booklet", "isFemale", "合計", "M999"])
def test_an_analysts_file_loses_its_other_columns_with_a_note(name):
    frame = scored()
    values = marks(frame).sum(axis=1) if name == "M999" else [0, 1] * 100
    dataset = read_dataset(frame.assign(**{name: values}))
    assert dataset.responses.item_ids == item_ids(12)
    assert f"Left out as no items: {name} (" in dataset.notes[0]


def test_a_doubtful_column_stops_an_analysts_file():
    frame = scored().assign(lunch=[0, 1] * 100)
    with pytest.raises(InputError, match=r"lunch .* may not be an item.*--ignore"):
        read_dataset(frame)
    assert read_dataset(frame, rules=Reading(ignore="lunch")).responses.item_ids == item_ids(12)


def test_items_may_be_named_score_1_and_so_on():
    frame = scored().rename(columns=lambda name: name.replace("M1", "score_"))
    assert len(read_dataset(frame).responses.items) == 12


def test_an_analysts_file_keeps_its_order_across_groups():
    frame = scored().assign(year=["2010", "2009"] * 100).iloc[::-1]
    dataset = read_dataset(frame, group="year")
    assert dataset.students["student_id"].tolist() == frame["student_id"].tolist()
    assert (dataset.scoring.categories == marks(frame)).all()
    assert list(dataset.groups) == ["2009", "2010"]


@pytest.mark.parametrize("named", [{"group": "school"}, {"rules": Reading(columns={"form": "school"})}])
def test_a_column_that_an_analyst_names_must_be_there(named):
    with pytest.raises(InputError, match="has no column school"):
        read_dataset(scored().assign(grade=3, form="A"), **named)


def two_papers():
    """Grades one SD apart. Each paper runs from easy to hard, and ten of its 30 items are on the other."""
    simulation = irt.simulate(grades=2, waves=1, students=1500, growth=1.0)
    frames, forms = [], []
    for (wave, grade), test in simulation.tests.items():
        order = sorted(test.item_ids, key=lambda item_id: simulation.items[item_id].b[0])
        frame = simulation.frame(wave, grade)[["student_id", "grade", *order]]
        frames.append(frame.rename(columns=dict(zip(order, POSITIONS, strict=True))))
        forms.append(pd.DataFrame({"grade": grade, "column": POSITIONS, "item_id": order}))
    return frames, pd.concat(forms)


@pytest.mark.slow
def test_two_papers_headed_q1_to_q30_are_stopped_and_link_rightly_once_mapped(folder, vertiscale):
    frames, forms = two_papers()
    files = [folder.write(f"{number}.csv", frame) for number, frame in enumerate(frames)]
    folder.items(POSITIONS)
    stopped = vertiscale("check", folder.path, *files, "--wave", "2026")
    assert stopped.status == 2
    assert "both have ids that count positions (Q1 to Q30)" in stopped.err
    assert "forms.csv" in stopped.err
    folder.write("forms.csv", forms)
    assert vertiscale("init", folder.path, "--from", *files, "--wave", "2026").status == 0
    assert vertiscale("check", folder.path, *files, "--wave", "2026").status == 0
    groups = {grade: group.calibration for grade, group in folder.sitting(*files).groups.items()}
    upper = irt.calibrate(groups, options=irt.Options(method="map")).groups["G4"]
    # Taking Q1 for Q1 would put the upper grade near 0.
    assert abs(upper.mean - 1.0) < 3.5 * upper.mean_se < 0.25


def test_counting_ids_are_stopped_across_waves_and_forms_unless_declared_the_same(folder):
    frame = scored(40, 30).set_axis(["student_id", *POSITIONS], axis=1)
    folder.items(POSITIONS)
    earlier = {("2025", "all"): POSITIONS[:25]}
    with pytest.raises(InputError, match="wave 2026 and grade all in wave 2025 both have ids that count"):
        folder.group(frame, earlier=earlier)
    with pytest.raises(InputError, match=r"\(form A\) and .*\(form B\)"):
        folder.group(frame.assign(form=["A", "B"] * 20))
    folder.rules(shared_ids="same-item")
    assert folder.group(frame, earlier=earlier).scoring.item_ids == POSITIONS


def test_identical_ids_in_two_grades_are_stopped(folder):
    with pytest.raises(InputError, match=r"identical item ids \(M101 to M112\).*`shared_ids: same-item`"):
        folder.sitting(scored().assign(grade=["3", "4"] * 100))


@pytest.mark.parametrize(
    ("ids", "counting"),
    [
        ([str(number) for number in range(1, 21)], True),
        ([f"item{number:02}" for number in range(1, 21) if number != 7], True),
        ([f"Q{number}{part}" for number in range(1, 6) for part in "abcde"], True),
        ([f"問{number}({part})" for number in range(1, 6) for part in range(1, 5)], True),
        (["M033Q01", "M034Q01T", "M155Q01", "M406Q01", "M406Q02"], False),
        ([f"G{grade}_{number}" for grade in (1, 2, 3) for number in (104, 217, 355)], False),
        ([f"M{unit}Q0{part}" for unit in (982, 992) for part in range(1, 5)], False),
        ([f"2026_Q{number}" for number in range(1, 21)], True),
        (item_ids(30), False),
    ],
)
def test_which_ids_count_positions(ids, counting):
    assert counting_ids(ids) == (set(ids) if counting else set())


@pytest.mark.parametrize(
    ("forms", "message"),
    [
        ("column,item_id\nQ1,M101\nQ2,M102\nQ1,M103\n", "rows 2 and 4: on one paper, column Q1"),
        ("column,item_id\nQ1,M101\nQ2,M101\n", "rows 2 and 3"),
        ("column,item_id\nQ1,M101\nQ2,X9\n", "row 3: items.csv lacks the items X9"),
        ("column,item_id\nQ1,M101\nQ2,M102\nQ3,M103\n", "lacks the columns Q3"),
        ("wave,column,item_id\n2026,Q1,M101\n2025,Q2,M102\n", "lists that paper without Q2"),
        ("wave,column,item_id\n2025,Q1,M101\n2025,Q2,M102\n", "forms.csv does not list that paper"),
        ("wave,column,item_id\n2.026,Q1,M101\n", "row 2: a spreadsheet has formatted the wave"),
        ("year,column,item_id\n2025,Q1,M101\n2025,Q2,M102\n", "Did you mean `wave`"),
    ],
)
def test_a_faulty_forms_table_is_refused(folder, forms, message):
    folder.write("forms.csv", forms)
    with pytest.raises(InputError, match=message):
        folder.group("student_id,Q1,Q2\na,1,0\n")
