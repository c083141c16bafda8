"""Biclustering and ranklustering against planted truth, and their invariants."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt import Blocked, InputError
from irt.clustering import api, cluster, em

STAIRS = np.array([[0.5, 0.9, 0.92, 0.95], [0.1, 0.3, 0.85, 0.9], [0.05, 0.1, 0.2, 0.8]])
# Fields of equal difficulty and classes of equal total, which a start from difficulty cannot tell apart.
SPECIALISTS = 0.2 + 0.65 * np.eye(3)
# The strong do worse on the last field, as on a miskeyed or trick item.
TRAP = np.array([[0.3, 0.7, 0.95], [0.1, 0.3, 0.85], [0.3, 0.2, 0.05]])
both_methods = pytest.mark.parametrize("method", ["biclustering", "ranklustering"])


def planted(profiles, sizes=12, students=900, blanks=0.0, seed=0):
    rng = np.random.default_rng(seed)
    classes = rng.integers(profiles.shape[1], size=students)
    fields = rng.permutation(np.repeat(np.arange(len(profiles)), sizes))
    scores = (rng.random((students, len(fields))) < profiles[fields][:, classes].T).astype(float)
    scores[rng.random(scores.shape) < blanks] = np.nan
    return framed(scores), classes + 1, fields + 1


def framed(scores):
    frame = pd.DataFrame(scores).add_prefix("item")
    return frame.assign(student_id=[f"S{row}" for row in frame.index])


def matrix(found):
    return found.profiles.filter(like="class_").to_numpy()


def verdicts(found):
    return found.gates.set_index("gate")["verdict"]


@both_methods
@pytest.mark.parametrize("blanks", [0, 0.3])
def test_sizes_and_members_are_recovered(method, blanks):
    frame, classes, fields = planted(STAIRS, blanks=blanks)
    found = cluster(frame, method)
    assert matrix(found).shape == STAIRS.shape
    assert found.items["field"].tolist() == fields.tolist()
    # The Bayes classifier, which knows the truth, is the ceiling. Estimating 12 rates costs little.
    chances = STAIRS[fields - 1]
    answers = frame.drop(columns="student_id").to_numpy()
    best = ((answers == 1) @ np.log(chances) + (answers == 0) @ np.log(1 - chances)).argmax(axis=1) + 1
    assert (found.students["class"] == classes).mean() > (best == classes).mean() - 0.03
    assert sum("chosen by fit" in note for note in found.notes) == 2


def test_a_blank_is_not_a_wrong_answer():
    frame, *_ = planted(STAIRS, students=3000, blanks=0.4)
    # Each cell rests on 5,400 answers, an SE of at most 0.007. Blanks as wrong would move one by 0.38.
    np.testing.assert_allclose(matrix(cluster(frame, "biclustering", 4, 3)), STAIRS, atol=0.035)


def test_classes_that_differ_in_kind_are_found():
    frame, classes, fields = planted(SPECIALISTS)
    found = cluster(frame, "biclustering")
    assert matrix(found).shape == (3, 3)
    assert pd.crosstab(found.items["field"], fields).max().tolist() == [12, 12, 12]
    assert pd.crosstab(found.students["class"], classes).max().sum() > 0.97 * len(classes)


@both_methods
def test_a_falling_profile_is_not_sorted_into_a_rising_one(method):
    frame, *_ = planted(TRAP, sizes=[15, 15, 3])
    found = cluster(frame, method, 3, 3)
    assert matrix(found)[2, 0] - matrix(found)[2, 2] > 0.15  # Truly 0.25, with an SE of 0.02.
    assert "may fall" in " ".join(found.notes)
    assert verdicts(found)["bent_profiles"] == "pass"
    forced = cluster(frame, method, 3, 3, monotone=True)
    assert (np.diff(matrix(forced)) >= 0).all()
    assert verdicts(forced)["bent_profiles"] == "warn"


def test_noise_gives_one_class_and_one_field():
    frame, *_ = planted(np.array([[0.6]]), sizes=20, students=400)
    assert matrix(cluster(frame)).shape == (1, 1)


def test_empty_fields_and_classes_are_named_and_left_blank():
    scores = np.repeat([[1, 1, 1, 1, 0, 0], [1, 1, 1, 1, 1, 1]], 20, axis=0)
    found = cluster(framed(scores), "biclustering", 4, 5)
    gates = found.gates.set_index("gate")
    assert gates.loc[["empty_classes", "empty_fields"], "value"].tolist() == [2, 3]
    empty = found.profiles.query("items == 0")
    assert empty.filter(like="class_").isna().all(axis=None)
    assert all(f"field {field}" in gates.loc["empty_fields", "detail"] for field in empty["field"])
    assert not set(found.can_do["field"]) & set(empty["field"])


@both_methods
def test_chosen_numbers_leave_nothing_empty(data, method):
    found = cluster(data / "lsat6" / "responses.csv", method)
    assert len(found.classes) == 2
    assert found.profiles["items"].min() > 0 and found.classes["students"].min() > 0


def test_students_and_items_without_answers_keep_their_rows():
    frame, *_ = planted(STAIRS, students=100)
    frame.iloc[3, :-1] = np.nan
    found = cluster(frame.assign(item5=np.nan), classes=3, fields=2)
    assert found.students["student_id"].tolist() == frame["student_id"].tolist()
    assert found.students.index[found.students["class"].isna()].tolist() == [3]
    assert found.students["answered"][2:4].tolist() == [35, 0]
    assert found.items.dropna()["item_id"].tolist() == [f"item{n}" for n in range(36) if n != 5]


def test_running_out_of_cycles_warns(monkeypatch):
    monkeypatch.setattr(em, "MAX_CYCLES", 2)
    assert verdicts(cluster(planted(STAIRS)[0], "biclustering", 4, 3))["settled"] == "warn"


@given(
    seed=st.integers(0, 10**6),
    method=st.sampled_from(["biclustering", "ranklustering"]),
    classes=st.integers(1, 6),
    fields=st.integers(1, 5),
    blanks=st.sampled_from([0, 0.2]),
)
def test_order_does_not_matter_and_memberships_are_probabilities(seed, method, classes, fields, blanks):
    frame, *_ = planted(STAIRS, sizes=3, students=40, blanks=blanks, seed=seed)
    shuffled = frame.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    one, other = (cluster(table, method, classes, fields) for table in (frame, shuffled))
    for table, key in (("students", "student_id"), ("items", "item_id")):
        ours, theirs = (
            getattr(found, table).set_index(key).filter(like="membership_") for found in (one, other)
        )
        np.testing.assert_allclose(ours, theirs.loc[ours.index], atol=1e-4)
        np.testing.assert_allclose(ours.sum(axis=1), 1)
    assert np.nanmin(matrix(one)) >= 0 and np.nanmax(matrix(one)) <= 1


@given(ranks=st.integers(1, 20))
def test_smoothing_weighs_a_rank_above_its_neighbours(ranks):
    kernel = em.smoothing(ranks)
    np.testing.assert_allclose(kernel.sum(axis=0), 1)
    assert kernel.argmax(axis=0).tolist() == list(range(ranks))


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda frame: frame[:9], {}, "at least 10 students"),
        (lambda frame: frame.iloc[:, -3:], {}, "at least 3 items"),
        (lambda frame: frame, {"fields": 37}, "only 36 items"),
        (lambda frame: frame, {"classes": 0}, "classes"),
        (lambda frame: frame, {"method": "kmeans"}, "method"),
        (lambda frame: frame, {"clases": 3}, "clases"),
        (lambda frame: frame, {"method": "unfolding", "monotone": True}, "no monotone"),
        (lambda frame: frame.assign(item2=frame.index % 3), {"method": "biclustering"}, "on item2"),
        (lambda frame: frame.replace(0.0, 1.0), {}, "same score"),
    ],
)
def test_bad_input_is_named(change, settings, message):
    with pytest.raises(InputError, match=message):
        cluster(change(planted(STAIRS, students=50)[0]), **settings)


def test_a_table_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(api, "MAX_CELLS", 50 * 36 - 1)
    with pytest.raises(InputError, match="on its own"):
        cluster(planted(STAIRS, students=50)[0])


def test_papers_with_no_common_item_are_blocked():
    frame, *_ = planted(STAIRS, students=100)
    frame.iloc[:50, :18] = frame.iloc[50:, 18:36] = np.nan
    with pytest.raises(Blocked, match="each paper on its own"):
        cluster(frame)


def test_fields_are_named_by_their_domains_and_each_student_is_told_what_comes_next(tmp_path):
    frame, _, fields = planted(STAIRS)
    items = pd.DataFrame(
        {"item_id": frame.columns[:-1], "domain": np.where(fields == 3, "Algebra", "Number")}
    )
    items.loc[np.flatnonzero(fields == 3)[:5], "domain"] = "Shape"
    found = cluster(frame, "biclustering", classes=4, fields=3, items=items)
    names = ["Number 1", "Number 2", "Algebra + Shape"]
    assert found.profiles["name"].tolist() == names
    assert found.classes["study_next"][:3].tolist() == names
    assert names[2] in found.write(tmp_path).read_text(encoding="utf-8")

    # A student of the lowest class who already has the first field moves on to the second.
    lowest = found.students[found.students["class"] == 1]
    has_first = frame.loc[lowest.index, frame.columns[:-1][fields == 1]].mean(axis=1) >= 0.8
    assert has_first.any() and lowest["study_next"].tolist() == [names[done] for done in has_first]
    assert found.students.loc[frame.iloc[:, :-1].all(axis=1), "study_next"].isna().all()
