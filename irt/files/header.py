"""Finding the header among a table's first rows."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from irt.errors import InputError
from irt.files.layout import Layout, Unsettled
from irt.files.text import keyword, listing

ROWS_SEARCHED = 60


class Header(NamedTuple):
    rows: tuple[int, ...]
    """The rows that it takes up, counted from 1."""
    titles: list[str]
    known: int
    """How many of the expected names it holds."""
    filled: int


def find_header(rows: Sequence[Sequence[str]], expect: Collection[str], stated: Sequence[int] = ()) -> Header:
    """Unless its rows are `stated`, the header has most of the expected names, or is wider than a title.

    `expect` holds keywords.
    """
    numbers = tuple(sorted(stated)) or _likeliest(rows, expect)
    titles: list[str] = []
    for number in numbers:
        row = rows[number - 1] if number <= len(rows) else []
        titles = _joined(titles, row) if titles else list(row)
    return Header(numbers, titles, _known(titles, expect), _filled(titles))


def _likeliest(rows: Sequence[Sequence[str]], expect: Collection[str]) -> tuple[int, ...]:
    if rows and _known(rows[0], expect) == len(rows[0]) > 3:
        return (1,)
    filled, known = [_filled(row) for row in rows], [_known(row, expect) for row in rows]
    if not any(filled):
        return (1,)
    # A title such as "Grade, 5" can hold an expected name too, so it must also be the widest of the best.
    index = max(range(len(rows)), key=lambda row: (known[row], filled[row]))
    if known[index] < 2 and not (known[index] and 2 * filled[index] >= max(filled)):
        index = next(row for row, count in enumerate(filled) if 2 * count > max(filled))
    return (index + 1,)


def _joined(upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    """A merged cell has its text in the first column only. `問1` above `(2)` becomes `問1(2)`."""
    titles, above = [], ""
    for place in range(max(len(upper), len(lower))):
        top, part = (row[place].strip() if place < len(row) else "" for row in (upper, lower))
        above = top or (above if part else "")
        titles.append(above + "-" * bool(above and part[:1].isalnum()) + part)
    return titles


def notes_on_rows_above(
    name: str, rows: Sequence[Sequence[str]], header: Header, layout: Layout
) -> list[str]:
    """A sort in a spreadsheet can move the header below some data, which must not be skipped."""
    above = [number for number in range(1, header.rows[-1]) if number not in header.rows]
    above = [number for number in above if _filled(rows[number - 1])]
    first = next(place for place, title in enumerate(header.titles) if title.strip())
    for number in () if layout.header else above:
        row = rows[number - 1]
        if len(row) == len(header.titles) and _filled(row) > max(2, header.filled / 2):
            finding = (
                f"{name}, row {number}: this looks like data, but the header is in row {header.rows[0]}."
            )
            if row[first].strip():
                raise InputError(
                    f"{finding} Move the header above all the data. If the row is no student, set "
                    f"`header: {header.rows[0]}`."
                )
            raise Unsettled(f"{finding} It may be a row of notes, such as topics.", header=header.rows)
    return [f"Left out the rows above the header: {listing(above)}."] if above else []


def _known(row: Sequence[str], expect: Collection[str]) -> int:
    return sum(keyword(cell) in expect for cell in set(row))


def _filled(row: Sequence[str]) -> int:
    return len(row) - list(map(str.strip, row)).count("")
