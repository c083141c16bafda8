"""What stands between two stages: it applies people's waivers, and stops at a gate that blocks."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from irt.errors import Blocked
from irt.gates import Gate, blocking, of_stage

Gated = TypeVar("Gated")
"""What a stage returns: a frozen dataclass with a field `gates`."""


class Waiver(NamedTuple):
    gate: str
    scope: tuple[str | None, ...]
    """A part is None where the version that stored the waiver did not record it."""
    value: float
    reason: str

    def covers(self, gate: Gate) -> bool:
        """Whether the gate is the finding that was waived, and lies no further beyond its limit."""
        same = all(own in (None, other) for own, other in zip(self.scope, gate.scope, strict=True))
        no_larger = gate.value <= self.value if gate.value > gate.limit else gate.value >= self.value
        return gate.name == self.gate and same and no_larger


class _Refusal(NamedTuple):
    gates: tuple[Gate, ...]


class Gatekeeper:
    """Used as `anchors = require(screen(job, separate))`, where `require` is the gatekeeper of one wave."""

    def __init__(self, wave: str, waivers: Iterable[Waiver] = ()) -> None:
        self.wave, self._waivers = wave, tuple(waivers)
        self.seen: list[Any] = []
        """Every value so far, which is the evidence for the report of a block."""

    @property
    def gates(self) -> tuple[Gate, ...]:
        return tuple(dict.fromkeys(gate for value in self.seen for gate in value.gates))

    def __call__(self, value: Gated) -> Gated:
        """Returns the value as `judged`, and raises Blocked if one of its gates blocks."""
        return self.each({"": value})[""]

    def each(self, values: Mapping[str, Gated]) -> dict[str, Gated]:
        """Judges all the values before it stops, so that a block names every finding among them."""
        judged = {key: self.judged(value) for key, value in values.items()}
        self.seen += judged.values()
        if blocks := blocking(self.gates):
            raise Blocked(f"wave {self.wave}. " + " ".join(gate.detail for gate in blocks), self.gates)
        return judged

    def note(self, error: Blocked) -> None:
        """Records a block that a stage raised by itself, and that nobody may waive."""
        if not blocking(self.gates):
            gates = error.gates or [Gate("fit", math.nan, math.nan, "block", str(error))]
            self.seen.append(_Refusal(of_stage("", gates, wave=self.wave)))

    def judged(self, value: Any) -> Any:
        """Returns the value with the wave and any waivers in its gates, and stops at nothing."""
        gates = [gate.about(wave=gate.scope.wave or self.wave) for gate in value.gates]
        return replace(value, gates=tuple(gate._replace(waiver=self._reason(gate)) for gate in gates))

    def _reason(self, gate: Gate) -> str:
        reasons = [waiver.reason for waiver in self._waivers if waiver.covers(gate)]
        return reasons[-1] if reasons and gate.verdict == "block" and gate.waivable else ""
