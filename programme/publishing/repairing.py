"""Rebuilds the lost or altered files of a published release from the store."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from functools import partial
from pathlib import Path
from typing import NamedTuple

from programme.hashing import folder_hashes
from programme.programme import Programme
from programme.publishing.folders import PRUNED, altered_files, release_folder, remove, seal
from programme.publishing.manifest import MANIFEST, write_manifest
from programme.publishing.preparing import write_files
from programme.store.releases import Release


class Repair(NamedTuple):
    rebuilt: list[str]
    rewritten: list[str]
    """The rebuilt files whose bytes are not the original's, since another version of the software made it."""


@contextmanager
def drafted(programme: Programme, release: Release) -> Iterator[tuple[Path, Callable[[], None]]]:
    """Yields a hidden folder with the release's files made anew, and a function that adds their manifest."""
    draft = release_folder(programme, release).with_name(f".{release.number}-repair.incoming")
    remove(draft)
    draft.mkdir(parents=True)
    then = copy(programme.as_of(release))
    # The report names the programme's folder, which may have been renamed or restored elsewhere since.
    with suppress(OSError, ValueError, LookupError, TypeError):
        then.name = str(json.loads((release_folder(programme, release) / MANIFEST).read_bytes())["programme"])
    edition = programme.store.releases.edition(release.subject, release.number)
    try:
        tables = write_files(draft, then, release, edition)
        for path in list(draft.iterdir()):
            if path.name not in release.files:
                path.unlink()
        yield draft, partial(write_manifest, draft, then, release, edition, tables)
    finally:
        remove(draft)


def repair_release(programme: Programme, release: Release) -> Repair:
    """Files that are intact stay as they are. The caller holds the programme's lock."""
    folder = release_folder(programme, release)
    lost = altered_files(folder, release)
    repair = _rebuild(programme, release, lost) if lost else Repair([], [])
    remove(folder / PRUNED)
    return repair


def _rebuild(programme: Programme, release: Release, lost: list[str]) -> Repair:
    folder = release_folder(programme, release)
    with drafted(programme, release) as (draft, add_manifest):
        for name in release.files.keys() - {*lost, MANIFEST}:
            shutil.copyfile(folder / name, draft / name)
        # The manifest lists the other files' hashes, so it is also written anew if any of them has changed.
        if MANIFEST in lost or altered_files(draft, release) != [MANIFEST]:
            add_manifest()
        else:
            shutil.copyfile(folder / MANIFEST, draft / MANIFEST)
        rewritten, files = altered_files(draft, release), folder_hashes(draft)
        folder.mkdir(exist_ok=True)
        rebuilt = sorted({*lost, *rewritten} & files.keys())
        for name in rebuilt:
            seal(draft / name)
            (draft / name).replace(folder / name)
    if rewritten:
        programme.store.releases.note_repair(release, files)
    return Repair(rebuilt, rewritten)
