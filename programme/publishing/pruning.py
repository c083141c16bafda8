"""Frees the disk that earlier releases take. `repair` and `rollback` bring their files back."""

from typing import NamedTuple

from programme.programme import Programme
from programme.publishing.folders import PRUNED, altered_files, release_folder, seal
from programme.publishing.manifest import MANIFEST
from programme.publishing.repairing import drafted
from programme.store.releases import Release, Standing

_NOTE = "`vertiscale prune` freed this release's files. `vertiscale repair DIR {number}` rebuilds them.\n"


class Pruning(NamedTuple):
    freed: int
    """In bytes."""
    kept: list[str]
    """The files that the store would not give back as they are, but for the manifest, which always stays."""


def earlier_releases(standing: Standing, keep: int) -> list[Release]:
    """Lists all but the live release and the `keep` newest others."""
    others = [own for number, own in sorted(standing.published.items()) if number != standing.live_number]
    return others[: max(len(others) - keep, 0)]


def prune_release(programme: Programme, release: Release) -> Pruning:
    """Deletes a file only once it has been rebuilt to the byte. The caller holds the programme's lock."""
    folder = release_folder(programme, release)
    present = {name for name in release.files if (folder / name).exists()} - {MANIFEST}
    if not present:
        return Pruning(0, [])
    with drafted(programme, release) as (draft, _):
        safe = present.difference(altered_files(draft, release), altered_files(folder, release))
    freed = sum((folder / name).stat().st_size for name in safe)
    # The note comes first, so that a command which is stopped leaves nothing that looks like damage.
    if not (folder / PRUNED).exists():
        (folder / PRUNED).write_text(_NOTE.format(number=release.number), "utf-8")
        seal(folder / PRUNED)
    for name in safe:
        (folder / name).unlink()
    return Pruning(freed, sorted(present - safe))
