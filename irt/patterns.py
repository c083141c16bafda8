"""Repeated rows, collapsed into an order that does not depend on the order they came in."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Distinct(NamedTuple):
    rows: np.ndarray
    counts: np.ndarray
    inverse: np.ndarray
    """rows[inverse] is the original."""


def distinct_rows(matrix: np.ndarray) -> Distinct:
    """For a matrix of single bytes. Sorting a hash is many times faster than numpy.unique on rows."""
    padded = np.zeros((len(matrix), (matrix.shape[1] // 8 + 1) * 8), np.uint8)
    padded[:, : matrix.shape[1]] = matrix.view(np.uint8)
    words = padded.view(np.uint64)
    digest = np.zeros(len(words), np.uint64)
    for column in words.T:
        digest = pd.util.hash_array(digest ^ column)
    order = np.argsort(digest)
    ordered = words[order]
    # Rows are compared in full, so that a clash of hashes cannot merge two of them.
    first = np.ones(len(order), bool)
    first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    inverse = np.empty(len(order), np.int64)
    inverse[order] = np.cumsum(first) - 1
    return Distinct(matrix[order[first]], np.bincount(inverse), inverse)


def booklets(presented: np.ndarray) -> Distinct:
    """The distinct sets of items in presented[student, item]."""
    packed = distinct_rows(np.packbits(presented, axis=1))
    return packed._replace(rows=np.unpackbits(packed.rows, axis=1, count=presented.shape[1]).view(bool))
