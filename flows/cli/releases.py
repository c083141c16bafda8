"""The commands on releases: `approve`, `waive`, `withdraw`, `rollback`, `repair`, `prune`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flows.cli.arguments import Folder, Subject

if TYPE_CHECKING:
    from programme.programme import Programme

Reason = Annotated[str, typer.Option(help="Why. It is kept in the store.")]


@contextmanager
def _changing(folder: Path) -> Iterator["Programme"]:
    from programme.programme import Programme

    programme = Programme.open(folder)
    with programme.locked():
        yield programme


def approve(
    folder: Folder,
    code: Annotated[
        str | None, typer.Argument(metavar="[CODE]", help="Of the content you reviewed, as `diff` prints it.")
    ] = None,
    reason: Reason = "",
    subject: Subject = None,
) -> None:
    """Publish the release that awaits approval."""
    from programme import decisions

    with _changing(folder) as programme:
        print(decisions.approve(programme, subject, code, reason))


def waive(
    folder: Folder,
    gates: Annotated[list[str], typer.Argument(metavar="GATE...", help="As the block named them.")],
    reason: Annotated[str, typer.Option(help="Why. It is published with the release.")],
    subject: Subject = None,
) -> None:
    """Let a blocked wave pass a data or anchor gate."""
    from programme import decisions

    with _changing(folder) as programme:
        print(decisions.waive(programme, subject, gates, reason))


def withdraw(
    folder: Folder,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A delivered file's name, or its number.")],
    reason: Reason = "",
) -> None:
    """Take a wrongly delivered file out of use."""
    from programme import decisions

    with _changing(folder) as programme:
        print(decisions.withdraw(programme, file, reason))


def rollback(
    folder: Folder,
    release: Annotated[
        int | None, typer.Argument(metavar="[RELEASE]", help="By default the one before the live release.")
    ] = None,
    reason: Reason = "",
    subject: Subject = None,
) -> None:
    """Make an earlier release and its bank live again. Nothing is deleted."""
    from programme import decisions

    with _changing(folder) as programme:
        print(decisions.roll_back(programme, subject, release, reason))


def repair(
    folder: Folder,
    release: Annotated[
        int | None, typer.Argument(metavar="[RELEASE]", help="By default all that are not pruned.")
    ] = None,
    subject: Subject = None,
) -> None:
    """Rebuild lost or altered published files from the store. No score changes."""
    from programme.publishing.folders import is_pruned, settle
    from programme.publishing.repairing import repair_release

    with _changing(folder) as programme:
        for own in programme.subjects() if subject is release is None else [programme.subject(subject)]:
            settle(programme, own)
            standing = programme.store.releases.standing(own)
            for published in standing.published.values() if release is None else [standing.release(release)]:
                if release is None and published != standing.live and is_pruned(programme, published):
                    print(f"Release {published.number} of {own}: pruned. Give its number to rebuild it.")
                    continue
                rebuilt, rewritten = repair_release(programme, published)
                done = f"rebuilt {', '.join(rebuilt)}" if rebuilt else "intact"
                print(f"Release {published.number} of {own}: {done}.")
                if rewritten:
                    print(f"  From the same stored scores, but not byte for byte: {', '.join(rewritten)}.")
            settle(programme, own)


def prune(
    folder: Folder,
    keep: Annotated[
        int, typer.Option(min=0, help="How many releases besides the live one keep their files.")
    ] = 1,
    subject: Subject = None,
) -> None:
    """Free the disk that earlier releases take. `repair` and `rollback` rebuild them from the store."""
    from programme.publishing.folders import settle
    from programme.publishing.pruning import earlier_releases, prune_release

    with _changing(folder) as programme:
        total = 0
        for own in programme.subjects() if subject is None else [programme.subject(subject)]:
            settle(programme, own)
            for release in earlier_releases(programme.store.releases.standing(own), keep):
                freed, kept = prune_release(programme, release)
                total += freed
                if freed or kept:
                    print(f"Release {release.number} of {own}: freed {freed / 1e6:,.1f} MB.")
                if kept:
                    print(f"  Kept, since they would not come back byte for byte: {', '.join(kept)}.")
        print(f"Freed {total / 1e6:,.1f} MB in all." if total else "Nothing was freed.")


COMMANDS = [approve, waive, withdraw, rollback, repair, prune]
