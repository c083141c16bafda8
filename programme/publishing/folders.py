"""The folders of releases. The store says which release is live, and `settle` makes the disk agree.

A release is copied to a hidden folder before the store promotes it, so what is left afterwards is two
renames, which need no space and which any later run can finish.
"""

import os
import shutil
from pathlib import Path

from irt.errors import InputError
from irt.files.text import listing
from programme.hashing import folder_hashes
from programme.programme import Programme
from programme.store.releases import Release

PRUNED = "PRUNED.txt"
"""It lies in the folder of a release whose files were freed on purpose."""
_READ_ONLY = 0o444


def review_folder(programme: Programme, subject: str, number: int) -> Path:
    return programme.review(subject) / str(number)


def release_folder(programme: Programme, release: Release) -> Path:
    return programme.published(release.subject) / str(release.number)


def is_pruned(programme: Programme, release: Release) -> bool:
    return (release_folder(programme, release) / PRUNED).exists()


def altered_files(folder: Path, release: Release) -> list[str]:
    """Lists the release's files that the folder lacks or holds with other content."""
    found = folder_hashes(folder) if folder.is_dir() else {}
    return [name for name, sha256 in release.files.items() if found.get(name) != sha256]


def damage(programme: Programme, subject: str) -> str:
    """Says what is wrong with the live release's files, if anything."""
    live = programme.store.releases.standing(subject).live
    if live is None or _incoming(programme, live).exists():  # A run is about to put that one in its place.
        return ""
    folder = release_folder(programme, live)
    for own in {path.resolve(): path for path in (folder.with_name("latest"), folder)}.values():
        if altered := altered_files(own, live):
            found = (
                f"{listing(altered)} in {own} is not as it was published"
                if own.exists()
                else f"{own} is missing"
            )
            repair = programme.command("repair", subject=subject)
            return f"Release {live.number} of {subject} is live, but {found}. Rebuild it with {repair}."
    return ""


def remove(path: Path) -> None:
    if path.is_symlink() or path.is_file():
        path.unlink()
    elif path.exists():
        shutil.rmtree(path)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def seal(path: Path) -> None:
    path.chmod(_READ_ONLY)
    _flush(path)


def _incoming(programme: Programme, release: Release) -> Path:
    return programme.published(release.subject) / f".{release.number}.incoming"


def stage(programme: Programme, release: Release) -> None:
    """Copies the reviewed files beside the published ones, and checks the copy."""
    source, copy = review_folder(programme, release.subject, release.number), _incoming(programme, release)
    if (taken := release_folder(programme, release)).exists():
        raise InputError(
            f"{taken} exists, but the store knows no release {release.number}. If the store was restored "
            "from an older backup, restore a newer one or move that folder away."
        )
    remove(copy)
    copy.mkdir(parents=True)
    for name in filter(lambda name: (source / name).is_file(), release.files):
        shutil.copyfile(source / name, copy / name)
        seal(copy / name)
    if altered := altered_files(copy, release):
        remove(copy)
        raise InputError(
            f"{', '.join(altered)} in {source} changed after release {release.number} was prepared. "
            f"Prepare it again with {programme.command('run')}."
        )
    _flush(copy)
    _flush(copy.parent)


def settle(programme: Programme, subject: str) -> None:
    """Finishes a publication or a rollback, and clears away what one that failed left behind."""
    standing, published = programme.store.releases.standing(subject), programme.published(subject)
    if live := standing.live:
        folder = release_folder(programme, live)
        if not folder.exists() and _incoming(programme, live).exists():
            _incoming(programme, live).rename(folder)
        if folder.exists():
            _point(published / "latest", folder.name)
    awaited = str(standing.candidate.number) if standing.candidate else None
    unwanted = [path for path in programme.review(subject).glob("[0-9]*") if path.name != awaited]
    for path in [*published.glob(".*.incoming"), *unwanted]:
        remove(path)


def clear_block(programme: Programme, subject: str, wave: str) -> None:
    folder = programme.blocked(subject, wave)
    for name in ("report.html", "gates.csv", "anchors.csv"):
        remove(folder / name)
    if folder.is_dir() and not any(folder.iterdir()):  # Other subjects' folders may lie in it.
        folder.rmdir()


def tidy(programme: Programme, subject: str) -> None:
    """A subject that is up to date has nothing under review and nothing blocked."""
    programme.store.releases.discard(subject)
    settle(programme, subject)
    block = programme.store.blocks.last(subject)
    if block and not block.step.recalibrated:  # Nothing else would tell why that attempt failed.
        clear_block(programme, subject, block.wave)


def _point(link: Path, target: str) -> None:
    if link.is_symlink() and link.readlink() == Path(target):
        return
    new = link.with_name(".latest.incoming")
    remove(new)
    new.symlink_to(target, target_is_directory=True)
    if link.is_dir() and not link.is_symlink():  # A copy of the programme may have made it a real folder.
        remove(old := link.with_name(".copy.incoming"))
        link.rename(old)
    new.replace(link)
    _flush(link.parent)
