"""A very large group is checked on a sample."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt.checking import check_fit
from irt.checking.sample import sample
from irt.errors import InputError
from irt.responses import MISSING, Responses
from irt.simulation import draw_items, draw_responses
from tests.checking.truth import blanked, known_fit


@pytest.fixture(scope="module")
def large():
    """Sorted by ability. Only the 150 best students saw I0, I2 repeats I1, and the last row is empty."""
    rng = np.random.default_rng(0)
    items = draw_items(rng, [f"I{number}" for number in range(20)])
    responses = draw_responses(rng, items, np.sort(rng.normal(size=20_001)))
    responses.categories[:-151, 0] = responses.categories[-1] = MISSING
    responses.categories[:, 2] = responses.categories[:, 1]
    return responses, known_fit(items, G=(0, 1))


def test_a_sample_gives_the_whole_groups_figures_and_loses_no_rare_item(large):
    responses, fit = large
    whole, part = (check_fit({"G": responses}, fit, most_students=most) for most in (20_000, 2000))
    assert part.groups[["n", "n_checked", "raw_score_n"]].to_numpy().tolist() == [[20_000, 2000, 2000]]
    assert part.items["n"].tolist() == whole.items["n"].tolist() == [150, *[20_000] * 19]
    assert part.items["n_checked"][0] == 150
    assert part.items["rmsd"][0] == pytest.approx(whole.items["rmsd"][0], rel=1e-3)
    assert part.information.equals(whole.information)
    assert part.pairs.loc[0, ["item_1", "item_2", "flagged"]].tolist() == ["I1", "I2", True]
    assert part.items["proportion"].equals(whole.items["proportion"])
    # Three standard errors in 2,000 students. Counting the 150 best among them would open a gap of 0.06.
    assert part.groups["reliability"][0] == pytest.approx(whole.groups["reliability"][0], abs=0.015)
    shares = [
        checks.raw_scores["observed"].cumsum() / checks.groups["n_checked"][0] for checks in (part, whole)
    ]
    assert (shares[0] - shares[1]).abs().max() < 0.04


def test_a_sample_does_not_depend_on_the_order_of_rows_or_columns(large):
    responses, fit = large
    shuffled = Responses(
        responses.items[::-1], np.random.default_rng(1).permutation(responses.categories)[:, ::-1]
    )
    one, other = (check_fit({"G": rows}, fit, most_students=1000).to_json() for rows in (responses, shuffled))
    assert one == other
    with pytest.raises(InputError, match="at least 1000"):
        check_fit({"G": responses}, fit, most_students=0)


@given(seed=st.integers(0, 2**64), size=st.integers(1, 300), blanks=st.sampled_from([0, 0.5, 0.95]))
def test_a_sample_has_its_size_however_many_rows_are_equal_or_empty(seed, size, blanks):
    rng = np.random.default_rng(seed)
    responses = draw_responses(rng, draw_items(rng, list("ABC")), rng.normal(size=200))
    responses = blanked(responses, rng.random((200, 3)) < blanks)
    chosen = sample(responses, {"A", "C"}, size, seed)
    before, after = (
        (part.categories[:, ::2] != MISSING).any(axis=1) for part in (responses, chosen.responses)
    )
    assert chosen.of == before.sum()
    assert (after & chosen.at_random).sum() == min(size, chosen.of)
