"""A gate: a named check with a measured value, a limit and a verdict. Gates fail closed."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

Verdict = Literal["pass", "warn", "block"]


class Gate(NamedTuple):
    name: str
    value: float
    limit: float
    verdict: Verdict
    detail: str = ""
    """What was found, where, and what to do. Never a student id or an answer sheet."""

    @property
    def sentence(self) -> str:
        return f"{self.name} is {self.value:.5g}, against a limit of {self.limit:.5g}. {self.detail}".strip()


def at_most(name: str, value: float, limit: float, detail: str = "", otherwise: Verdict = "block") -> Gate:
    passed = math.isfinite(value) and value <= limit
    return Gate(name, float(value), float(limit), "pass" if passed else otherwise, detail)


def at_least(name: str, value: float, limit: float, detail: str = "", otherwise: Verdict = "block") -> Gate:
    passed = math.isfinite(value) and value >= limit
    return Gate(name, float(value), float(limit), "pass" if passed else otherwise, detail)


def blocking(gates: Iterable[Gate]) -> list[Gate]:
    return [gate for gate in gates if gate.verdict not in ("pass", "warn")]


def gates_table(gates: Iterable[Gate]) -> pd.DataFrame:
    import pandas as pd  # The command line imports this module to print its help.

    return pd.DataFrame(list(gates), columns=["gate", "value", "limit", "verdict", "detail"])
