import shlex

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irt.errors import withheld

AWKWARD = st.text("'\"`\\ ([]),.#\nb田", max_size=6)


@settings(max_examples=500)
@given(before=AWKWARD, after=AWKWARD, file=st.sampled_from(["a.csv", "class '24.csv", 'Ann\'s "best".csv']))
def test_no_cell_shows_through_whatever_it_holds(before, after, file):
    cell = f"{before}SECRET{after}"
    for quoted in (repr(cell), repr([cell, cell]), repr(np.str_(cell)), repr(cell.encode())):
        assert "SECRET" not in withheld(f"{file}, row 7: the students' column has {quoted}, and {quoted}.")


@pytest.mark.parametrize("cell", ["S017", "O'Brien", 'the "B"', "田中 花子", "", "-1."])
def test_the_place_and_the_remedy_remain(cell):
    command = shlex.join(["vertiscale", "run", "my exams", "--subject", "数学"])
    message = "a.csv, row 7: the item's value {} is none of the students' options. Mend it, and use `{}`."
    assert withheld(message.format(repr(cell), command)) == message.format("[withheld]", command)
