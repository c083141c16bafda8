"""Blocked steps, remembered so that they are not fitted again, and the waivers that people gave."""

from collections.abc import Iterable
from typing import NamedTuple

from irt.gatekeeper import Waiver
from irt.gates import Gate
from programme.hashing import digest
from programme.step import Step
from programme.store.database import Connection, Database, insert, now
from programme.store.editions import load_gates, save_gates


class Block(NamedTuple):
    step: Step
    wave: str
    inputs: str
    """A hash of all that the verdict depends on. If it ever differs, the step is merely tried again."""
    message: str
    gates: tuple[Gate, ...]

    @property
    def code(self) -> str:
        """A short hash of the findings, by which a person waives exactly what they read."""
        return digest([(gate.name, gate.scope, str(gate.value)) for gate in self.gates if gate.blocks])[:8]


class Blocks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, block: Block) -> None:
        time = now()
        block_id = digest(block.inputs, time.isoformat())
        with self._database.writing() as connection:
            connection.execute(
                "INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?)",
                [
                    block_id,
                    block.step.subject,
                    block.wave,
                    block.step.model_dump_json(),
                    block.inputs,
                    block.message,
                    time,
                ],
            )
            save_gates(connection, block_id, block.gates)

    def last(self, subject: str) -> Block | None:
        return self._database.remembered(_last, subject)

    def waive(self, subject: str, gates: Iterable[Gate], reason: str) -> None:
        rows = [{"gate": gate.name, "value": gate.value, **gate.scope._asdict()} for gate in gates]
        with self._database.writing() as connection:
            insert(connection, "waivers", rows, subject=subject, reason=reason, waived=now())

    def waivers(self, subject: str) -> list[Waiver]:
        """Oldest first. A waiver lapses once a file that was in its wave at the time is withdrawn."""
        return self._database.remembered(_waivers, subject)


def _last(connection: Connection, subject: str) -> Block | None:
    query = """
        SELECT block_id, step, wave, inputs, message FROM blocks WHERE subject = ? ORDER BY rowid DESC LIMIT 1
    """
    for block_id, step, wave, inputs, message in connection.execute(query, [subject]).fetchall():
        return Block(Step.model_validate_json(step), wave, inputs, message, load_gates(connection, block_id))
    return None


def _waivers(connection: Connection, subject: str) -> list[Waiver]:
    query = """
        SELECT gate, (wave, grade, item, file, part), value, reason FROM waivers
        WHERE subject = ? AND value IS NOT NULL AND NOT EXISTS (
            FROM withdrawals JOIN deliveries USING (delivery_id) JOIN delivery_waves own USING (delivery_id)
            WHERE (own.subject, own.wave) = (waivers.subject, waivers.wave)
            AND waived BETWEEN received AND withdrawn
        )
        ORDER BY rowid
    """
    return [Waiver(*row) for row in connection.execute(query, [subject]).fetchall()]
