"""Excel and OpenDocument workbooks: which sheets are read, and what their cells hold."""

import re
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from irt.errors import InputError
from irt.files.header import ROWS_SEARCHED, Header, find_header, notes_on_rows_above
from irt.files.layout import Layout, Unsettled, matched, yaml_lines
from irt.files.limits import require_within
from irt.files.streams import BLOCK
from irt.files.table import SHEET_ROWS, Column, Table, quoted
from irt.files.text import UNSAVED, listing
from irt.files.typed import cell_text, read_rows
from irt.files.usual import name_pattern

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})([0-9]{1,7})"[^>/]*>')
# The groups are a formula's other attributes, column, row, more attributes and saved value.
_FORMULA = re.compile(
    rb'c( [^>]*?)?? r="([A-Z]{1,3})([0-9]{1,7})"([^>/]*)>'
    rb"\s*<(?:\w+:)?f(?:[^>]*/>|[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v>([^<]*))?"
)
# A sheet is held as one rectangle. Past this many cells, at least one in twenty must be filled.
_SMALL_SHEET = 2_000_000


def read_workbook(path: Path, expect: Collection[str], layout: Layout) -> Table:
    require_within(path.name, path.stat().st_size, "bytes of workbook")
    unsaved = _inspect(path, layout) if zipfile.is_zipfile(path) else {}
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        listed = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        sheets = {
            sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=path.suffix.lower() != ".ods")
            for sheet in listed
            if _labels(layout.skip_sheets, sheet.name) is None
        }
    tops = {
        name: [list(map(cell_text, row)) for row in islice(_rows(own), ROWS_SEARCHED)]
        for name, own in sheets.items()
    }
    likeliest = {name: find_header(top, expect) for name, top in tops.items() if any(map(any, top))}
    hidden = [sheet.name for sheet in listed if sheet.visible != SheetVisibleEnum.Visible]
    chosen = _chosen(path.name, likeliest, hidden, layout)
    tables, notes = {}, []
    for name in chosen:
        where = f"{path.name}, sheet {name}" if len(chosen) > 1 else path.name
        header = find_header(
            tops[name], expect, layout.header or _merged_rows(path, sheets[name], likeliest[name])
        )
        if not header.filled:
            raise InputError(f"{where}: the row that `header:` names is empty.")
        notes += notes_on_rows_above(where, tops[name], header, layout)
        rows = islice(_rows(sheets[name], unsaved.get(name, {})), header.rows[-1], None)
        table = read_rows(where, header.titles, rows, header.rows[-1] + 1, layout)
        labels = _labels(layout.sheet, name) or {}
        tables[name] = replace(
            table, labels={role: Column.constant(text, len(table)) for role, text in labels.items()}
        )
    empty = sheets.keys() - likeliest.keys()
    if unread := [sheet.name for sheet in listed if sheet.name not in {*chosen, *empty}]:
        notes.append(f"Left out the sheets {listing(unread, 30)}.")
    return _stacked(path.name, tables).noting(*dict.fromkeys(notes))


def _labels(patterns: Collection[str], sheet: str) -> dict[str, str] | None:
    return next((found for pattern in patterns if (found := matched(pattern, sheet)) is not None), None)


def _rows(sheet: CalamineSheet, unsaved: dict[int, list[int]] | None = None) -> Iterator[list[Any]]:
    """An error such as #REF! and a formula without a value would otherwise pass for empty cells."""
    rows: Any = sheet.iter_rows(preserve_errors=True) if sheet.end else ()
    for number, row in enumerate(rows, 1):
        cells = [str(cell) if type(cell) is CellError else cell for cell in row]
        for column in (unsaved or {}).get(number, ()):
            if 0 <= (place := column - 1 - (sheet.start or (0, 0))[1]) < len(cells):
                cells[place] = UNSAVED
        yield cells


def _merged_rows(path: Path, sheet: CalamineSheet, header: Header) -> tuple[int, ...]:
    """A header takes up several rows if one of its cells is merged with the cell above or below."""
    ranges = [] if path.suffix.lower() == ".ods" else sheet.merged_cell_ranges
    spans = [(top + 1, bottom + 1) for (top, _), (bottom, _) in ranges if top < header.rows[0] <= bottom + 1]
    top, bottom = max(spans, key=lambda span: span[1] - span[0], default=(header.rows[0],) * 2)
    return tuple(range(top, bottom + 1))


def _chosen(name: str, headers: dict[str, Header], hidden: Collection[str], layout: Layout) -> list[str]:
    """Returns the sheets to read. Another with a table of like width may hold students, so it stops."""
    named = [sheet for sheet in headers if _labels(layout.sheet, sheet) is not None]
    if not headers or (layout.sheet and not named):
        wanted = f"no table on a sheet {listing(layout.sheet)}. Its sheets are {listing(headers)}"
        raise InputError(f"{name} has {wanted}." if headers else f"{name} is empty.")
    best = max(
        named or headers, key=lambda sheet: (sheet not in hidden, headers[sheet].known, headers[sheet].filled)
    )
    tables = [
        sheet
        for sheet, own in headers.items()
        if 2 * own.known > headers[best].known or 2 * own.filled >= headers[best].filled
    ]
    chosen = [sheet for sheet in named if sheet in tables] or [best]
    if unread := [sheet for sheet in tables if sheet not in chosen]:
        alike = [
            sheet
            for sheet in tables
            if sheet not in hidden and headers[sheet].titles[:2] == headers[best].titles[:2]
        ]
        finding = f"{name} has a table on several sheets, and {listing(unread)} would not be read."
        patterns = tuple(dict.fromkeys(name_pattern(sheet, ("grade", "class"))[0] for sheet in alike))
        if not layout.sheet and len(alike) > 1:
            others = tuple(sheet for sheet in tables if sheet not in alike)
            skipped = {"skip_sheets": others} if others else {}
            raise Unsettled(f"{finding} They may hold more students.", sheet=patterns, **skipped)
        advice = f" To read them, set {yaml_lines(sheet=patterns)}." if len(alike) > 1 else ""
        raise Unsettled(f"{finding}{advice} They may be meant to be left out.", skip_sheets=tuple(unread))
    return chosen


def _stacked(name: str, tables: dict[str, Table]) -> Table:
    (sheet, first), *others = tables.items()
    if not others:
        return first
    for other, table in others:
        # A column that one sheet lacks would read as blanks, which may count as wrong.
        differing = table.columns.keys() ^ first.columns.keys()
        if differing and not {"subject", "wave", "grade", "form"} & table.labels.keys():
            raise InputError(
                f"{name}: the sheets {sheet} and {other} differ in the columns {quoted(sorted(differing))}. "
                "If they are different papers, take their grade, subject or form from their names with "
                "`sheet:`. If one holds nothing to score, list it under `skip_sheets:`."
            )

    def joined(parts: list[dict[str, Column]]) -> dict[str, Column]:
        blanks = [Column.constant("", len(table)) for table in tables.values()]
        titles = dict.fromkeys(title for part in parts for title in part)
        return {
            title: Column.joined([part.get(title, blank) for part, blank in zip(parts, blanks, strict=True)])
            for title in titles
        }

    return replace(
        first,
        name=name,
        columns=joined([table.columns for table in tables.values()]),
        labels=joined([table.labels for table in tables.values()]),
        rows=np.concatenate([table.rows + SHEET_ROWS * place for place, table in enumerate(tables.values())]),
        empty_rows=[
            row + SHEET_ROWS * place for place, own in enumerate(tables.values()) for row in own.empty_rows
        ],
        sheets=tuple(tables),
    )


def _inspect(path: Path, layout: Layout) -> dict[str, dict[int, list[int]]]:
    """Applies the limits before any sheet is loaded, and returns each sheet's formulas without values."""
    with zipfile.ZipFile(path) as archive:
        require_within(
            path.name, sum(part.file_size for part in archive.infolist()), "bytes of unpacked workbook"
        )
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): str(PurePosixPath("/xl", link.get("Target", "")))[1:] for link in links}
        # A program that cannot calculate saves 0 for every formula, and asks for a calculation on opening.
        uncalculated = any(own.get("fullCalcOnLoad") in ("1", "true") for own in book.iterfind("{*}calcPr"))
        unsaved = {}
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            name = sheet.get("name", "")
            target = next(targets[value] for key, value in sheet.items() if key.endswith("}id"))
            if _labels(layout.skip_sheets, name) is None:
                unsaved[name] = _inspect_sheet(f"{path.name}, sheet {name}", archive, target, uncalculated)
        return unsaved


def _inspect_sheet(
    name: str, archive: zipfile.ZipFile, part: str, uncalculated: bool
) -> dict[int, list[int]]:
    cells, height, width, rest = 0, 0, 0, b""
    unsaved: dict[int, list[int]] = {}
    zeros: dict[int, list[int]] = {}
    with archive.open(part) as file:
        while block := file.read(BLOCK):
            text, _, rest = (rest + block).rpartition(b"row>")
            rest = rest[-BLOCK:]
            if found := _FILLED_CELL.findall(text):
                letters, rows = zip(*found, strict=True)
                cells += len(found)
                height, width = max(height, *map(int, set(rows))), max(width, *map(_number, set(letters)))
            for before, column, row, after, value in (
                _FORMULA.findall(text) if re.search(rb"[<:]f[ >]", text) else ()
            ):
                uncalculated &= value in (b"", b"0")
                # A formula whose value is the empty text is saved with the type "str".
                if value == b"0" or not (value or b't="str"' in before + after):
                    (zeros if value else unsaved).setdefault(int(row), []).append(_number(column))
    if height * width > max(_SMALL_SHEET, 20 * cells):
        raise InputError(
            f"{name} reaches to row {height:,} and column {width:,}, but has only {cells:,} cells. Delete "
            "the stray cells far from the table."
        )
    return {**zeros, **unsaved} if uncalculated else unsaved


def _number(letters: bytes) -> int:
    """Column A is 1."""
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
