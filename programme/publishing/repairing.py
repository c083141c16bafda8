"""Rebuilds the lost or altered files of a published release from the store."""

import shutil
from typing import NamedTuple

from programme.hashing import folder_hashes
from programme.programme import Programme
from programme.publishing.folders import altered_files, release_folder, remove, seal
from programme.publishing.manifest import MANIFEST, write_manifest
from programme.publishing.preparing import write_files
from programme.store.releases import Release


class Repair(NamedTuple):
    rebuilt: list[str]
    rewritten: list[str]
    """The rebuilt files whose bytes are not the original's, since another version of the software made it."""


def repair_release(programme: Programme, release: Release) -> Repair:
    """Files that are intact stay as they are. The caller holds the programme's lock."""
    folder = release_folder(programme, release)
    if not (lost := altered_files(folder, release)):
        return Repair([], [])
    draft = folder.with_name(f".{release.number}-repair.incoming")
    remove(draft)
    draft.mkdir(parents=True)
    then, edition = (
        programme.as_of(release),
        programme.store.releases.edition(release.subject, release.number),
    )
    tables = write_files(draft, then, release, edition)
    for path in list(draft.iterdir()):
        if path.name not in release.files:
            path.unlink()
    for name in release.files.keys() - {*lost, MANIFEST}:
        shutil.copyfile(folder / name, draft / name)
    # The manifest lists the other files' hashes, so it is also written anew if any of them has changed.
    if MANIFEST in lost or altered_files(draft, release) != [MANIFEST]:
        write_manifest(draft, then, release, edition, tables)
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
    remove(draft)
    return Repair(rebuilt, rewritten)
