"""What every file format is first read into: a header and columns of encoded text."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa


class Piece(NamedTuple):
    """A run of one column's cells, as indices into its distinct values."""

    indices: np.ndarray
    values: pa.Array


class Grid(NamedTuple):
    header: list[str]
    columns: list[list[Piece]]
    rows: np.ndarray
    """The number of each row, as a spreadsheet shows it."""
    delimiter: str = ""


def piece(cells: pa.Array) -> Piece:
    """Any type of cell as text, with a null as the empty text."""
    encoded = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
    values, indices = encoded.dictionary.cast(pa.string()).fill_null(""), encoded.indices
    if indices.null_count:
        indices = indices.cast(pa.int32()).fill_null(len(values))
        values = pa.concat_arrays([values, pa.array([""])])
    return Piece(indices.to_numpy().astype(np.min_scalar_type(len(values))), values)


def cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return "" if cell != cell else str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else str(cell)
    return "" if cell is None else str(cell)
