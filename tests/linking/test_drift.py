"""Screening on made-up calibrations, which costs no fitting."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtri

from irt import Item, ItemSpec, Responses
from irt.linking import LinkLimits, testlets
from irt.linking.drift import measure_drift, place_test
from irt.linking.gates import camps_gate, spread_gate

LIMITS = LinkLimits()


def item(key, intercept, slope=1.0, error=0.02):
    return Item(str(key), slope=slope, intercepts=(intercept,), covariance=error**2 * np.eye(2))


def placed(shifts, size=1, rotated=False, screening=True, stretched=()):
    """Anchors of unlike slopes, each shift known to 0.1 logits, in a group that is 0.3 SD better."""
    slopes = np.resize([0.8, 1.5, 1.0, 1.3, 1.1], len(shifts))
    old = {f"{key:02}": item(f"{key:02}", 0.0, slope, 0.07) for key, slope in enumerate(slopes)}
    new = {
        key: item(key, 0.3 * slope + shift, slope * (3 if int(key) in stretched else 1), 0.07)
        for key, slope, shift in zip(old, slopes, shifts, strict=True)
    }
    members = {key: testlets.Testlet(str(int(key) // size), rotated) for key in old}
    return place_test(old, new, None, members, screening, LIMITS)


def numbers(ids):
    return sorted(map(int, ids))


def blocked(placement):
    gates = camps_gate("G3", placement.camps, True, LIMITS), spread_gate("G3", placement.spread, True, LIMITS)
    too_many = len(placement.dropped) > LIMITS.max_share_dropped * len(placement.drifts)
    return too_many or any(gate.verdict == "block" for gate in gates)


def spread_out(sd, count):
    return (sd * ndtri((np.arange(count) + 0.5) / count)).tolist()


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        (item("x", 0), item("x", 0.3), False),
        (item("x", 3), item("x", 3.6), True),
        (item("x", 0), item("x", 0, slope=2.2), True),
        (item("x", 0, error=0.3), item("x", 1, error=0.3), False),
        (item("x", 0.1, slope=0.05), item("x", -0.1, slope=0.05), False),
    ],
    ids=["too small", "shift alone", "gap alone", "within chance", "flat item whose b moves by 4"],
)
def test_drift_must_be_beyond_chance_and_large(old, new, matters):
    assert measure_drift(old, new).matters(LIMITS) == matters


def test_an_anchor_that_only_the_leaks_made_look_odd_is_kept():
    assert numbers(placed([0.9] * 5 + [0] * 9 + [-0.4]).dropped) == [0, 1, 2, 3, 4]


def test_the_same_shift_is_dropped_only_if_it_stands_out_from_the_others():
    tight, wide = (placed([0.8, -3, *spread_out(sd, 14)]) for sd in (0.1, 0.4))
    assert (numbers(tight.dropped), numbers(wide.dropped)) == ([0, 1], [1])
    assert tight.spread < 0.15 and wide.spread == pytest.approx(0.4, abs=0.08)


def test_an_anchor_whose_slope_changed_is_dropped_without_a_shift():
    assert numbers(placed(spread_out(0.1, 15), stretched={7}).dropped) == [7]


@given(st.lists(st.floats(-4, 4), min_size=1, max_size=8), st.integers(1, 3), st.booleans())
def test_two_anchors_are_always_kept_and_every_figure_is_finite(shifts, size, rotated):
    placement = placed(shifts, size, rotated)
    assert len(shifts) - len(placement.dropped) >= min(len(shifts), 2)
    assert np.isfinite(
        [*placement.link, placement.spread, placement.camps.distance if placement.camps else 0]
    ).all()


@pytest.mark.parametrize(
    ("moved", "logits"), [*product((1, 4, 7, 10, 12), (0.7, 2, -1)), (14, 0.7), (14, 1), (14, 2)]
)
def test_anchors_that_move_together_are_dropped_or_block_and_a_few_never_block(moved, logits):
    placement = placed([logits] * moved + [0] * (20 - moved))
    assert blocked(placement) or numbers(placement.dropped) == list(range(moved))
    assert not (blocked(placement) and moved < 5)


def test_two_camps_are_named_and_only_warn_when_screening_is_off():
    camps = placed([1] * 10 + [0] * 10, screening=False).camps
    assert (numbers(camps.easier), numbers(camps.harder)) == ([*range(10)], [*range(10, 20)])
    assert [camps_gate("G3", camps, on, LIMITS).verdict for on in (True, False)] == ["block", "warn"]


@pytest.mark.parametrize(("sd", "blocks"), [(0.2, False), (0.45, False), (1.5, True)])
def test_anchors_that_all_vary_stay_unless_they_look_like_other_items(sd, blocks):
    placement = placed(spread_out(sd, 20))
    assert blocked(placement) == blocks and (blocks or not placement.dropped)


def test_two_rotated_blocks_whose_shifts_cancel_both_stay():
    shifts = [0.6] * 10 + [-0.6] * 10
    unknown, known = placed(shifts), placed(shifts, 10, rotated=True)
    assert blocked(unknown) or unknown.dropped
    assert not blocked(known) and not known.dropped and known.link.shift == pytest.approx(0.3, abs=0.03)


def test_a_leak_is_found_inside_a_block_and_in_a_whole_passage():
    assert numbers(placed([1.8] + [0.6] * 9 + [-0.6] * 10, 10, rotated=True).dropped) == [0]
    assert numbers(placed(np.repeat([1.2, 0.1, 0, -0.1], 5), 5).dropped) == [0, 1, 2, 3, 4]


def test_anchors_that_vary_by_chance_are_seldom_taken_for_two_camps():
    """False alarms: 0.3% if 1.5% of such links are blocked. A rate of 12% is caught nine times in ten."""
    rng = np.random.default_rng(0)
    assert sum(blocked(placed(rng.normal(0, np.hypot(0.21, 0.1), 15))) for _ in range(60)) <= 4


def answering(*booklets):
    """Each booklet is a number of students and the items, of a to h, that they answered."""
    rows = [[0 if key in own else -1 for key in "abcdefgh"] for count, own in booklets for _ in range(count)]
    return Responses(tuple(map(ItemSpec, "abcdefgh")), np.array(rows, np.int8))


def found(responses, passages=()):
    members = testlets.find_testlets(responses, dict(passages))
    return {"".join(key for key in sorted(members) if members[key] == own) for own in members.values()}


def test_blocks_are_found_from_booklets_and_take_in_their_passages():
    rotated = answering((50, "abcd"), (50, "cdef"), (50, "efgh"))
    assert found(rotated) == found(rotated, {"a": "P", "c": "P"}) == {"ab", "cd", "ef", "gh"}


def test_unreached_answers_and_a_small_make_up_paper_make_no_blocks():
    one_paper = answering((70, "abcdefgh"), (15, "abcdefg"), (15, "abcde"), (10, "ab"))
    assert found(one_paper) == set()
    assert found(one_paper, {"a": "P", "b": "P", "c": ""}) == {"ab"}
