"""A school's Excel workbook: a summary of its classes, and a list of the students of each.

Every text is written as a string, so that a name such as `=1+1` can never become a formula or a link.
"""

import io
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import xlsxwriter

from irt.report.audience import class_label, grade_label, words_in
from irt.report.school_figures import GradeRows, Row
from irt.scoring.settings import PinnedScale

# One student in twenty has a growth percentile this low.
LOW_PERCENTILE = 5
_HEADER_ROW = 2
_HEADING_TINT = "#E6EAEE"
_TINTS = {
    **dict.fromkeys(("weaker", "lower", "below", "help"), "#FDE3CC"),
    **dict.fromkeys(("stronger", "higher", "above"), "#D6EAF6"),
}


class SheetColumn(NamedTuple):
    heading: str
    width: float
    values: Sequence[Any]
    number_format: str = "General"
    verdicts: Sequence[Any] = ()
    """They tint the cells."""


class ClassList(NamedTuple):
    grade: str
    name: str
    students: dict[str, list]
    """The columns of `student_rows`, and `weak`, which says who scored lowest."""
    topics: dict[str, tuple[list, list]]
    """For each topic, each student's share of its points and their verdict."""


class Workbook:
    """Writes workbooks on one scale, in one language."""

    def __init__(self, scale: PinnedScale, language: str) -> None:
        self.scale, self.language, self.words = scale, language, words_in(language)["workbook"]
        self._points = f"{0:.{scale.decimals}f}"
        self._signed = f"+{self._points};-{self._points};{self._points}"

    def content(self, title: str, grades: list[GradeRows], lists: list[ClassList]) -> bytes:
        """Returns the file's bytes. `title` heads every sheet."""
        buffer = io.BytesIO()
        with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
            # With a fixed date, the same release always gives the same file.
            book.set_properties({"created": datetime(2000, 1, 1)})
            sheets = _Sheets(book)
            reasons = [self._reasons(own.students) for own in lists]
            sheets.add(self.words["summary"], title, list(self._summary(grades, lists, reasons)))
            for own, help_ in zip(lists, reasons, strict=True):
                name = self._name(own.grade, own.name)
                sheets.add(name, f"{name} · {title}", list(self._students(own, help_)))
            notes = [note.format(percentile=LOW_PERCENTILE) for note in self.words["notes"]]
            sheets.add(
                self.words["about"], title, [SheetColumn(self.words["about"], 110, notes, "@")], row_height=48
            )
        return buffer.getvalue()

    def _name(self, grade: str, class_: str) -> str:
        return f"{grade_label(grade, self.language)} {class_ and class_label(class_, self.language)}".strip()

    def _reasons(self, students: dict[str, list]) -> list[str]:
        """Says why each student may need help. A score from a mostly blank sheet is no reason by itself."""
        words, reasons = self.words["reasons"], []
        for scored, sheet, weak, change, percentile in zip(
            *(students[name] for name in ("scored", "sheet", "weak", "change", "percentile")), strict=True
        ):
            own = {
                "lowest level" if self.scale.levels else "lowest tenth": weak,
                "lower": change == "lower",
                "slow": percentile <= LOW_PERCENTILE and change not in ("full marks", "mostly blank"),
            }
            if not scored or sheet == "mostly blank":
                own = {"mostly blank" if scored else "no score": True}
            reasons.append(self.words["comma"].join(words[key] for key, holds in own.items() if holds))
        return reasons

    def _students(self, own: ClassList, reasons: list[str]) -> Iterator[SheetColumn]:
        words, rows = self.words, own.students
        yield SheetColumn(words["name"], 22, rows["name"])
        yield SheetColumn(words["student_id"], 14, rows["student_id"])
        yield SheetColumn(words["score"], 8, rows["score"], self._points)
        yield SheetColumn(words["low"], 9, rows["low"], self._points)
        yield SheetColumn(words["high"], 9, rows["high"], self._points)
        yield SheetColumn(words["level"], 13, rows["level"])
        yield SheetColumn(words["from_score"], 9, rows["from_score"], self._points)
        yield SheetColumn(words["gain"], 8, rows["gain"], self._signed)
        changes = [words["verdicts"].get(change) for change in rows["change"]]
        yield SheetColumn(words["change"], 17, changes, verdicts=rows["change"])
        yield SheetColumn(words["percentile"], 11, rows["percentile"], "0")
        for domain, (shares, verdicts) in own.topics.items():
            yield SheetColumn(domain, 12, shares, "0%", verdicts)
        verdicts_of = zip(*(verdicts for _, verdicts in own.topics.values()), strict=True)
        weaker = [
            [name for name, v in zip(own.topics, each, strict=True) if v == "weaker"] for each in verdicts_of
        ]
        yield SheetColumn(words["weaker"], 16, [words["comma"].join(names) for names in weaker])
        yield SheetColumn(words["help"], 34, reasons, verdicts=["help" * bool(reason) for reason in reasons])
        notes = [words["full_marks"] * (sheet == "full marks") for sheet in rows["sheet"]]
        yield SheetColumn(words["note"], 12, notes)

    def _summary(
        self, grades: list[GradeRows], lists: list[ClassList], reasons: list[list[str]]
    ) -> Iterator[SheetColumn]:
        words = self.words
        needing = {
            (own.grade, own.name): sum(map(bool, help_)) for own, help_ in zip(lists, reasons, strict=True)
        }
        rows: list[Row] = []
        for own in grades:
            total = sum(count for (grade, _), count in needing.items() if grade == own.grade)
            rows.append(own.whole | {"name": self._name(own.grade, ""), "help": total})
            for part in own.parts:
                key = own.grade, part["value"]
                rows.append(part | {"name": self._name(*key), "help": needing[key]})
        yield SheetColumn(words["group"], 22, [row["name"] for row in rows])
        yield SheetColumn(words["n"], 9, [row["n"] for row in rows], "0")
        for name in ("mean", "low", "high"):
            yield SheetColumn(words[name], 9, [row[name] for row in rows], self._points)
        yield SheetColumn(words["gain"], 9, [row["gain"] for row in rows], self._signed)
        for name in ("difference", "growth"):
            verdicts = [row[f"{name}_verdict"] for row in rows]
            yield SheetColumn(words[name], 11, [row[name] for row in rows], self._signed)
            yield SheetColumn(
                words["clear"], 17, [words["verdicts"].get(each) for each in verdicts], verdicts=verdicts
            )
        for level in self.scale.levels:
            yield SheetColumn(level, 12, [row["shares"].get(level) for row in rows], "0%")
        for domain in dict.fromkeys(domain for row in rows for domain in row["topics"]):
            shares, verdicts = map(
                list, zip(*(row["topics"].get(domain, (None, None)) for row in rows), strict=True)
            )
            yield SheetColumn(domain, 12, shares, "0%", verdicts)
        yield SheetColumn(words["help"], 11, [row["help"] for row in rows], "0")


class _Sheets:
    """Lays out the sheets of one workbook, ready to filter and to print."""

    def __init__(self, book: xlsxwriter.Workbook) -> None:
        self._book, self._formats = book, dict[tuple, Any]()
        self._title = book.add_format({"bold": True, "font_size": 13})

    def add(self, name: str, title: str, columns: list[SheetColumn], row_height: float = 15) -> None:
        """Columns with nothing in them are left out."""
        columns = [own for own in columns if any(map(_is_known, own.values))]
        sheet = self._book.add_worksheet(self._free(name))
        sheet.set_default_row(row_height)
        sheet.write_string(0, 0, title, self._title)
        for place, column in enumerate(columns):
            sheet.set_column(place, place, column.width)
            heading = self._format(column.number_format, _HEADING_TINT)
            sheet.write_string(_HEADER_ROW, place, column.heading, heading)
            plain = self._format(column.number_format, None)
            for row, value in enumerate(column.values):
                if _is_known(value):
                    tint = column.verdicts and _TINTS.get(column.verdicts[row])
                    style = self._format(column.number_format, tint) if tint else plain
                    write = sheet.write_string if isinstance(value, str) else sheet.write_number
                    write(_HEADER_ROW + 1 + row, place, value, style)
        if len(columns) > 1:
            sheet.autofilter(_HEADER_ROW, 0, _HEADER_ROW + len(columns[0].values), len(columns) - 1)
            sheet.freeze_panes(_HEADER_ROW + 1, 1)
            sheet.set_row(_HEADER_ROW, 48)
        sheet.hide_gridlines(0)
        sheet.set_margins(0.4, 0.4, 0.5, 0.5)
        sheet.set_landscape()
        sheet.set_paper(9)  # A4
        sheet.fit_to_pages(1, 0)
        sheet.repeat_rows(_HEADER_ROW)

    def _format(self, number_format: str, tint: str | None) -> Any:
        if (number_format, tint) not in self._formats:
            heading, text = tint == _HEADING_TINT, number_format in ("General", "@")
            style = {"num_format": number_format, "bg_color": tint, "bold": heading, "valign": "top"}
            style |= {"align": "left" if text else "center", "text_wrap": heading or number_format == "@"}
            self._formats[number_format, tint] = self._book.add_format({k: v for k, v in style.items() if v})
        return self._formats[number_format, tint]

    def _free(self, name: str) -> str:
        """Excel allows 31 UTF-16 units, none of `[]:*?/\\`, and no name twice in any case."""
        plain = re.sub(r"[\[\]:*?/\\'\x00-\x1f\ufffe-\U0010ffff]", "_", name)[:25]
        taken = {sheet.name.lower() for sheet in self._book.worksheets()} | {"history"}
        names = (plain if copy == 1 else f"{plain} ({copy})" for copy in range(1, len(taken) + 2))
        return next(each for each in names if each.lower() not in taken)


def _is_known(value: Any) -> bool:
    return value is not None and value == value and value != ""
