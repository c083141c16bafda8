"""The commands that run a programme: `run` and `demo`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from flows.cli.arguments import Folder, Grade, Subject, Wave
from irt.errors import Blocked

_WAVES_SHOWN = 3


def run(
    folder: Folder,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE...]", help="Response files. By default the inbox.")
    ] = None,
    wave: Wave = None,
    grade: Grade = None,
    correction: Annotated[
        bool, typer.Option("--correction", help="The files replace their students' earlier answers.")
    ] = False,
    recalibrate: Annotated[
        str | None, typer.Option(metavar="WAVE", help="Redo this published wave and those after it.")
    ] = None,
    subject: Subject = None,
    encoding: Annotated[str | None, typer.Option(help="Of the response files, such as cp932.")] = None,
    scheduled: Annotated[
        bool, typer.Option("--scheduled", help="For cron jobs: leave a rolled-back subject as it is.")
    ] = False,
) -> None:
    """Take response files, and publish every wave whose gates pass, oldest first."""
    from programme.store.database import now

    start = now()
    try:
        message = _run_flow(
            folder,
            files=tuple(map(str, files or ())),
            wave=wave,
            correction=correction,
            recalibrate=recalibrate,
            subject=subject,
            scheduled=scheduled,
            encoding=encoding,
            grade=grade,
        )
    except Blocked:
        _summarise(folder, start)
        raise
    _summarise(folder, start)
    print(f"\n{message}")


def _run_flow(folder: Path, **parameters: Any) -> str:
    from flows.runtime.session import server_for
    from flows.update import update_programme
    from programme.programme import Programme
    from programme.request import Request

    programme = Programme.open(folder)
    _ = programme.catalogue  # A mistake in the rules need not wait for the lock.
    with programme.locked(), server_for(folder) as report:
        if not report:
            # It is opened again, since the rules may have changed during a wait for the lock.
            return update_programme(Programme.open(folder), Request(**parameters)).message
        from flows.run import run_programme

        return report(run_programme, **parameters)


def _summarise(folder: Path, start: datetime) -> None:
    from flows.cli.terminal import print_news, print_subject
    from programme.news import news_since
    from programme.programme import Programme
    from programme.status import status

    programme = Programme.open(folder)
    for subject in status(programme)["subjects"]:
        print_subject(subject, _WAVES_SHOWN, with_message=False)
        for news in news_since(programme, subject["subject"], start):
            print_news(*news)


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A new folder for the programme.")] = Path(
        "demo"
    ),
) -> None:
    """Simulate three grades over three years, run them, and compare the growth with the truth."""
    from flows.cli.terminal import number, print_table
    from programme.demo import compared, write_demo

    truth = write_demo(folder)
    _run_flow(folder)
    print("\nEach group's mean, in scaled points above grade G3 of 2024:\n")
    rows = [
        [wave, grade, *map(number, values)] for wave, grade, *values in compared(folder, truth).to_numpy()
    ]
    print_table(["wave", "grade", "estimated", "error", "true"], rows, left=2)
    latest = folder / "published" / "main" / "latest"
    print(f"\nScores: {latest / 'scores.csv'}\nReport: {latest / 'report.html'}")


COMMANDS = [demo, run]
