"""Unfolding from answers to report. All fits share one shape, so that they are compiled once."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.distance import cdist

from irt.clustering import cluster
from irt.clustering.unfolding import fit
from irt.errors import Blocked
from irt.gates import at_most
from tests.clustering.planted import NOISE, PEAK, agreement, simulate_unfolding

STUDENTS, FITTED = 260, 198


@pytest.fixture(scope="module", autouse=True)
def fewer_fitted():
    """So that some students are placed on a map that they had no part in."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fit, "MAX_FITTED_STUDENTS", FITTED)
        yield


@pytest.fixture(scope="module")
def planted():
    made = simulate_unfolding(students=STUDENTS, items=12, classes=2, fields=3, separation=1.4)
    blank = np.random.default_rng(0).random((STUDENTS, 12)) < 0.05
    return made._replace(frame=made.frame.mask(np.insert(blank, 0, False, axis=1)))


@pytest.fixture(scope="module")
def found(planted):
    return cluster(planted.frame)


def test_graded_answers_are_unfolded_and_their_sizes_chosen(found):
    assert found.method == "unfolding"
    assert (len(found.classes), len(found.profiles)) == (2, 3)
    gates = found.gates.set_index("gate")
    assert set(gates["verdict"]) == {"pass"}
    assert gates.loc[["r_hat", "ess_bulk", "ess_tail", "divergences"], "limit"].tolist() == [
        1.01,
        400,
        400,
        0,
    ]
    assert f"fitted to {FITTED} of the students" in " ".join(found.notes)


def test_classes_and_fields_are_recovered(planted, found):
    assert agreement(planted.fields, found.items["field"]).accuracy == 1
    # The centres are 4.3 SDs apart, and about 3.3 once the error of a point is added: 95% right, SE 1.4%.
    accuracy = agreement(planted.classes, found.students["class"]).accuracy
    assert accuracy > 0.9
    claimed = found.students.filter(like="membership_").max(axis=1).mean()
    assert claimed == pytest.approx(accuracy, abs=0.045)


def test_the_map_is_recovered_in_the_units_of_the_answers(planted, found):
    origin = planted.student_points.mean(axis=0)
    items, students = (table[["x", "y"]].to_numpy() for table in (found.items, found.students))
    turn = orthogonal_procrustes(items, planted.item_points - origin)[0]
    # Items lie 2.2 from the origin and students 1.7. Twelve answers place a student to about 0.6.
    assert np.sqrt(np.mean(np.sum((items @ turn + origin - planted.item_points) ** 2, axis=1))) < 0.45
    assert np.sqrt(np.mean(np.sum((students @ turn + origin - planted.student_points) ** 2, axis=1))) < 0.75
    # Rounding adds a variance of 1/12, and clipping takes some away.
    assert found.statistics["noise"] == pytest.approx(NOISE, abs=0.08)
    assert found.statistics["peak"] == pytest.approx(PEAK, abs=0.5)


def test_profiles_are_the_classes_mean_answers(planted, found):
    long = planted.frame.melt("student_id", var_name="item_id").merge(found.students[["student_id", "class"]])
    means = long.merge(found.items[["item_id", "field"]]).pivot_table("value", "field", "class")
    # Ours weigh by membership, which moves a few percent of the students across a gap of at most 3.
    np.testing.assert_allclose(found.profiles.filter(like="class_"), means, atol=0.15)


def test_the_report_has_the_joint_map_and_no_student(planted, found, tmp_path):
    page = found.write(tmp_path).read_text()
    assert all(part in page for part in ("Students and items", "Answers, sorted", "Field profiles", "R-hat"))
    assert ">S17<" not in page and "S260" not in page
    assert (
        pd.read_csv(tmp_path / "students.csv")["student_id"].tolist() == planted.frame["student_id"].tolist()
    )
    assert not (tmp_path / "can_do.csv").exists()


def mirrored_wings():
    """A middle class and two wings. Every sheet has its mirror image, so either wing may be class 2."""
    rng, half = np.random.default_rng(0), FITTED // 2
    students = rng.normal(size=(half, 2)) * 0.35 + np.outer(np.arange(half) < 25, [3, 0])
    items = np.repeat([[-3, -1], [0, 2], [3, -1]], 4, axis=0)
    sheets = rng.normal(8 - cdist(students, items), 0.7).round().clip(1, 9)
    sheets[np.arange(12), np.arange(12)] = np.nan
    return pd.DataFrame(np.vstack([sheets, sheets[:, ::-1]])).add_prefix("item").rename_axis("student_id")


@pytest.mark.slow
def test_real_modes_are_shown_and_leave_no_results(found, vertiscale, tmp_path):
    out = found.write(tmp_path / "out").parent
    mirrored_wings().to_csv(tmp_path / "ratings.csv")
    outcome = vertiscale("cluster", tmp_path / "ratings.csv", "--out", out, "--classes", 2, "--fields", 3)
    assert outcome.status == 3 and "several modes: the chains settled on 2 different maps" in outcome.err
    assert {path.name for path in out.iterdir()} == {"gates.csv", "report.html", "clustering.json"}
    assert pd.read_csv(out / "gates.csv", index_col="gate").loc["r_hat", "verdict"] == "block"
    assert "Mode 2" in (out / "report.html").read_text()
    assert json.loads((out / "clustering.json").read_text())["statistics"] == {}


@pytest.mark.parametrize("table", ["students", "items", "profiles", "classes", "statistics"])
def test_a_diagnostic_that_is_not_finite_withholds_every_result(found, table):
    failed = replace(found, solution=found.solution._replace(gates=[at_most("r_hat", np.nan, 1.01)]))
    with pytest.raises(Blocked, match="r_hat is nan"):
        getattr(failed, table)


def test_classes_that_are_mostly_a_guess_warn():
    assert fit.certainty_gate(np.array([[0.6, 0.4], [0.45, 0.55]])).verdict == "warn"
    assert fit.certainty_gate(np.array([[0.9, 0.1], [0.3, 0.7]])).verdict == "pass"
