import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from irt.graphs import connected_parts


@pytest.mark.parametrize("edges", [0, 30, 100, 150, 400])
def test_connected_parts_are_those_of_scipy(edges):
    ends = np.random.default_rng(edges).integers(200, size=(2, edges))
    _, expected = connected_components(coo_array((np.ones(edges), tuple(ends)), (200, 200)), directed=False)
    assert np.array_equal(np.unique(connected_parts(200, ends), return_inverse=True)[1], expected)
