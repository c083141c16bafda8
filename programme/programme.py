"""A programme: its folder, rules, item table and store."""

import hashlib
import logging
import shlex
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from filelock import FileLock, Timeout

from irt.errors import InputError, Unavailable
from irt.files.paths import safe_name
from irt.labels import natural_sorted
from irt.results.edition import Edition
from irt.results.students import DescribedGroup
from irt.results.summary import Summary
from programme.intake import Catalogue, Delivery, read_catalogue
from programme.intake.catalogue import DEFAULT_SUBJECT
from programme.request import one_subject
from programme.rules import RULES_FILE, Rules, load_rules
from programme.store import store_at
from programme.store.deliveries import Receipt
from programme.store.releases import Release

log = logging.getLogger("vertiscale")


@contextmanager
def disk_errors() -> Iterator[None]:
    """Turns a full disk or a missing permission into an error that the user can mend."""
    try:
        yield
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error).rstrip(".")
        raise InputError(f"{cause}. Nothing was lost: mend that and try again.") from None


class Programme:
    """Rules and items are read on first use and then kept, so one piece of work sees one version of them."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.store = folder, store_at(folder.absolute() / "store.duckdb")
        self.name = folder.resolve().name
        self.described: dict[str, dict[str, DescribedGroup]] = {}
        """The waves that `programme.students.describe` has seen."""

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        programme = cls(Path(folder))
        programme.store.database.forget()
        if not (programme.folder / RULES_FILE).is_file():
            raise InputError(f"{folder} is not a programme: it has no {RULES_FILE}. See `vertiscale init`.")
        if not programme.store.database.path.exists() and any(programme.folder.glob("published/*/[0-9]*")):
            raise InputError(
                f"{folder} has published releases, but its store.duckdb is missing. Restore it from a "
                "backup: without its bank, later scores would be on another scale. To start again, move "
                "published/ away."
            )
        return programme

    @cached_property
    def rules(self) -> Rules:
        _ = self.documents  # Read now, or an edit during a long fit would be recorded as what was used.
        return load_rules(self.folder)

    @cached_property
    def catalogue(self) -> Catalogue:
        return read_catalogue(self.folder, self.rules)

    @cached_property
    def documents(self) -> dict[str, bytes]:
        paths = [self.folder / name for name in (RULES_FILE, "items.csv", "forms.csv", "roster.csv")]
        return {path.name: path.read_bytes() for path in paths if path.exists()}

    @cached_property
    def document_hashes(self) -> dict[str, str]:
        return {name: hashlib.sha256(content).hexdigest() for name, content in self.documents.items()}

    def as_of(self, release: Release) -> Self:
        """Returns the programme with the rules and the item tables that this release was made under."""
        if release.documents == self.document_hashes:
            return self
        then = type(self)(self.folder)
        then.documents = self.store.releases.documents(release)
        with TemporaryDirectory() as folder:
            for name, content in then.documents.items():
                Path(folder, name).write_bytes(content)
            then.rules = load_rules(folder)
            then.catalogue = read_catalogue(Path(folder), then.rules)
        return then

    def command(self, name: str, *arguments: str, subject: str | None = None) -> str:
        """A command to suggest, ready to paste."""
        chosen = ["--subject", subject] if subject and len(self.subjects()) > 1 else []
        return f"`{shlex.join(['vertiscale', name, str(self.folder), *arguments, *chosen])}`"

    @contextmanager
    def locked(self, wait: bool = True) -> Iterator[None]:
        """Whatever changes the programme holds this lock. The system frees it if the process dies."""
        lock = FileLock(self.folder.resolve() / ".lock", is_singleton=True)
        with disk_errors():
            try:
                held = lock.acquire(timeout=0)
            except Timeout:
                if not wait:
                    raise Unavailable(f"Another run holds {self.folder}.") from None
                log.info("Waiting for another run on %s to finish", self.folder)
                held = lock.acquire()
            with held:
                self.store.database.forget()
                yield

    def subjects(self) -> list[str]:
        return natural_sorted(
            {subject for receipt in self.store.deliveries.receipts() for subject, _ in receipt.rows}
        )

    def subject(self, name: str | None) -> str:
        """The subject that a command means."""
        return one_subject(self.subjects(), name)

    def receipts(self, subject: str) -> dict[str, list[Receipt]]:
        """By wave, in order, the deliveries that are not withdrawn."""
        waves: dict[str, list[Receipt]] = {}
        for receipt in self.store.deliveries.receipts():
            for own_subject, wave in receipt.rows:
                if own_subject == subject and not receipt.withdrawn:
                    waves.setdefault(wave, []).append(receipt)
        return {wave: waves[wave] for wave in self.rules.wave_order(waves)}

    def deliveries(self, subject: str, wave: str, numbers: Collection[int] | None = None) -> list[Delivery]:
        """Loads the wave's rows of these deliveries, and by default of all that are in use."""
        receipts = self.receipts(subject).get(wave, [])
        if numbers is not None:
            receipts = [receipt for receipt in self.store.deliveries.receipts() if receipt.id in numbers]
        return self.store.deliveries.load(receipts, subject, wave)

    def summary(self, edition: Edition, parent: int | None = None) -> Summary:
        """Gathers all that the tables of a release are made from. `parent` is the release before it."""
        from programme.students import describe  # It imports this module.

        files = {receipt.id: receipt.file for receipt in self.store.deliveries.receipts()}
        releases, before = self.store.releases, None
        if parent is not None:
            then = self.as_of(releases.standing(edition.subject).release(parent))
            before = then.rules.summary(releases.edition(edition.subject, parent))
        roster = self.catalogue.roster
        return replace(
            self.rules.summary(edition),
            describe=partial(describe, self, edition),
            latest_ids=partial(roster.latest_ids, order=self.rules.wave_order) if roster.changes else None,
            files=files,
            parent=before,
        )

    def presentation(self, edition: Edition) -> dict[str, object]:
        """The settings that shape a release's files but move no score. A change makes a new release."""
        summary = self.rules.summary(edition)
        entries = (self.catalogue.items.find(item_id, edition.subject) for item_id in edition.newest)
        return {
            **{name: getattr(summary, name) for name in ("waves", "grades", "growth", "plausible_values")},
            "levels": summary.scale.levels,
            "cuts": [self.rules.scale_in(wave).cuts.get(grade) for wave, grade in edition.groups],
            "attributes": self.rules.attributes,
            "roster": self.document_hashes.get("roster.csv"),
            "domains": [entry.domain if entry else "" for entry in entries],
            "min_group_size": self.rules.report.min_group_size,
        }

    @property
    def inbox(self) -> Path:
        return self.folder / "inbox"

    @property
    def error_file(self) -> Path:
        """The last run's error in full. It may name students, so Prefect is only told where it is."""
        return self.folder / "blocked" / "error.txt"

    def published(self, subject: str) -> Path:
        return self.folder / "published" / safe_name(subject)

    def review(self, subject: str) -> Path:
        return self.folder / "review" / safe_name(subject)

    def blocked(self, subject: str, wave: str) -> Path:
        folder = self.folder / "blocked" / safe_name(wave)
        return folder if subject == DEFAULT_SUBJECT else folder / safe_name(subject)
