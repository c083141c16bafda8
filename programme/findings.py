"""Gates with the stage that measured them, and which of them a person may waive."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import pandas as pd

from irt.gates import Gate, blocking, gates_table

Stage = Literal["data", "convergence", "anchors", "fit", "identity", "scores"]
Waivers = Mapping[tuple[str, str], str]
"""The reason, by the name of the gate and what its finding was about."""


class Finding(NamedTuple):
    stage: Stage
    gate: Gate
    fit: str = ""
    waiver: str = ""

    @property
    def about(self) -> str:
        """A data check starts by naming its grade, item or file. Its figures move when late students join."""
        return self.gate.detail.partition(": ")[0] if self.stage == "data" else self.gate.detail

    @property
    def waivable(self) -> bool:
        return self.stage in ("data", "anchors", "identity") and self.gate.name != "connected"

    @property
    def blocks(self) -> bool:
        return bool(blocking([self.gate])) and not (self.waiver and self.waivable)

    @property
    def shown(self) -> Gate:
        """As people read it: with its fit named, and as a warning once waived."""
        detail = f"Fit {self.fit}: {self.gate.detail}" if self.fit else self.gate.detail
        if self.waiver and not self.blocks:
            return self.gate._replace(verdict="warn", detail=f"Waived ({self.waiver}). {detail}")
        return self.gate._replace(detail=detail)


def found(stage: Stage, gates: Iterable[Gate], fit: str = "") -> list[Finding]:
    return [Finding(stage, gate, fit) for gate in gates]


def with_waivers(findings: Iterable[Finding], waivers: Waivers) -> list[Finding]:
    return [
        finding._replace(waiver=waivers.get((finding.gate.name, finding.about), ""))
        if finding.blocks and finding.waivable
        else finding
        for finding in findings
    ]


def findings_table(findings: Iterable[tuple[str, Finding]]) -> pd.DataFrame:
    """gates.csv, from pairs of a wave and a finding."""
    pairs = list(findings)
    table = gates_table(finding.shown for _, finding in pairs)
    table.insert(0, "wave", [wave for wave, _ in pairs])
    return table.assign(stage=[f.stage for _, f in pairs], waiver=[f.waiver for _, f in pairs])
