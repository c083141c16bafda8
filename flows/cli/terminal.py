"""Tables and summaries for the terminal. Users' text is never read as markup."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from irt.gates import Gate

_WARNINGS_SHOWN = 6
_WARNING_LENGTH = 200


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns hold text, and the others numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(header):
        table.add_column(Text(name), justify="left" if place < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def number(value: float | None, pattern: str = ".1f") -> str:
    return "" if value is None or value != value else format(value, pattern)


def print_subject(subject: dict[str, Any], waves: int | None = None, with_message: bool = True) -> None:
    """One entry of `programme.status.status`, with the groups of its last `waves` waves."""
    live = f"release {subject['live_release']} is live" if subject["live_release"] else "no release yet"
    print(f"\n{subject['subject']}: {subject['state']}; {live}")
    shown = list(dict.fromkeys(group["wave"] for group in subject["groups"]))[-(waves or 0) :]
    rows = [
        [
            g["wave"],
            g["grade"],
            f"{g['n']:,}",
            *map(number, (g["scaled_mean"], g["scaled_total_se"], g["scaled_sd"])),
        ]
        for g in subject["groups"]
        if g["wave"] in shown
    ]
    if rows:
        print_table(["wave", "grade", "students", "mean", "error", "SD"], rows, left=2)
        warnings = f" ({subject['warnings']} of the gates warn)" if subject["warnings"] else ""
        print(f"Scores: {subject['folder']}/scores.csv\nReport: {subject['folder']}/report.html{warnings}")
    if subject["pending_waves"]:
        print(f"Has changes that are not published: wave {', '.join(subject['pending_waves'])}")
    if with_message and subject["message"]:
        print(subject["message"])


def print_news(wave: str, added: int, warnings: Sequence[Gate]) -> None:
    if added:
        print(f"Added {added:,} student{'s' * (added > 1)} to wave {wave}.")
    print_warnings(f"wave {wave}", warnings)


def print_warnings(about: str, warnings: Sequence[Gate]) -> None:
    if warnings:
        print(f"Warnings of {about}, in full in gates.csv:")
    for gate in warnings[:_WARNINGS_SHOWN]:
        print(f"  {gate.name}  {textwrap.shorten(gate.detail, _WARNING_LENGTH, placeholder=' ...')}")
    if rest := dict.fromkeys(gate.name for gate in warnings[_WARNINGS_SHOWN:]):
        print(f"  And more from {', '.join(rest)}.")
