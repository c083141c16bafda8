"""Small versions of the studies. Each bound is about four standard errors from the full study's figure,
so a sound change of the random numbers fails fewer than one run in a thousand."""

import pytest

from benchmarks import results_real
from benchmarks import results_studies as studies


def means(study, replications, **settings):
    return studies.replicate(study, replications, **settings).mean()


def test_growth_does_not_reward_a_strong_intake():
    found = means(studies.growth, 2, guessing=0.2, schools=150)
    assert abs(found["correlation with intake"]) < 0.27 < 0.42 < found["the same, uncorrected"]
    assert 0.003 < found["sound schools that stand out"] < 0.11
    assert found["percentiles' distance from uniform"] < 0.03


def test_intervals_of_schools_and_classes_cover():
    found = means(studies.coverage, 1, schools=500)
    for figure in ("schools' means", "classes' means", "schools' shares"):
        assert 0.905 < found[figure] < 0.992


def test_conditioned_plausible_values_keep_a_gap_that_others_shrink():
    found = means(studies.plausible, 1, schools=400)
    assert abs(found["error of the gap"]) < 0.03
    assert found["the same, unconditioned"] < -0.08
    assert abs(found["error of the SD between schools"]) < 0.025


def test_a_weak_domain_is_found_and_sound_ones_are_not_flagged():
    found = means(studies.domains, 1, schools=100, size=120)
    assert found["the weak class is found"]
    assert found["sound classes with a flag"] < 0.06
    assert 0.005 < found["sound students with a flag"] < 0.05


def test_classification_is_as_accurate_and_consistent_as_stated():
    found = means(studies.classification, 1)
    for figure in ("accuracy", "consistency"):
        assert found[f"{figure}, stated"] == pytest.approx(found[f"{figure}, true"], abs=0.03)


def test_timss_gives_the_official_error_gap_and_school_means(data):
    error, gap, gap_error, correlation = results_real.timss(data).values()
    assert (error, gap_error) == pytest.approx((0.042, 0.042), rel=0.15)
    assert gap == pytest.approx(0.149, abs=0.03)
    assert correlation > 0.95


def test_pisa_split_by_school_gets_an_error_that_allows_for_schools(data):
    found = results_real.pisa(data, 6).mean()
    # At the nominal 5%, three or more of six would happen in one run of 450.
    assert found["called a change"] <= 2 / 6
    assert found["width, other schools"] > 1.4
    assert found["width, same schools"] < 1.2
