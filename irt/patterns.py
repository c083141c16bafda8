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
    if len(presented) and presented.all():
        return Distinct(presented[:1].copy(), np.array([len(presented)]), np.zeros(len(presented), np.int64))
    packed = distinct_rows(np.packbits(presented, axis=1))
    return packed._replace(rows=np.unpackbits(packed.rows, axis=1, count=presented.shape[1]).view(bool))


def rows_where(chosen: np.ndarray) -> np.ndarray | slice:
    """An index for the chosen rows. If all are chosen, as is usual, indexing with it copies nothing."""
    return slice(None) if chosen.all() else np.flatnonzero(chosen)


def looked_up(table: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """This is table[codes] for a matrix of codes. NumPy widens them first, so it goes by blocks of rows."""
    found, step = np.empty(codes.shape, table.dtype), 1 + 2**16 // max(codes.shape[1], 1)
    for start in range(0, len(codes), step):
        found[start : start + step] = table.take(codes[start : start + step])
    return found
