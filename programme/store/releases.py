"""Releases: preparing one, promoting it, and going back. Only `promote` and `roll_back` move a bank."""

import json
import math
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from irt.errors import Blocked, InputError
from irt.gates import blocking
from irt.inference.options import REQUIRED_GATES
from irt.results.edition import Calibration, Edition, Pin, ScoredWave, Version
from programme.hashing import digest
from programme.step import Step
from programme.store.database import Connection, Database, insert, now, select
from programme.store.editions import load_calibrations, load_scored_waves, save_edition, version_of


class Release(NamedTuple):
    number: int
    step: Step
    documents: dict[str, str]
    """The SHA-256 of the rules and item tables that it was made under."""
    files: dict[str, str]
    """The SHA-256 of each of its files."""
    created: datetime

    @property
    def subject(self) -> str:
        return self.step.subject

    @property
    def code(self) -> str:
        """A short hash of its files, by which a person approves exactly what they reviewed."""
        return digest(self.files)[:8]


class Event(NamedTuple):
    action: str
    release: int
    note: str
    happened: datetime


class Standing(NamedTuple):
    """Where a subject stands."""

    published: dict[int, Release]
    live: Release | None
    candidate: Release | None
    """Prepared, and not yet promoted."""
    held: bool
    """Whether it was rolled back, and no run that a person started has come to its end since."""
    history: list[Event]

    @property
    def live_number(self) -> int | None:
        return self.live.number if self.live else None

    @property
    def next_number(self) -> int:
        return max(self.published, default=0) + 1

    def release(self, number: int | None = None) -> Release:
        """One that was published; by default the live one."""
        if self.live is None:
            raise InputError("Nothing is published yet.")
        if number is not None and number not in self.published:
            raise InputError(f"Release {number} was never published. There are 1 to {max(self.published)}.")
        return self.live if number is None else self.published[number]


class Releases:
    def __init__(self, database: Database) -> None:
        self._database = database
        # These never change, and releases share them.
        self._calibrations: dict[str, Calibration] = {}
        self._waves: dict[str, ScoredWave] = {}

    def standing(self, subject: str) -> Standing:
        return self._database.remembered(_standing, subject)

    def edition(self, subject: str, number: int | None) -> Edition:
        return (
            Edition(subject) if number is None else self._database.remembered(self._edition, subject, number)
        )

    def _edition(self, connection: Connection, subject: str, number: int) -> Edition:
        query = """
            SELECT calibration_ids, result_ids, scale_mean, scale_sd, scale_unit,
                   reference_wave, reference_grade
            FROM releases WHERE subject = ? AND release = ?
        """
        [(calibration_ids, result_ids, *pin)] = connection.execute(query, [subject, number]).fetchall()
        if new := set(calibration_ids) - self._calibrations.keys():
            self._calibrations |= {own.id: own for own in load_calibrations(connection, self._database, new)}
        if new := set(result_ids) - self._waves.keys():
            self._waves |= {own.id: own for own in load_scored_waves(connection, self._database, new)}
        waves = {self._waves[key].wave: self._waves[key] for key in result_ids}
        return Edition(subject, Pin(*pin), tuple(self._calibrations[key] for key in calibration_ids), waves)

    def live_edition(self, subject: str) -> Edition:
        return self.edition(subject, self.standing(subject).live_number)

    def versions(self, subject: str) -> list[Version]:
        """Of every release that was ever live."""
        query = """
            SELECT * FROM item_versions
            WHERE calibration_id IN (SELECT unnest(calibration_ids) FROM published WHERE subject = ?)
        """
        with self._database.reading() as connection:
            return [version_of(row) for row in select(connection, query, subject).to_pylist()]

    def documents(self, release: Release) -> dict[str, bytes]:
        """The rules and the item table as they were then."""
        query = "SELECT sha256, content FROM documents WHERE sha256 IN ?"
        contents = dict(self._database.rows(query, [*release.documents.values()]))
        return {name: contents[sha256] for name, sha256 in release.documents.items()}

    def prepare(self, release: Release, edition: Edition, documents: dict[str, bytes]) -> None:
        assert edition.pin is not None
        row: dict[str, Any] = {
            "subject": release.subject,
            "release": release.number,
            "calibration_ids": [calibration.id for calibration in edition.calibrations],
            "result_ids": [scored.id for scored in edition.waves.values()],
            "scale_mean": edition.pin.mean,
            "scale_sd": edition.pin.sd,
            "scale_unit": edition.pin.unit,
            "reference_wave": edition.pin.reference_wave,
            "reference_grade": edition.pin.reference_grade,
            "step": release.step.model_dump_json(),
            "documents": json.dumps(release.documents),
            "files": json.dumps(release.files),
            "created": release.created,
        }
        with self._database.writing() as connection:
            save_edition(connection, edition)
            for name, sha256 in release.documents.items():
                connection.execute("INSERT OR IGNORE INTO documents VALUES (?, ?)", [sha256, documents[name]])
            insert(connection, "releases", [row])
            _record(connection, release.subject, "prepared", release.number, release.step.purpose)

    def discard(self, subject: str) -> None:
        """Gives up the candidate, if there is one."""
        if self.standing(subject).candidate:
            with self._database.writing() as connection:
                _discard(connection, subject)

    def promote(self, subject: str, number: int, note: str) -> None:
        """Makes the candidate's bank and scores live at once, on the gates that are stored with it."""
        with self._database.writing() as connection:
            standing = _standing(connection, subject)
            candidate = standing.candidate
            if not candidate or candidate.number != number or candidate.step.parent != standing.live_number:
                raise InputError(f"Release {number} of {subject} is not prepared on top of the live release.")
            if faults := list(_faults(self._edition(connection, subject, number))):
                raise Blocked(f"release {number} of {subject} cannot be promoted: {'; '.join(faults)}.")
            _record(connection, subject, "published", number, note)

    def roll_back(self, subject: str, number: int, note: str) -> None:
        with self._database.writing() as connection:
            _standing(connection, subject).release(number)
            _discard(connection, subject)
            _record(connection, subject, "rolled back", number, note)

    def note_repair(self, release: Release, files: dict[str, str]) -> None:
        row = {"subject": release.subject, "release": release.number, "files": json.dumps(files)}
        with self._database.writing() as connection:
            insert(connection, "repairs", [row], repaired=now())

    def unannounced(self, subject: str) -> dict[int, Event]:
        """The publications and rollbacks that Prefect has had no event for, by their place in the history."""
        query = """
            SELECT position, action, release, note, happened FROM history ANTI JOIN announced USING (position)
            WHERE subject = ? AND action IN ('published', 'rolled back') ORDER BY position
        """
        return {position: Event(*row) for position, *row in self._database.rows(query, subject)}

    def mark_announced(self, position: int) -> None:
        with self._database.writing() as connection:
            connection.execute("INSERT INTO announced VALUES (?)", [position])

    def resume(self, subject: str) -> None:
        with self._database.writing() as connection:
            _record(connection, subject, "resumed", _standing(connection, subject).release().number, "")


def _record(connection: Connection, subject: str, action: str, number: int, note: str) -> None:
    connection.execute(
        "INSERT INTO history SELECT coalesce(max(position), 0) + 1, ?, ?, ?, ?, ? FROM history",
        [subject, action, number, note, now()],
    )


def _discard(connection: Connection, subject: str) -> None:
    if candidate := _standing(connection, subject).candidate:
        connection.execute(
            "DELETE FROM releases WHERE subject = ? AND release = ?", [subject, candidate.number]
        )
        _record(connection, subject, "discarded", candidate.number, candidate.code)


def _standing(connection: Connection, subject: str) -> Standing:
    def rows(columns: str, source: str, order: str = "release") -> list[tuple[Any, ...]]:
        query = f"SELECT {columns} FROM {source} WHERE subject = ? ORDER BY {order}"
        return connection.execute(query, [subject]).fetchall()

    repaired = dict(rows("release, files", "repairs", "rowid"))
    releases = {
        number: Release(
            number,
            Step.model_validate_json(step),
            json.loads(documents),
            json.loads(repaired.get(number, files)),
            created,
        )
        for number, step, documents, files, created in rows(
            "release, step, documents, files, created", "releases"
        )
    }
    published = {number: releases.pop(number) for (number,) in rows("release", "published")}
    live, held = next(iter(rows("release, held", "live")), (0, False))
    history = [Event(*row) for row in rows("action, release, note, happened", "history", "position")]
    return Standing(published, published.get(live), next(iter(releases.values()), None), held, history)


def _faults(edition: Edition) -> Iterator[str]:
    for place, calibration in enumerate(edition.calibrations):
        if calibration.kind != "starting bank" or place > 0:
            yield from _unproven(calibration)
    for wave, scored in edition.waves.items():
        for stage in sorted({"data", "scores"} - {gate.stage for gate in scored.gates}):
            yield f"wave {wave} has no checks of its {stage}"
        for gate in blocking(edition.gates_of(wave)):
            yield f"gate {gate.name} blocks wave {wave}"


def _unproven(calibration: Calibration) -> Iterator[str]:
    """A gate that is absent, or passes on a value that is no number, proves nothing."""
    passed = {
        (gate.scope.part, gate.name)
        for gate in calibration.gates
        if gate.verdict == "pass" and math.isfinite(gate.value)
    }
    if not calibration.fits or ("", "connected") not in passed:
        yield f"wave {calibration.wave} has no fit that is known to be connected"
    for fit in calibration.fits:
        if fit.method == "map":
            yield f"fit {fit.fit} is a mode, not a posterior"
        if lacking := [name for name in REQUIRED_GATES if (fit.fit, name) not in passed]:
            yield f"fit {fit.fit} has not passed {', '.join(lacking)}"
