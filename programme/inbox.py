"""Which files of the inbox are to be taken."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from irt.errors import InputError, Unavailable
from irt.files.table import Source
from irt.files.text import label
from programme.bank import starting_bank_hashes
from programme.hashing import digest, file_hash
from programme.programme import Programme
from programme.provenance import software

_READY = ("ready", "ready.txt")
_LITTER = ("thumbs.db", "desktop.ini")
_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".tmp", "~")

log = logging.getLogger("vertiscale")


class Incoming(NamedTuple):
    """A file, or one wave's rows of a query."""

    source: Source | None
    """None for a query that failed."""
    name: str
    wave: str | None
    rows_hash: str = ""
    """The hash of a query's rows."""

    @property
    def title(self) -> str | None:
        """What a reader is to call it, where it has no path."""
        return None if isinstance(self.source, Path) else self.name

    @property
    def layout_name(self) -> str | Path:
        return self.source if isinstance(self.source, Path) else self.name

    @property
    def size(self) -> int:
        return self.source.stat().st_size if isinstance(self.source, Path) and self.source.is_file() else 0

    def sha256(self) -> str:
        return file_hash(self.source) if isinstance(self.source, Path) else self.rows_hash

    def stamp(self) -> str:
        """It changes whenever the file is written to, since no program can set ctime back."""
        if not isinstance(self.source, Path):
            return self.rows_hash
        try:
            facts = self.source.stat()
        except OSError as error:
            raise InputError(f"{self.source} cannot be read: {error.strerror}.") from None
        return f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"


def ready_waves(programme: Programme) -> list[str]:
    return [label(path.parent.name) for path in programme.inbox.glob("*/*") if path.name.casefold() in _READY]


def _holds_answers(path: Path, folder: Path) -> bool:
    name = path.name.casefold()
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(folder).parts)
    return path.is_file() and not (hidden or name in _READY + _LITTER or name.endswith(_UNFINISHED))


def survey(programme: Programme) -> tuple[list[Incoming], list[str]]:
    """The files of folders that are READY, and a note on whatever else lies in the inbox."""
    ready, notes = [], []
    for entry in sorted(programme.inbox.glob("[!.]*")):
        paths = [path for path in sorted(entry.rglob("*")) if _holds_answers(path, entry)]
        if _holds_answers(entry, programme.inbox):
            notes.append(f"inbox/{entry.name} is not taken: move it into a folder named after its wave.")
        elif any(path.name.casefold() in _READY for path in entry.glob("*")):
            ready += [
                Incoming(p, p.relative_to(programme.folder).as_posix(), label(entry.name)) for p in paths
            ]
        elif paths:
            notes.append(f"inbox/{entry.name} is not taken until it holds a file named READY.")
    return ready, notes


def unread(programme: Programme, files: list[Incoming]) -> list[Incoming]:
    """Those that are new, or were written to since they were read."""
    stamps = {name: seen.stamp for name, seen in programme.store.deliveries.sightings().items()}
    return [incoming for incoming in files if stamps.get(incoming.name) != incoming.stamp()]


def inbox_files(programme: Programme) -> list[Incoming]:
    ready, notes = survey(programme)
    for note in notes:
        log.info("%s", note)
    return unread(programme, ready)


@contextmanager
def refusal_remembered(programme: Programme) -> Iterator[None]:
    """So that a schedule reads a bad file once, and repeats the error until something changes."""
    files, store = unread(programme, survey(programme)[0]), programme.store
    state = digest(
        [(incoming.name, incoming.stamp()) for incoming in files],
        [content.hex() for content in programme.documents.values()],
        [(receipt.id, receipt.withdrawn) for receipt in store.deliveries.receipts()],
        [store.releases.standing(subject).live_number for subject in programme.subjects()],
        [programme.rules.encoding, starting_bank_hashes(programme), software()],
    )
    # What a database holds can change at any time, so no refusal is remembered where one is a source.
    files = [] if programme.rules.databases else files
    memo = programme.error_file.with_name(".refusal")
    seen, _, message = (memo.read_text("utf-8") if memo.exists() else "").partition("\n")
    if files and seen == state and message:
        raise InputError(message)
    memo.unlink(missing_ok=True)
    try:
        yield
    except InputError as error:
        if files and not isinstance(error, Unavailable):
            memo.parent.mkdir(exist_ok=True)
            memo.write_text(f"{state}\n{error}", "utf-8")
        raise
