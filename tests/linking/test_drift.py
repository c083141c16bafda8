import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt import Item
from irt.linking import LinkLimits
from irt.linking.drift import measure_drift, place_test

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
