"""What a release holds: a scale, the calibrations that make its bank, and one result for each wave."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import pandas as pd

from irt.inference.result import Population
from irt.linking.error import LinkRecord
from irt.models.item import Item
from programme.findings import Finding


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

    id: str
    kind: Literal["starting bank", "groups", "late items"]
    versions: tuple[Version, ...]
    provenance: dict[str, Any]
    wave: str = ""
    grades: tuple[str, ...] = ()
    delivery_ids: tuple[int, ...] = ()
    populations: dict[str, Population] = field(default_factory=dict)
    fits: tuple[FitRecord, ...] = ()
    findings: tuple[Finding, ...] = ()
    link_record: str | None = None
    fit_checks: str | None = None
    anchors: pd.DataFrame = field(default_factory=pd.DataFrame)
    diagnostics: pd.DataFrame = field(default_factory=pd.DataFrame)
    attempts: pd.DataFrame = field(default_factory=pd.DataFrame)
    dif: pd.DataFrame = field(default_factory=pd.DataFrame)
    intervals: pd.DataFrame = field(default_factory=pd.DataFrame)
    of_students: dict[str, pd.DataFrame] | None = None
    """The long tables, by name, until it is stored. They are then read only when they are needed."""


class ScoredGroup(NamedTuple):
    settled: int
    """The last arrival before the group was first published. Students of a later one are late."""
    students: int
    digest: str
    versions: dict[str, int]
    """Of the items that count in its scores."""
    field_test: tuple[str, ...]


class StudentRows(NamedTuple):
    scores: pd.DataFrame
    set_aside: pd.DataFrame


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """One wave's scores at one time."""

    id: str
    wave: str
    delivery_ids: tuple[int, ...]
    groups: dict[str, ScoredGroup]
    scoring: dict[str, Any]
    markings: frozenset[str]
    findings: tuple[Finding, ...]
    conversions: pd.DataFrame
    rows: StudentRows | None = None
    """Until it is stored. They are then read only when they are needed."""
    whole: bool = True
    """False while a recalibration has taken some of its groups away."""


class Pin(NamedTuple):
    """What the first release settles for good. A 1PL's common slope is pinned by the bank's items."""

    mean: float
    sd: float
    unit: float
    reference_wave: str | None
    reference_grade: str | None


@dataclass(frozen=True, eq=False)
class Edition:
    subject: str
    pin: Pin | None = None
    calibrations: tuple[Calibration, ...] = ()
    """In the order of promotion."""
    results: dict[str, Result] = field(default_factory=dict)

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
        return {
            (wave, grade): g for wave, result in self.results.items() for grade, g in result.groups.items()
        }

    @property
    def populations(self) -> dict[tuple[str, str], Population]:
        return {(c.wave, grade): fitted for c in self.calibrations for grade, fitted in c.populations.items()}

    @property
    def link_records(self) -> list[LinkRecord]:
        return [LinkRecord.model_validate_json(c.link_record) for c in self.calibrations if c.link_record]

    @property
    def content(self) -> tuple[list[str], set[str]]:
        return [calibration.id for calibration in self.calibrations], {r.id for r in self.results.values()}

    def items(self, versions: dict[str, int]) -> dict[str, Item]:
        return {item_id: self.versions[item_id, number].item for item_id, number in versions.items()}

    def findings(self, waves: Iterable[str]) -> list[tuple[str, Finding]]:
        """Wave by wave, in the order in which they were measured."""
        pairs = []
        for wave in waves:
            own = self.results[wave].findings if wave in self.results else ()
            fitted = [f for c in self.calibrations if c.wave == wave for f in c.findings]
            data, later = [f for f in own if f.stage == "data"], [f for f in own if f.stage != "data"]
            pairs += [(wave, finding) for finding in (*data, *fitted, *later)]
        return pairs

    def with_calibration(self, calibration: Calibration) -> Self:
        return replace(self, calibrations=(*self.calibrations, calibration))

    def with_result(self, result: Result) -> Self:
        return replace(self, results={**self.results, result.wave: result})

    def without(self, waves: Collection[str]) -> Self:
        """Less these waves, and less any group of another that stands on items they calibrated."""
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
        results = {}
        for wave, result in self.results.items():
            if kept := {grade: group for grade, group in result.groups.items() if (wave, grade) not in gone}:
                results[wave] = replace(result, groups=kept, whole=len(kept) == len(result.groups))
        calibrations = tuple(c for c in self.calibrations if c not in lost) if results else ()
        return replace(self, calibrations=calibrations, results=results)
