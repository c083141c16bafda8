"""Text files without a delimiter, whose columns are set apart by spaces or by their position."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from irt.errors import InputError
from irt.files.header import ROWS_SEARCHED, find_header
from irt.files.layout import Layout, Unsettled
from irt.files.table import Table
from irt.files.text import listing
from irt.files.typed import read_rows


def read_spaced(name: str, lines: Iterable[str], expect: Collection[str], layout: Layout) -> Table:
    rows = csv.reader((line.strip() for line in lines), delimiter=" ", skipinitialspace=True)
    top = list(islice(rows, ROWS_SEARCHED))
    header = find_header(top, expect, layout.header)
    if not header.filled:
        raise InputError(f"{name} is empty, or does not start with a table.")

    def body() -> Iterator[list[str]]:
        for number, row in enumerate(chain(top[header.rows[-1] :], rows), header.rows[-1] + 1):
            if row and len(row) != len(header.titles):
                raise InputError(
                    f"{name}, row {number}: the row has {len(row)} cells but the header has "
                    f"{len(header.titles)}. If spaces stand for blanks, give the columns' `positions:`."
                )
            yield row or [""] * len(header.titles)

    return read_rows(name, header.titles, body(), header.rows[-1] + 1, layout)


def read_fixed_width(name: str, lines: Iterable[str], codec: str, layout: Layout) -> Table:
    """In Shift-JIS and its like a position is a byte, so a full-width character takes two."""
    spans = [
        slice(int(span.split("-")[0]) - 1, int(span.split("-")[-1])) for span in layout.positions.values()
    ]
    read = {place for span in spans for place in range(span.start, span.stop)}
    unread: set[int] = set()
    above = max(layout.header, default=0)

    def cells(line: str) -> list[str]:
        line = line.rstrip("\r\n\x1a").removeprefix("\ufeff")
        text = line if codec.startswith("utf") else line.encode(codec).decode("latin-1")
        unread.update(place + 1 for place in range(len(text)) if place not in read and text[place] != " ")
        parts = [text[span].ljust(span.stop - span.start) for span in spans]
        return parts if codec.startswith("utf") else [part.encode("latin-1").decode(codec) for part in parts]

    table = read_rows(name, list(layout.positions), map(cells, islice(lines, above, None)), above + 1, layout)
    if unread:
        raise InputError(
            f"{name} has text outside its `positions:`, at {listing(sorted(unread))}. Give those a name too, "
            "and list it under `ignore:` if it is not needed."
        )
    return table


def require_no_spaced_table(name: str, lines: list[str]) -> None:
    """Proposes a layout for the first lines of a file that has no delimiter."""
    lines = [line for line in lines if line.strip()]
    if len(lines) < 2:
        return
    if (
        " " in lines[0].strip()
        and " " in lines[1].strip()
        and not re.search(r"(^|\s)[0-9.]+(\s|$)", lines[0])
        and len(set(lines[0].split())) == len(lines[1].split()) > 2
    ):
        raise Unsettled(
            f"{name} has no delimiter. Its columns seem to be separated by spaces.", format="spaces"
        )
    width = max(map(len, lines))
    if (
        width > 4
        and re.search("[0-9]", lines[0])
        and 2 * sum(len(line) == width for line in lines) > len(lines)
    ):
        used = "".join(" x"[any(line[place : place + 1].strip() for line in lines)] for place in range(width))
        spans = [found.span() for found in re.finditer("x+", used)]
        has_ids = len(spans) > 1 and len({line[: spans[0][1]] for line in lines}) == len(lines)
        # Ids further down may be longer than these, and are then aligned to the right.
        positions = {"student_id": f"1-{spans.pop(0)[1]}"} if has_ids else {}
        split = {"answers": "Q"} if len(spans) == 1 else {}
        names = list(split) or [f"Q{number}" for number in range(1, len(spans) + 1)]
        positions |= {title: f"{start + 1}-{end}" for title, (start, end) in zip(names, spans, strict=True)}
        raise Unsettled(
            f"{name} has no delimiter and no header. Its columns seem to have fixed positions.",
            positions=positions,
            **({"split": split} if split else {}),
        )
