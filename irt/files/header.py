"""Finding the header among a table's first rows."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from irt.errors import InputError
from irt.files.text import keyword

ROWS_SEARCHED = 60


class Header(NamedTuple):
    index: int  # type: ignore[assignment]
    known: int
    """How many of the expected names it holds."""
    filled: int


def find_header(rows: Sequence[Sequence[str]], expect: Collection[str]) -> Header:
    """The row with most of the expected names or, failing that, the first that is wider than a title."""
    expected = {keyword(name) for name in expect}
    filled = [_filled(row) for row in rows]
    if not any(filled):
        return Header(0, 0, 0)
    # A title such as "Grade, 5" can hold an expected name too, so it must also be the widest of the best.
    known = [len(expected & {keyword(cell) for cell in set(row)}) for row in rows]
    if any(known):
        index = max(range(len(rows)), key=lambda row: (known[row], filled[row]))
        if 2 * filled[index] >= max(filled) or known[index] > 1:
            return Header(index, known[index], filled[index])
    index = next(row for row, count in enumerate(filled) if 2 * count > max(filled))
    return Header(index, known[index], filled[index])


def require_only_titles_above(name: str, rows: Sequence[Sequence[str]], header: Header) -> None:
    """A sort in a spreadsheet can move the header below some data, which must not be skipped."""
    for number, row in enumerate(rows[: header.index], 1):
        if len(row) == len(rows[header.index]) and _filled(row) > max(2, header.filled / 2):
            raise InputError(
                f"{name}, row {number}: this looks like data or a second header, but the header is in row "
                f"{header.index + 1}. Keep one header, above all the data."
            )


def _filled(row: Sequence[str]) -> int:
    return len(row) - list(map(str.strip, row)).count("")
