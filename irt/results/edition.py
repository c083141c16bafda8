"""An edition is what a release holds: a scale, the calibrations of its bank, and each wave's scores."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import pandas as pd

from irt.gates import Gate
from irt.inference.result import Population
from irt.linking.error import LinkRecord
from irt.models.item import Item


class Version(NamedTuple):
    item: Item
    number: int
    field_test: bool = False

    @property
    def key(self) -> tuple[str, int]:
        return self.item.item_id, self.number


class FitRecord(NamedTuple):
    fit: str
    method: str
    seed: str
    fingerprint: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Calibration:
    """One addition to the bank."""

    id: str = ""
    kind: Literal["starting bank", "groups", "late items"]
    versions: tuple[Version, ...]
    provenance: dict[str, Any]
    wave: str = ""
    grades: tuple[str, ...] = ()
    delivery_ids: tuple[int, ...] = ()
    populations: dict[str, Population] = field(default_factory=dict)
    fits: tuple[FitRecord, ...] = ()
    gates: tuple[Gate, ...] = ()
    link_record: str | None = None
    fit_checks: str | None = None
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Further tables, such as `anchors`, by the name under which the store keeps them."""
    tests: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """By grade, the item versions that score it. Once it is scored, its `ScoredGroup` holds them."""


class ScoredGroup(NamedTuple):
    settled: int
    """The number of the last run that delivered to the group before it was first published."""
    students: int
    versions: dict[str, int]
    """Of the items that count in its scores."""
    field_test: tuple[str, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoredWave:
    """One wave's scores at one time. Releases share those that did not change."""

    id: str = ""
    wave: str
    delivery_ids: tuple[int, ...]
    groups: dict[str, ScoredGroup]
    scoring: dict[str, Any]
    """The rules that turned marks into scores and levels."""
    tables: Mapping[str, pd.DataFrame]
    """`scores`, `set_aside` and `conversions`."""
    gates: tuple[Gate, ...] = ()
    expectations: str | None = None
    """The results of the Great Expectations suites, as JSON."""
    whole: bool = True
    """False while a recalibration has taken some of its groups away."""

    @property
    def waiting(self) -> dict[str, int]:
        """The grades that were too small to calibrate, with their sizes. `groups` lacks them, and `scores`
        lists their students as unscored.
        """
        return {gate.scope.grade: int(gate.value) for gate in self.gates if gate.name == "waiting_grades"}


class Pin(NamedTuple):
    """What the first release settles for good. A 1PL's common slope is pinned by the bank's items."""

    mean: float
    sd: float
    unit: float
    """The distance in theta that is worth `sd` points."""
    reference_wave: str | None
    reference_grade: str | None


@dataclass(frozen=True, eq=False)
class Edition:
    subject: str
    pin: Pin | None = None
    calibrations: tuple[Calibration, ...] = ()
    """In the order in which they joined the bank."""
    waves: dict[str, ScoredWave] = field(default_factory=dict)
    """In the order in which they were last scored."""

    @cached_property
    def versions(self) -> dict[tuple[str, int], Version]:
        return {version.key: version for calibration in self.calibrations for version in calibration.versions}

    @cached_property
    def newest(self) -> dict[str, Version]:
        return {item_id: version for (item_id, _), version in self.versions.items()}

    @property
    def bank(self) -> dict[str, Item]:
        """The newest version of each item, which anchors the next wave."""
        return {item_id: version.item for item_id, version in self.newest.items()}

    @property
    def groups(self) -> dict[tuple[str, str], ScoredGroup]:
        return {(wave, grade): g for wave, scored in self.waves.items() for grade, g in scored.groups.items()}

    @property
    def populations(self) -> dict[tuple[str, str], Population]:
        return {(c.wave, grade): fitted for c in self.calibrations for grade, fitted in c.populations.items()}

    @property
    def link_records(self) -> list[LinkRecord]:
        return [LinkRecord.model_validate_json(c.link_record) for c in self.calibrations if c.link_record]

    @property
    def content(self) -> tuple[list[str], set[str]]:
        return [own.id for own in self.calibrations], {scored.id for scored in self.waves.values()}

    def items(self, versions: Mapping[str, int]) -> dict[str, Item]:
        return {item_id: self.versions[item_id, number].item for item_id, number in versions.items()}

    def test(self, wave: str, grade: str) -> dict[str, int]:
        """The item versions that a group was published or fitted with."""
        versions: dict[str, int] = {}
        for calibration in self.calibrations:
            versions |= calibration.tests.get(grade, {}) if calibration.wave == wave else {}
        published = self.groups.get((wave, grade))
        return (published.versions | versions) if published else versions

    def gates_of(self, wave: str) -> list[Gate]:
        """Those that were measured when this wave was fitted and scored, in that order."""
        own = self.waves[wave].gates
        fitted = [gate for c in self.calibrations if c.wave == wave for gate in c.gates]
        return [*(g for g in own if g.stage == "data"), *fitted, *(g for g in own if g.stage != "data")]

    @cached_property
    def gates(self) -> list[Gate]:
        """A gate that compares two waves is measured with each of them, and only its last value counts."""
        gates: list[Gate] = []
        for own in map(self.gates_of, self.waves):
            again = {(gate.name, gate.scope) for gate in own}
            gates = [gate for gate in gates if (gate.name, gate.scope) not in again] + own
        return gates

    def with_calibration(self, calibration: Calibration) -> Self:
        return replace(self, calibrations=(*self.calibrations, calibration))

    def with_wave(self, scored: ScoredWave) -> Self:
        others = {wave: own for wave, own in self.waves.items() if wave != scored.wave}
        return replace(self, waves=others | {scored.wave: scored})

    def without(self, waves: Collection[str]) -> Self:
        """Removes these waves, and any group of another wave that stands on items which they calibrated."""
        groups = self.groups
        gone = {(c.wave, grade) for c in self.calibrations if c.wave in waves for grade in c.grades}
        gone |= {key for key in groups if key[0] in waves}
        while True:
            lost = [c for c in self.calibrations if any((c.wave, grade) in gone for grade in c.grades)]
            versions = {version.key for calibration in lost for version in calibration.versions}
            fallen = {(calibration.wave, grade) for calibration in lost for grade in calibration.grades}
            fallen |= {
                key for key, group in groups.items() if not versions.isdisjoint(group.versions.items())
            }
            if fallen <= gone:
                break
            gone |= fallen
        left = {}
        for wave, scored in self.waves.items():
            if kept := {grade: group for grade, group in scored.groups.items() if (wave, grade) not in gone}:
                left[wave] = replace(scored, groups=kept, whole=len(kept) == len(scored.groups))
        calibrations = tuple(c for c in self.calibrations if c not in lost) if left else ()
        return replace(self, calibrations=calibrations, waves=left)
