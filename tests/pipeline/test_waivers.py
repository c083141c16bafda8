from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt.errors import Blocked
from irt.gatekeeper import Gatekeeper, Waiver
from irt.gates import Scope, at_least, at_most, of_stage
from tests.pipeline.school import one_grade, renamed


@dataclass(frozen=True)
class Value:
    gates: tuple


def passes(gate, waiver):
    try:
        return bool(Gatekeeper("2025", [waiver])(Value((gate,))).gates[0].waiver)
    except Blocked:
        return False


@given(st.sampled_from([(at_most, 1), (at_least, -1)]), st.integers(1, 5), st.integers(1, 5), st.data())
def test_a_waiver_covers_its_own_scope_up_to_the_value_that_was_read(kind, read, found, data):
    judge, sign = kind
    scope = Scope("2025", "G3", "M1", "a.csv", "form A")
    waiver = Waiver("key", scope, sign * read, "It is right")
    (gate,) = of_stage("data", [judge("key", sign * found, 0)], **scope._asdict())
    assert passes(gate, waiver) == (found <= read)
    assert not passes(gate.about(**{data.draw(st.sampled_from(Scope._fields)): "another"}), waiver)
    assert not passes(gate._replace(name="another"), waiver)
    assert not passes(gate._replace(stage=data.draw(st.sampled_from(["", "convergence", "scores"]))), waiver)


@pytest.mark.parametrize("withdrawn", [False, True])
def test_a_waiver_lapses_when_the_file_that_it_was_given_on_is_withdrawn(school, withdrawn):
    expectation = {"type": "expect_table_row_count_to_be_between", "max_value": 250}
    school.set_rules(expectations={"size": expectation})
    late = renamed(one_grade().frame("2024")[:2])
    school.run(late, "late.csv", expect=3)
    school.do("waive", "expect_size", "--reason", "Two joined us")
    if withdrawn:
        school.do("withdraw", "late.csv")
        school.run(renamed(late), "other.csv", expect=3)
    else:
        assert "Waived (Two joined us)" in school.do("check", school.folder.parent / "late.csv")
        school.do("run")
        assert "expect_size" in (school.release() / "expectations.json").read_text()
        school.run(renamed(late), "more.csv", expect=3)
