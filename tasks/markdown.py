"""Markdown for Prefect's UI, in which users' text stays text."""

import re
from collections.abc import Iterable

import pandas as pd

from irt.gates import Gate


def text(words: object) -> str:
    """Escapes everything but `code`, inside which Markdown reads no markup."""
    parts = re.split(r"(`[^`|]+`)", " ".join(str(words).split()))
    parts[::2] = [re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", part) for part in parts[::2]]
    return "".join(parts)


def paragraphs(message: str) -> str:
    return "\n\n".join(map(text, message.splitlines()))


def table(frame: pd.DataFrame) -> str:
    rows = [map(text, frame.columns), ["---"] * frame.shape[1], *(map(text, row) for row in frame.to_numpy())]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def findings(gates: Iterable[Gate], most: int) -> str:
    """Lists the gates that block or warn. A waiver's reason is left out, since it may name a student."""
    lines = []
    for gate in sorted((gate for gate in gates if gate.verdict != "pass"), key=lambda gate: not gate.blocks):
        verdict = "blocks" if gate.blocks else "is waived in" if gate.waiver else "warns in"
        detail = gate.shown.sentence if gate.stage == "convergence" else gate.detail
        lines.append(f"- **{text(gate.name)}** {verdict} wave {text(gate.scope.wave)}. {text(detail)}")
    rest = [f"- The report has {len(lines) - most:,} more."] if len(lines) > most else []
    return "\n".join(lines[:most] + rest)
