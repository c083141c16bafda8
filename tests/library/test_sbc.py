"""A small run of benchmarks/sbc.py. A sound sampler fails it on 1% of seeds."""

import pytest

from benchmarks import sbc


@pytest.mark.slow
def test_ranks_are_uniform():
    assert sbc.study("grm", 40)["adjusted p"] > sbc.LEVEL


@pytest.mark.slow
def test_a_fault_in_the_likelihood_is_caught():
    assert sbc.study(sbc.FAULT, 40)["90% interval covers"] < 0.84
