"""Blocked steps, remembered so that they are not fitted again, and the waivers that people gave."""

from collections.abc import Iterable
from typing import NamedTuple

from programme.findings import Finding, Waivers
from programme.hashing import digest
from programme.step import Step
from programme.store.database import Database, now
from programme.store.editions import load_findings, save_findings


class Block(NamedTuple):
    step: Step
    wave: str
    inputs: str
    message: str
    findings: tuple[Finding, ...]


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
            save_findings(connection, block_id, block.findings)

    def last(self, subject: str) -> Block | None:
        query = """
            SELECT block_id, step, wave, inputs, message FROM blocks
            WHERE subject = ? ORDER BY rowid DESC LIMIT 1
        """
        with self._database.reading() as connection:
            for block_id, step, wave, inputs, message in connection.execute(query, [subject]).fetchall():
                return Block(
                    Step.model_validate_json(step), wave, inputs, message, load_findings(connection, block_id)
                )
        return None

    def waive(self, subject: str, wave: str, findings: Iterable[Finding], reason: str) -> None:
        with self._database.writing() as connection:
            for finding in findings:
                connection.execute(
                    "INSERT INTO waivers VALUES (?, ?, ?, ?, ?, ?)",
                    [subject, wave, finding.gate.name, finding.about, reason, now()],
                )

    def waivers(self, subject: str, wave: str) -> Waivers:
        query = "SELECT gate, about, reason FROM waivers WHERE subject = ? AND wave = ? ORDER BY rowid"
        return {(gate, about): reason for gate, about, reason in self._database.rows(query, subject, wave)}
