"""Small runs of benchmarks/linking_studies.py. False-alarm rates follow from the full studies' figures."""

import numpy as np
import pytest

from benchmarks import linking_programmes
from benchmarks.linking_studies import chain, clean, coverage, drift, growth, leaks, passages


def test_leaked_anchors_are_dropped_and_the_better_cohort_is_reported():
    """False alarms: 0.5%, of which the bound on the bias has 0.3%."""
    result = drift(range(6))
    assert np.mean(result["each dropped"]) > 0.85 and result["others dropped"] < 0.05
    # One trend has an error of 0.055, and without screening a bias of 0.16.
    assert abs(result["bias"]) < 3 * 0.055 / np.sqrt(6) and result["higher"] >= 4 / 6


def test_a_wave_is_blocked_when_most_anchors_leak():
    """False alarms: none in the 60 such waves of the full study."""
    assert leaks(range(2), shares=(0.6, 0.7), sizes=(1,), counts=(20,))["blocked"] == 1


def test_a_sound_programme_of_small_grades_passes():
    """False alarms: none in the 60 such waves of the full study."""
    result = clean(range(1), students=200)
    assert (result["waves"], result["blocked"]) == (3, 0) and result["dropped"] < 0.03


def test_the_interval_of_a_trend_allows_for_wobbling_anchors():
    """False alarms: 1%, if 3% of such programmes are blocked and 6% of intervals miss.

    test_drift.py holds the rate of blocks more tightly, on many more sets of anchors.
    """
    result = coverage(range(12))
    assert result["blocked"] <= 2 and result["covered"] >= 0.7
    # The changes' SD over the full study is 0.085, and `mean_se` alone would claim 0.036.
    assert 0.06 < result["RMS change_se"] < 0.1


def test_passages_that_move_together_widen_the_interval_and_seldom_give_a_verdict():
    """False alarms: under 1%. The full study has 5.7% false verdicts, and a change_se of 0.092."""
    result = passages(range(10))
    assert result["blocked"] <= 1 and result["false verdicts"] < 0.35
    # Counting the items as separate anchors gives 0.059.
    assert result["RMS change_se"] > 0.066


def test_a_programme_with_all_that_real_exams_have_finds_its_trend():
    """False alarms: none in the full study's 99 waves and 297 trends."""
    blocks, figures = linking_programmes.run(0, grades=1, waves=2, items=24, trend=0.4)
    assert blocks == [set(), set()]
    (trend,) = figures.itertuples()
    assert abs(trend.change - 40) < 4 * trend.change_se < 120


@pytest.mark.slow
def test_a_chain_of_very_unequal_groups_recovers_every_mean():
    """False alarms: 0.25%, for five errors that each exceed 3.5 standard errors in 0.05%."""
    assert chain(range(1), sampled=False)["largest error"] < 3.5


@pytest.mark.slow
def test_sampled_six_grades_keep_their_growth():
    """False alarms: 0.3%, for three standard errors."""
    result = growth(range(1))
    # A N(0, 1) prior on every difficulty would give 1.4, which lies outside.
    assert abs(result["top grade"] - 2.5) < 3 * result["RMS mean_se"] < 1
