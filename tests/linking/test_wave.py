import pickle
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.linking_designs import MODE, History, by_wave, easier, history_of
from irt import Blocked, InputError, Responses
from irt.linking import LinkJob, link_groups, link_wave, operational_test
from irt.scoring.abilities import abilities
from irt.simulation import draw_items, draw_responses, simulate

STUDENTS = 1500


def paper(prefix, count, model="2pl", categories=2):
    rng = np.random.default_rng(ord(prefix))
    return draw_items(rng, [f"{prefix}{k}" for k in range(count)], model, categories)


def sit(items, mean=0.0, sd=1.0, changes=None, seed=0):
    rng = np.random.default_rng([seed, round(100 + 10 * mean)])
    items = [easier(item, (changes or {}).get(item.item_id, 0)) for item in items]
    return draw_responses(rng, items, rng.normal(mean, sd, STUDENTS))


def as_bank(items):
    return {item.item_id: item for item in items}


def dropped(linked):
    return (
        linked.anchors.table.query("status == 'dropped'")[["grade", "item_id", "against"]].to_numpy().tolist()
    )


def near(group, mean):
    return abs(group.mean - mean) < 3.5 * group.mean_se


def blocks_of(error):
    return {gate.name for gate in error.value.gates if gate.verdict == "block"}


A, B, C = paper("A", 12), paper("B", 12), paper("C", 12)


@pytest.fixture(scope="module")
def drifted():
    """A0 has leaked in G9, and B0 is easier in G10 than ability explains."""
    tests = {"G9": sit(A + B, changes={"A0": 1.2}), "G10": sit(B + C, 0.5, changes={"B0": 1.2})}
    return tests, link_wave("2", tests, as_bank(A), options=MODE)


def test_drift_is_found_against_the_bank_and_between_grades(drifted):
    _, linked = drifted
    assert dropped(linked) == [["G9", "A0", "bank"], ["G10", "B0", "G9"]]
    # About three standard errors of a shift.
    assert list(linked.anchors.table.query("status == 'dropped'")["shift"]) == pytest.approx(
        [1.2, 1.2], abs=0.4
    )
    assert near(linked.fit.groups["G9"], 0) and near(linked.fit.groups["G10"], 0.5)


def test_every_gate_of_a_link_has_a_scope_of_its_own(drifted):
    _, linked = drifted
    gates = [*linked.anchors.gates, *(gate for gate in linked.gates if gate not in linked.fit.gates)]
    assert len({(gate.name, gate.scope) for gate in gates}) == len(gates) > 8


def test_a_dropped_anchor_still_counts_under_a_version_of_its_own(drifted):
    tests, linked = drifted
    assert {grade: list(items) for grade, items in linked.items.items()} == {
        g: t.item_ids for g, t in tests.items()
    }
    assert all(key == item.item_id for items in linked.items.values() for key, item in items.items())
    assert linked.items["G9"]["A1"] is A[1] and "A1" not in linked.newest
    assert linked.items["G9"]["A0"] is linked.newest["A0"]
    assert [version.grades for version in linked.new_versions if version.item.item_id == "B0"] == [
        ("G9",),
        ("G10",),
    ]
    assert linked.items["G9"]["B0"] != linked.items["G10"]["B0"] == linked.newest["B0"]
    assert pickle.loads(pickle.dumps(linked)).items == linked.items


def test_the_same_answers_to_the_same_versions_score_the_same_in_any_grade(drifted):
    tests, linked = drifted
    answers = tests["G9"].of_items(as_bank(B[1:]))
    lower, upper = (abilities(answers, linked.items[grade]).theta for grade in tests)
    assert np.array_equal(lower, upper)
    assert abilities(answers.of_students(slice(7, 8)), linked.items["G10"]).theta[0] == lower[7]


def test_row_order_changes_nothing(drifted):
    tests, linked = drifted
    backwards = {grade: test.of_students(slice(None, None, -1)) for grade, test in tests.items()}
    again = link_wave("2", backwards, as_bank(A), options=MODE)
    assert (again.items, again.record) == (linked.items, linked.record)


def test_with_screening_off_drift_is_shown_and_barred_items_still_leave(drifted):
    linked = link_wave("2", drifted[0], as_bank(A), screening=False, barred={"A0", "B1"}, options=MODE)
    table = linked.anchors.table.set_index("item_id")
    assert not dropped(linked) and table["shift"].idxmax() == "B0" and not {"A0", "B1"} & set(table.index)
    assert linked.items["G9"]["B0"] is linked.items["G10"]["B0"]
    assert linked.items["G9"]["B1"] != linked.items["G10"]["B1"] and linked.items["G9"]["A0"] != A[0]


def test_a_whole_reused_paper_is_screened_and_its_mean_fitted():
    same = link_wave("2", {"G9": sit(A + B, 0.3)}, as_bank(A + B), options=MODE)
    assert not same.new_versions and near(same.fit.groups["G9"], 0.3)
    leaked = link_wave("2", {"G9": sit(A + B, 0.3, changes={"B3": 1})}, as_bank(A + B), options=MODE)
    assert list(leaked.newest) == ["B3"] and near(leaked.fit.groups["G9"], 0.3)


def test_field_test_items_join_the_bank_and_touch_neither_scale_nor_scores():
    test = sit(A + B + C[:2], 0.4)
    trials = as_bank(C[:2])
    with_trials = link_wave("2", {"G9": test}, as_bank(A), field_test=trials, options=MODE)
    without = link_wave("2", {"G9": test.of_items(as_bank(A + B))}, as_bank(A), options=MODE)
    assert (with_trials.items, with_trials.fit.groups) == (without.items, without.fit.groups)
    versions = [version.item for version in with_trials.new_versions if version.field_test]
    assert [item.item_id for item in versions] == ["C0", "C1"]
    for item in versions:
        assert (
            abs(item.vector - trials[item.item_id].vector) < 3.5 * np.sqrt(np.diag(item.covariance))
        ).all()


@pytest.mark.parametrize("how", ["shares nothing", "blank", "barred", "one anchor"])
def test_a_wave_without_a_tie_to_the_bank_is_blocked_with_its_groups_named(how):
    tests = {"G9": sit(A + B), "G10": sit(B + C, 0.5)}
    if how == "blank":
        tests["G9"].categories[:, : len(A)] = -1
    bank = as_bank({"shares nothing": paper("Z", 5), "one anchor": A[:1]}.get(how, A))
    with pytest.raises(Blocked, match="G9, G10") as error:
        link_wave("2", tests, bank, barred=as_bank(A) if how == "barred" else (), options=MODE)
    assert "connected" in blocks_of(error)


def test_waiving_cannot_start_a_second_scale(drifted):
    tests, linked = drifted
    gates = tuple(gate._replace(verdict="block") for gate in linked.anchors.gates)
    with pytest.raises(Blocked):
        link_groups(LinkJob("2", tests, options=MODE), replace(linked.anchors, gates=gates))


def test_two_grades_tied_well_to_each_other_and_thinly_to_the_bank_are_blocked():
    with pytest.raises(Blocked, match="Grade G10 is tied to the bank by 3 usable") as error:
        link_wave("2", {"G9": sit(A + B), "G10": sit(B + C, 0.5)}, as_bank(A[:3]), options=MODE)
    assert blocks_of(error) == {"anchor_count"}


def test_another_paper_under_the_same_ids_is_blocked():
    other = [replace(item, item_id=old.item_id) for item, old in zip(C + paper("D", 12), A + B, strict=True)]
    with pytest.raises(Blocked, match="name the same items") as error:
        link_wave("2", {"G9": sit(other)}, as_bank(A + B), options=MODE)
    assert "anchor_spread" in blocks_of(error)


def test_any_grade_can_be_the_reference():
    tests = {"G9": sit(A + B), "G10": sit(B + C, 0.5)}
    groups = link_wave("1", tests, {}, reference="G10", options=MODE).fit.groups
    assert groups["G10"].mean == 0 and near(groups["G9"], -0.5)
    with pytest.raises(InputError, match="reference grade G11"):
        link_wave("1", tests, {}, reference="G11", options=MODE)


@pytest.mark.parametrize("model", ["rasch", "1pl"])
def test_a_pinned_slope_allows_a_shift_and_no_stretch(model):
    old, new = paper("A", 24, model), paper("B", 12, model)
    history = History()
    first = history.add("1", {"G9": sit(old, 0, 1.4)})
    second = history.add("2", {"G9": sit(old[:12] + new, 0.7, 0.7, {"A0": 1})})
    assert dropped(second) == [["G9", "A0", "bank"]]
    assert {item.slope for item in history.bank.values()} == {first.fit.common_slope or 1}
    assert all(stretch == 0 for moves in second.record.moves.values() for _, stretch in moves)
    unit, group = first.fit.groups["G9"].sd, second.fit.groups["G9"]
    # In the first group's SDs; about three standard errors.
    assert (group.mean / unit, group.sd / unit) == pytest.approx((0.5, 0.5), abs=0.1)
    assert second.anchors.chained["G9"] == pytest.approx((group.sd, group.mean), abs=0.02)


@pytest.mark.parametrize(("model", "categories"), [("grm", 4), ("3pl", 2)])
@pytest.mark.slow
def test_other_families_are_screened_too(model, categories):
    old = paper("A", 24, model, categories)
    middling = min(old[:12], key=lambda item: abs(np.mean(item.b))).item_id
    history = History()
    history.add("1", {"G9": sit(old)})
    linked = history.add("2", {"G9": sit(old[:12] + B, 0.3, changes={middling: 1.2})})
    assert dropped(linked) == [["G9", middling, "bank"]]
    contrast = history.errors.between_means(history.populations, ("1", "G9"), ("2", "G9"))
    assert abs(contrast.change - 0.3) < 3.5 * contrast.se < 0.25


def test_the_error_of_the_links_beneath_a_grade_does_not_hide_its_drift():
    simulation = simulate(grades=6, waves=1, students=500)
    history = history_of(simulation)
    top = [simulation.items[key] for key in simulation.tests["2024", "G8"].item_ids]
    leaked = min(top[10:], key=lambda item: abs(item.b[0] - 2.5)).item_id
    tests = {"G8": sit(top, 2.5, changes={leaked: 0.9})}
    assert ["G8", leaked, "bank"] in dropped(history.add("2025", tests))
    # In the grade's own units, the item is known about as well as if the grade had stood alone.
    group, item = history.populations["2024", "G8"], history.waves["2024"].newest[leaked]
    own, alone = np.array(history.records[0].own_errors[leaked]), history.waves["2024"].anchors.separate["G8"]
    at_mean = np.array([group.mean, 1])
    assert at_mean @ own @ at_mean == pytest.approx(alone[leaked].covariance[1, 1], rel=0.35)
    assert at_mean @ item.covariance @ at_mean > 2 * alone[leaked].covariance[1, 1]


def test_a_banked_item_keeps_its_model_and_must_keep_its_scores():
    test = Responses(tuple(A[:2]), np.zeros((1, 2), np.int8))
    assert [spec.model for spec in operational_test(test, as_bank(paper("A", 1, "3pl"))).items] == [
        "3pl",
        "2pl",
    ]
    with pytest.raises(InputError, match="A0 has 2 scores, but 3 in the bank"):
        operational_test(test, as_bank(paper("A", 1, "grm", 3)))


def test_a_grade_that_arrives_late_is_linked_like_any_other():
    simulation = simulate(grades=2, waves=1, students=STUDENTS, items=24, anchors=12)
    ((wave, tests),) = by_wave(simulation).items()
    together, apart = history_of(simulation), History()
    first = apart.add("early", {"G3": tests["G3"]})
    late = apart.add("late", {"G4": tests["G4"]})
    assert late.fit.fixed == set(first.newest) & set(tests["G4"].item_ids)
    one = together.errors.between_means(together.populations, (wave, "G3"), (wave, "G4"))
    two = apart.errors.between_means(apart.populations, ("early", "G3"), ("late", "G4"))
    # The same answers, weighed a little differently.
    assert abs(one.change - two.change) < one.link_se and two.se == pytest.approx(one.se, rel=0.15)
