"""The commands that only read a programme: `status`, `explain`, `diff` and `sql`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flows.cli.arguments import Folder, Subject

if TYPE_CHECKING:
    from programme.programme import Programme
    from programme.store.releases import Standing

ReleaseNumber = Annotated[int | None, typer.Option("--release", help="By default the live one.")]


def open_subject(folder: Path, subject: str | None) -> tuple["Programme", "Standing"]:
    from programme.programme import Programme

    programme = Programme.open(folder)
    return programme, programme.store.releases.standing(programme.subject(subject))


def status(
    folder: Folder,
    subject: Subject = None,
    as_json: Annotated[bool, typer.Option("--json", help="For programs, with the history.")] = False,
) -> None:
    """Show what is live, what waits, and why."""
    from flows.cli.terminal import print_subject
    from irt.files.text import listing
    from programme.programme import Programme
    from programme.status import status as status_of

    facts = status_of(Programme.open(folder), subject)
    if as_json:
        print(json.dumps(facts, indent=2, ensure_ascii=False))
        return
    if not facts["subjects"]:
        print(f"{folder} holds no answers yet.")
    for own in facts["subjects"]:
        print_subject(own)
    if new := facts["inbox"]["new"]:
        print(f"\nFor the next run: {listing(new)}")
    for note in facts["inbox"]["notes"]:
        print(note)
    if (error := facts["last_error"]) and not any(error == own["message"] for own in facts["subjects"]):
        print(f"\nThe last run stopped: {error}")


def explain(
    folder: Folder,
    student: Annotated[str, typer.Argument(metavar="STUDENT", help="The student's id.")],
    wave: Annotated[str | None, typer.Option(help="By default every wave.")] = None,
    release: ReleaseNumber = None,
    subject: Subject = None,
) -> None:
    """Trace a student's score from the file and row to the rounded number."""
    from flows.cli.terminal import print_table
    from programme.explanation import explain as explanations

    programme, standing = open_subject(folder, subject)
    for explanation in explanations(programme, standing.release(release), student, wave):
        print(explanation.heading, *explanation.sources, "", sep="\n")
        print_table(
            list(explanation.answers), explanation.answers.to_numpy(), left=explanation.answers.shape[1]
        )
        print("", *explanation.steps, "", sep="\n")


def diff(
    folder: Folder,
    old: Annotated[int | None, typer.Argument(metavar="[OLD]", help="By default the one before NEW.")] = None,
    new: Annotated[
        int | None,
        typer.Argument(metavar="[NEW]", help="By default the one that awaits approval, or the live one."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A CSV file for every student who differs.")] = None,
    subject: Subject = None,
) -> None:
    """Show whose scores and levels differ between two releases."""
    from flows.cli.terminal import print_table
    from irt.files import write_csv
    from programme.programme import disk_errors
    from programme.publishing.comparison import compare

    programme, standing = open_subject(folder, subject)
    comparison = compare(programme, standing, old, new)
    print(*comparison.notes, sep="\n")
    for table, left in ((comparison.summary, 1), (comparison.largest, 2)):
        if len(table):
            print()
            print_table([name.replace("_", " ") for name in table], table.to_numpy(), left)
    if out:
        with disk_errors():
            write_csv(comparison.students, out)
        print(f"\nWrote {len(comparison.students):,} students to {out}.")
    if (release := comparison.release) == standing.candidate:
        approve = programme.command("approve", release.code, subject=release.subject)
        print(f"\nTo publish this content, use {approve}.")


def sql(
    folder: Folder,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One SELECT statement, in DuckDB's SQL.")],
) -> None:
    """Query the answers, the scores, the bank or any published table, and print the result as CSV."""
    from irt.files.writer import csv_lines
    from programme.programme import Programme
    from programme.views import run_query

    for place, part in enumerate(run_query(Programme.open(folder), query)):
        rows = part if place else part.columns.to_frame().T
        sys.stdout.write(csv_lines(rows).decode())


COMMANDS = [status, explain, diff, sql]
