"""Response files as they were delivered: their raw answers, and which of them are withdrawn."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from irt.files.answers import Answers
from programme.intake import Delivery
from programme.store.database import Connection, Database, insert, now, select


class Receipt(NamedTuple):
    """All about a delivery but its answers."""

    id: int
    arrival: int
    file: str
    sha256: str
    digest: str
    correction: bool
    columns: list[str]
    rows: dict[tuple[str, str], int]
    """By subject and wave."""
    withdrawn: bool = False

    @property
    def subjects(self) -> set[str]:
        return {subject for subject, _ in self.rows}


class Sighting(NamedTuple):
    """A file that was read, and the delivery that holds its answers."""

    path: str
    sha256: str
    stamp: str
    delivery_id: int


class Arrivals(NamedTuple):
    """What one run has read. It is stored whole or not at all."""

    deliveries: list[tuple[Receipt, Answers]]
    sightings: list[Sighting]
    replaced: list[int]
    """The deliveries whose files in the inbox were overwritten."""


class Deliveries:
    def __init__(self, database: Database) -> None:
        self._database = database

    def receipts(self) -> list[Receipt]:
        """In order of arrival."""
        return self._database.remembered(_receipts)

    def sightings(self) -> dict[str, Sighting]:
        """The last of each path."""
        rows = self._database.rows("SELECT path, sha256, stamp, delivery_id FROM files ORDER BY rowid")
        return {row[0]: Sighting(*row) for row in rows}

    def add(self, arrivals: Arrivals) -> None:
        with self._database.writing() as connection:
            for delivery_id in arrivals.replaced:
                _withdraw(connection, delivery_id, "replaced in the inbox")
            received, facts = now(), Receipt._fields[1 : Receipt._fields.index("rows")]
            deliveries, waves, sittings = [], [], []
            for receipt, answers in arrivals.deliveries:
                key = {"delivery_id": receipt.id}
                about = {name: getattr(receipt, name) for name in facts}
                deliveries.append(key | about | {"header": answers.header()})
                waves += [
                    key | {"subject": own[0], "wave": own[1], "rows": rows}
                    for own, rows in receipt.rows.items()
                ]
                sittings.append(
                    answers.to_arrow().append_column("delivery_id", pa.repeat(receipt.id, len(answers)))
                )
            insert(connection, "deliveries", deliveries, received=received)
            insert(connection, "delivery_waves", waves)
            insert(connection, "sittings", pa.concat_tables(sittings) if sittings else [])
            insert(connection, "files", (sighting._asdict() for sighting in arrivals.sightings))

    def load(self, receipts: Iterable[Receipt], subject: str, wave: str) -> list[Delivery]:
        """Only their rows of this subject and wave."""
        if not (wanted := {receipt.id: receipt for receipt in receipts}):
            return []
        chosen = "delivery_id IN (SELECT unnest(?))"
        with self._database.reading() as connection:
            query = f"SELECT delivery_id, header FROM deliveries WHERE {chosen}"
            headers = dict(connection.execute(query, [[*wanted]]).fetchall())
            query = f"SELECT * FROM sittings WHERE {chosen} AND subject = ? AND wave = ?"
            rows = select(connection, query, [*wanted], subject, wave)
        owners = rows["delivery_id"].to_numpy()
        if (owners[1:] < owners[:-1]).any():
            rows, owners = rows.sort_by("delivery_id"), np.sort(owners)
        deliveries = []
        for receipt in wanted.values():
            start, end = owners.searchsorted([receipt.id, receipt.id + 1])
            answers = Answers.restore(receipt.file, headers[receipt.id], rows[start:end])
            deliveries.append(Delivery(answers, receipt.arrival, receipt.correction, receipt.id))
        return deliveries

    def withdraw(self, delivery_id: int, reason: str) -> None:
        with self._database.writing() as connection:
            _withdraw(connection, delivery_id, reason)


def _receipts(connection: Connection) -> list[Receipt]:
    rows = connection.execute(
        """
        SELECT delivery_id, arrival, file, sha256, digest, correction, columns,
               list((subject, wave, "rows") ORDER BY subject, wave), count(withdrawn) > 0
        FROM deliveries JOIN delivery_waves USING (delivery_id) LEFT JOIN withdrawals USING (delivery_id)
        GROUP BY ALL ORDER BY delivery_id
        """
    ).fetchall()
    return [
        Receipt._make([*facts, {(subject, wave): count for subject, wave, count in waves}, withdrawn])
        for *facts, waves, withdrawn in rows
    ]


def _withdraw(connection: Connection, delivery_id: int, reason: str) -> None:
    connection.execute("INSERT INTO withdrawals VALUES (?, ?, ?)", [delivery_id, reason, now()])
