import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtri

from irt import Item
from irt.linking import LinkLimits
from irt.linking.camps import find_camps
from irt.linking.drift import measure_drift, place_test
from irt.linking.gates import camps_gate

LIMITS = LinkLimits()


def item(key, intercept, slope=1.0, error=0.02):
    return Item(str(key), slope=slope, intercepts=(intercept,), covariance=error**2 * np.eye(2))


def placed(shifts):
    """Like anchors, measured almost exactly, that have moved by these logits."""
    old = {str(key): item(key, 0.0) for key in range(len(shifts))}
    new = {str(key): item(key, shift) for key, shift in enumerate(shifts)}
    return place_test(old, new, 1, True, LIMITS)


@pytest.mark.parametrize(
    ("old", "new", "drifted"),
    [
        (item("x", 0), item("x", 0.3), False),
        (item("x", 3), item("x", 3.6), True),
        (item("x", 0), item("x", 0, slope=2.2), True),
        (item("x", 0, error=0.3), item("x", 1, error=0.3), False),
        (item("x", 0.1, slope=0.05), item("x", -0.1, slope=0.05), False),
    ],
    ids=["too small", "shift alone", "gap alone", "within chance", "flat item whose b moves by 4"],
)
def test_drift_must_be_beyond_chance_and_large(old, new, drifted):
    assert (measure_drift(old, new).severity(LIMITS) > 1) == drifted


def test_an_anchor_that_only_the_leaks_made_look_odd_is_kept():
    assert placed([0.9] * 5 + [0] * 9 + [-0.4]).dropped == set("01234")


def test_a_dropped_anchor_is_doubtful_unless_it_stands_out_from_the_rest():
    tight, wide = ([*np.linspace(-spread, spread, 12), 0.7, -3] for spread in (0.1, 0.4))
    assert placed(tight).dropped == placed(wide).dropped == {"12", "13"}
    assert (placed(tight).doubtful, placed(wide).doubtful) == (set(), {"12"})


@given(st.lists(st.floats(-1.5, 1.5), min_size=3, max_size=12))
def test_no_drifted_anchor_is_left_unless_too_few_remain_to_judge(shifts):
    placement = placed(shifts)
    kept = [drift for key, drift in placement.drifts.items() if key not in placement.dropped]
    assert len(kept) == 2 or max(drift.severity(LIMITS) for drift in kept) <= 1
    assert len(kept) >= 2 and placement.doubtful <= placement.dropped


def camps_of(shifts):
    """Anchors of unlike slopes, each known to 0.1 logits, in a group that is 0.3 SD better."""
    slopes = np.resize([0.8, 1.5, 1.0, 1.3, 1.1], len(shifts))
    old = {f"{key:02}": item(f"{key:02}", 0.0, slope, 0.07) for key, slope in enumerate(slopes)}
    new = {
        key: item(key, 0.3 * slope + shift, slope, 0.07)
        for key, slope, shift in zip(old, slopes, shifts, strict=True)
    }
    return find_camps(old, new, place_test(old, new, None, True, LIMITS))


@pytest.mark.parametrize(
    ("moved", "logits", "verdict"),
    [
        *((moved, logits, "block") for moved in (10, 12, 14) for logits in (0.7, 1, 2)),
        *((10, logits, "block") for logits in (-1, -2)),
        *((moved, logits, "pass") for moved in (0, 1, 4) for logits in (0.5, 1, 2, -1)),
        (7, 2, "pass"),
    ],
)
def test_many_anchors_that_move_together_block_and_a_few_do_not(moved, logits, verdict):
    camps = camps_of([logits] * moved + [0] * (20 - moved))
    assert camps_gate("G3", camps, True, LIMITS).verdict == verdict
    if verdict == "block":
        assert (camps.easier if logits > 0 else camps.harder) == [f"{key:02}" for key in range(moved)]
        assert camps_gate("G3", camps, False, LIMITS).verdict == "warn"


@pytest.mark.parametrize("spread", [0.2, 0.5])
def test_anchors_that_all_vary_are_one_camp(spread):
    assert camps_of(spread * ndtri((np.arange(20) + 0.5) / 20)) is None


def test_anchors_that_vary_by_chance_are_seldom_taken_for_two_camps():
    """False alarms: 0.4% at the studies' rate of 1.25% a link. A rate of 8% is caught nine times in ten."""
    rng = np.random.default_rng(0)
    links = [camps_of(rng.normal(0, np.hypot(0.21, 0.1), 15)) for _ in range(150)]
    assert sum(camps_gate("G3", camps, True, LIMITS).verdict == "block" for camps in links) <= 6
