"""Small versions of the studies in benchmarks/fit_check_rates.py and fit_check_cost.py."""

from functools import partial

import numpy as np
import pytest

from benchmarks import fit_check_rates as study
from benchmarks.fit_check_real import warnings_of
from irt.checking import FitLimits, check_fit
from irt.inference.calibration import calibrate
from irt.simulation import draw_responses


@pytest.mark.parametrize("design", [study.clean, study.linked_grades_with_blanks])
def test_clean_data_is_flagged_at_about_the_stated_rates(design):
    rates = study.rates(study.false_alarms, design, 15)
    # Three binomial standard errors for 450 items. Pairs and students are many, and their
    # limits are the error of the approximate tails.
    assert rates["items p<.05"] == pytest.approx(0.05, abs=0.031)
    assert rates["pairs p<.05"] == pytest.approx(0.05, abs=0.015)
    assert rates["students p<.01"] == pytest.approx(0.01, abs=0.004)
    # Four gates at 1% each warn three times in fifteen waves with a chance of 2%, at the very most.
    assert rates["any warning"] <= 2 / 15


@pytest.mark.parametrize(
    ("design", "signs"),
    [
        (study.guessing, ["I0 p<.05", "I0 flagged"]),
        (study.guessing_everywhere, ["raw scores p<.05"]),
        (study.biased, ["item_fit warns", "I0 flagged"]),
        (study.duplicate, ["local_dependence warns", "I0-I1 flagged"]),
        (study.random_responders, ["person_fit warns"]),
        (study.flat_rasch_item, ["I0 flagged", "I0 infit>1.1", "I0 outfit>1.2"]),
    ],
)
def test_planted_faults_are_caught(design, signs):
    assert (study.rates(study.catches, design, 5)[signs] >= 0.8).all()


def test_a_biased_item_is_caught_and_its_neighbours_are_not():
    rates = study.rates(study.dif_rates, study.biased_with_blanks, 10)
    assert rates["I0 B or C"] >= 0.9
    # Three standard errors of a mean of ten estimates whose own SE is about 0.13.
    assert rates["I0 log odds ratio"] == pytest.approx(0.8, abs=0.13)
    assert rates["others B or C"] < 0.02


def test_warnings_name_the_items_and_obey_the_limits():
    groups = study.duplicate(np.random.default_rng(0))
    fit = calibrate(groups, options=study.MODE)
    gate = check_fit(groups, fit, item_names={"I1": "copy"}).gates[1]
    assert gate.verdict == "warn"
    assert "copy, I0 (" in gate.detail
    assert check_fit(groups, fit, FitLimits(max_pair_correlation=1.1)).gates[1].verdict == "pass"


def test_abilities_far_from_normal_show_in_the_raw_scores():
    rng = np.random.default_rng(0)
    theta = rng.choice([-1, 1], 2000) + rng.normal(0, 0.4, 2000)
    groups = {"all": draw_responses(rng, study.paper(rng), theta)}
    gates = check_fit(groups, calibrate(groups, options=study.MODE)).gates
    assert {gate.name: gate.verdict for gate in gates}["raw_score_fit"] == "warn"


def test_the_sampling_error_of_a_small_bank_is_not_misfit():
    rates = study.rates(study.false_alarms, partial(study.banked, bank_students=2000), 10)
    # Three binomial standard errors. Taking the bank's values as exact gives 15%.
    assert rates["items p<.05"] == pytest.approx(0.05, abs=0.038)


def test_a_short_test_is_unreliable():
    groups = study.clean(np.random.default_rng(0))
    fit = calibrate(groups, options=study.MODE)
    short = {"all": groups["all"].of_items({"I0", "I1", "I2", "I3"})}
    assert [check_fit(test, fit).gates[-1].verdict for test in (groups, short)] == ["pass", "warn"]


def test_the_one_warning_on_sat12_goes_when_its_advice_is_taken(data):
    (_, before), (_, after) = (warnings_of(data, case, options=study.MODE) for case in ("sat12", "sat12-3pl"))
    assert list(before) == ["raw_score_fit"]
    assert "try 3pl" in before["raw_score_fit"]
    assert not after


@pytest.mark.slow
def test_pisas_warnings_name_its_two_part_questions_once_and_the_items_that_differ_by_country(data):
    _, warnings = warnings_of(data, "pisa", options=study.MODE)
    assert list(warnings) == ["item_fit", "local_dependence", "reliability"]
    assert "M603Q01T (0.08" in warnings["item_fit"]
    for pair in ("M406Q01, M406Q02", "M496Q01T, M496Q02"):
        assert warnings["local_dependence"].count(pair) == 1
