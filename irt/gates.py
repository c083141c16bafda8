"""A gate is a named check with a scope, a measured value, a limit and a verdict. Gates fail closed."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

if TYPE_CHECKING:
    import pandas as pd

Verdict = Literal["pass", "warn", "block"]
GateStage = Literal["", "data", "convergence", "anchors", "fit", "identity", "scores"]


class Scope(NamedTuple):
    """What a gate measured. Two gates with the same name and scope are the same finding."""

    wave: str = ""
    grade: str = ""
    item: str = ""
    file: str = ""
    part: str = ""
    """Whatever else tells two findings apart, such as a form, a school, a fit or the wave compared with."""


class Gate(NamedTuple):
    name: str
    value: float
    limit: float
    verdict: Verdict
    detail: str = ""
    """What was found, where, and what to do. It never holds a student's id or answers."""
    scope: Scope = Scope()
    stage: GateStage = ""
    waiver: str = ""
    """The reason that a person gave for publishing in spite of it."""

    def about(self, **scope: str) -> Self:
        """Returns the gate with these parts of its scope filled in, as in `gate.about(grade="G3")`."""
        return self._replace(scope=self.scope._replace(**scope))

    @property
    def waivable(self) -> bool:
        """Without convergence and a connected design the numbers mean nothing, whatever the reason."""
        judged = self.stage in ("data", "anchors", "identity") and self.name != "connected"
        return judged and not math.isnan(self.value)

    @property
    def blocks(self) -> bool:
        return self.verdict not in ("pass", "warn") and not (self.waiver and self.waivable)

    @property
    def shown(self) -> Self:
        """The gate as people read it: with its fit named, and as a warning once it is waived."""
        if self.stage == "convergence":
            return self._replace(detail=f"Fit {self.scope.part}: {self.detail}")
        if self.waiver and not self.blocks:
            return self._replace(verdict="warn", detail=f"Waived ({self.waiver}). {self.detail}")
        return self

    @property
    def sentence(self) -> str:
        return f"{self.name} is {self.value:.5g}, against a limit of {self.limit:.5g}. {self.detail}".strip()


def at_most(name: str, value: float, limit: float, detail: str = "", otherwise: Verdict = "block") -> Gate:
    passed = math.isfinite(value) and value <= limit
    return Gate(name, float(value), float(limit), "pass" if passed else otherwise, detail)


def at_least(name: str, value: float, limit: float, detail: str = "", otherwise: Verdict = "block") -> Gate:
    passed = math.isfinite(value) and value >= limit
    return Gate(name, float(value), float(limit), "pass" if passed else otherwise, detail)


def of_stage(stage: GateStage, gates: Iterable[Gate], **scope: str) -> tuple[Gate, ...]:
    return tuple(gate._replace(stage=stage).about(**scope) for gate in gates)


def blocking(gates: Iterable[Gate]) -> list[Gate]:
    return [gate for gate in gates if gate.blocks]


def gates_table(gates: Iterable[Gate]) -> pd.DataFrame:
    import pandas as pd  # The command line imports this module to print its help.

    return pd.DataFrame(
        [gate.shown[:5] for gate in gates], columns=["gate", "value", "limit", "verdict", "detail"]
    )
