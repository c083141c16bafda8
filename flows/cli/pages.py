"""`vertiscale reports` and `vertiscale cards`: what schools and students read."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from flows.cli.arguments import Folder, Subject
from flows.cli.inspection import ReleaseNumber, open_subject

_PAGES_A_FILE = 200

Wave = Annotated[str | None, typer.Option(help="By default the last.")]
Language = Annotated[Literal["en", "ja"] | None, typer.Option(help="By default `report.language`.")]
Schools = Annotated[list[str] | None, typer.Option("--school", help="Only this school. It may be repeated.")]


def reports(
    folder: Folder,
    schools: Schools = None,
    wave: Wave = None,
    out: Annotated[
        Path | None, typer.Option(help="By default DIR/reports/<subject>/<release>/<wave>.")
    ] = None,
    language: Language = None,
    release: ReleaseNumber = None,
    subject: Subject = None,
) -> None:
    """Write a page and an Excel workbook for each school, and an overview of them all."""
    from programme.programme import disk_errors
    from programme.publishing.pages import Pages

    programme, standing = open_subject(folder, subject)
    pages = Pages(programme, standing.release(release), wave, language)
    out = out or pages.folder("reports")
    with disk_errors():
        _tell(pages.of_schools().write(out, schools or ()), out)


def cards(
    folder: Folder,
    students: Annotated[
        list[str] | None, typer.Argument(metavar="[STUDENT...]", help="By default the whole wave.")
    ] = None,
    schools: Schools = None,
    grades: Annotated[list[str] | None, typer.Option("--grade", help="Only this grade.")] = None,
    classes: Annotated[list[str] | None, typer.Option("--class", help="Only this class.")] = None,
    wave: Wave = None,
    out: Annotated[Path | None, typer.Option(help="By default DIR/cards/<subject>/<release>/<wave>.")] = None,
    language: Language = None,
    per_file: Annotated[
        int | None, typer.Option(min=1, help="Pages in one file: by default 200, or 1 for named students.")
    ] = None,
    release: ReleaseNumber = None,
    subject: Subject = None,
) -> None:
    """Write a printable page for each student."""
    from irt.errors import InputError
    from programme.programme import disk_errors
    from programme.publishing.pages import Pages

    if students and (schools or grades or classes):
        raise InputError("Choose students either by their ids, or with --school, --grade and --class.")
    programme, standing = open_subject(folder, subject)
    pages = Pages(programme, standing.release(release), wave, language)
    sheets, out = pages.of_students(), out or pages.folder("cards")
    chosen = students or sheets.students(schools or (), grades or (), classes or ())
    with disk_errors():
        _tell(sheets.write(out, chosen, per_file or (1 if students else _PAGES_A_FILE)), out)


def _tell(paths: list[Path], folder: Path) -> None:
    print(f"Wrote {paths[0]}." if len(paths) == 1 else f"Wrote {len(paths):,} files in {folder}.")


COMMANDS = [reports, cards]
