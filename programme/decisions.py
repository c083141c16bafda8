"""The decisions as a command or the UI makes them: each returns what to tell the person who decided."""

from collections.abc import Collection

from programme import actions
from programme.programme import Programme
from programme.status import situation


def approve(programme: Programme, subject: str | None, code: str | None, reason: str) -> str:
    release = actions.approve(programme, programme.subject(subject), code, reason)
    return _with_what_is_next(
        programme, f"Approved release {release.number} of {release.subject}.", release.subject
    )


def waive(
    programme: Programme, subject: str | None, gates: Collection[str], reason: str, code: str | None = None
) -> str:
    subject = programme.subject(subject)
    block = actions.waive(programme, subject, gates, reason, code)
    again = ["--recalibrate", block.step.recalibrated[0]] if block.step.recalibrated else []
    lines = [f"Waived {gate.name}: {gate.detail}" for gate in block.gates]
    return "\n".join([*lines, f"To go on, use {programme.command('run', *again, subject=subject)}."])


def withdraw(programme: Programme, file: str, reason: str) -> str:
    receipt = actions.withdraw(programme, file, reason)
    done = f"Withdrew {receipt.file} (delivery {receipt.id}). What is published changes only with a run."
    return _with_what_is_next(programme, done, *sorted({subject for subject, _ in receipt.rows}))


def roll_back(programme: Programme, subject: str | None, number: int | None, reason: str) -> str:
    live = actions.roll_back(programme, programme.subject(subject), number, reason)
    return _with_what_is_next(
        programme, f"Release {live.number} of {live.subject} is live again.", live.subject
    )


def _with_what_is_next(programme: Programme, done: str, *subjects: str) -> str:
    fresh = Programme.open(programme.folder)
    return "\n".join(filter(None, [done, *(situation(fresh, own).public_message for own in subjects)]))
