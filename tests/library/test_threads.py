import numpy as np
import pytest

from irt.patterns import booklets, looked_up
from irt.threads import side_by_side


def test_results_and_errors_come_in_the_order_of_the_parts():
    results = side_by_side(lambda n: list(side_by_side(lambda k: k / n, [6, 12])), [1, 2, 3, 0, "text"])
    assert [next(results) for _ in range(3)] == [[6, 12], [3, 6], [2, 4]]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_looking_up_by_blocks_is_indexing():
    codes = np.random.default_rng(0).integers(50, size=(3000, 70), dtype=np.uint16)
    assert np.array_equal(looked_up(np.arange(50) * 3, codes), codes * 3)


def test_one_full_booklet_is_described_like_any_other():
    presented = np.ones((5, 11), bool)
    with_gap = booklets(np.hstack([presented, ~presented[:, :1]]))
    for found, expected in zip(
        booklets(presented), with_gap._replace(rows=with_gap.rows[:, :-1]), strict=True
    ):
        assert np.array_equal(found, expected)
