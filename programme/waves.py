"""One wave's deliveries, marked, beside what is already published of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from data_checks import Checked, check_wave
from irt.errors import InputError
from irt.marking.group import Group
from irt.responses import Responses
from programme.edition import Edition, Result
from programme.hashing import digest
from programme.intake import Delivery, MarkedGroups, assemble
from programme.programme import Programme
from programme.rules import Rules
from programme.store.deliveries import Receipt


@dataclass(frozen=True, eq=False)
class MarkedWave:
    subject: str
    wave: str
    rules: Rules
    sitting: MarkedGroups
    delivery_ids: tuple[int, ...]
    arrival: int
    """The last among its deliveries."""
    published: Result | None
    banked: frozenset[str]
    previous_sizes: dict[str, int]
    other_ids: dict[str, pd.Series]
    """The student ids of each other wave, if students are followed from wave to wave."""
    sittings: int
    """In its deliveries. Each must end up scored, unscored with a reason, or set aside."""

    @property
    def groups(self) -> dict[str, Group]:
        return {grade: self.sitting.groups[grade] for grade in self.rules.grade_order(self.sitting.groups)}

    def is_published(self, grade: str) -> bool:
        return self.published is not None and grade in self.published.groups

    def settled(self, grade: str) -> int:
        return (
            self.published.groups[grade].settled
            if self.published and self.is_published(grade)
            else self.arrival
        )

    def late(self, grade: str) -> np.ndarray:
        """bool[student]"""
        return self.sitting.groups[grade].students["arrival"].to_numpy() > self.settled(grade)

    def too_small(self, grade: str) -> bool:
        """To be fitted, yet able to be scored."""
        group = self.sitting.groups[grade]
        covered = self.banked.issuperset(group.scoring.item_ids)
        return len(group.calibration) < (self.rules.gates.min_students if covered else 1)

    @property
    def tests(self) -> dict[str, Responses]:
        """Of the groups that are to be fitted."""
        return {
            grade: group.calibration
            for grade, group in self.groups.items()
            if not self.is_published(grade) and not self.too_small(grade)
        }

    def check(self) -> Checked:
        waves = self.rules.wave_order([self.wave, *self.other_ids])
        place = waves.index(self.wave)
        return check_wave(
            self.groups.values(),
            self.rules.gates,
            set_aside=self.sitting.set_aside,
            bank=self.banked,
            to_fit=self.tests,
            previous_sizes=self.previous_sizes,
            earlier_ids=[self.other_ids[wave] for wave in waves[:place]],
            later_ids=[self.other_ids[wave] for wave in waves[place + 1 :]],
            expectations=self.rules.expectations,
        )


def remark(
    programme: Programme,
    subject: str,
    wave: str,
    deliveries: Sequence[Delivery],
    published: Result | None,
    earlier: dict[tuple[str, str], list[str]] | None = None,
) -> MarkedGroups:
    """Marks under the current keys. An item that was field-tested here stays so once it is put to use."""
    groups = published.groups if published else {}
    roles = {item_id: "field-test" for group in groups.values() for item_id in group.field_test}
    return assemble(
        deliveries,
        programme.rules,
        programme.catalogue.with_roles(subject, roles),
        subject,
        wave,
        settled={grade: group.settled for grade, group in groups.items()},
        earlier=earlier or {},
    )


def mark_wave(
    programme: Programme,
    edition: Edition,
    wave: str,
    deliveries: Sequence[Delivery],
    unpublished: Sequence[MarkedWave] = (),
) -> MarkedWave:
    """`unpublished` are waves that will reach the bank before this one."""
    items = {key: list(group.versions) for key, group in edition.groups.items()}
    sizes = {key: group.students for key, group in edition.groups.items()}
    for other in unpublished:
        items |= {(other.wave, grade): group.scoring.item_ids for grade, group in other.groups.items()}
        sizes |= {(other.wave, grade): len(group.students) for grade, group in other.groups.items()}
    earlier = {key: item_ids for key, item_ids in items.items() if key[0] != wave}
    published = edition.results.get(wave)
    sitting = remark(programme, edition.subject, wave, deliveries, published, earlier)
    rules = programme.rules
    rules.scale.check_grades(rules.grade_order(sitting.groups))
    waves = rules.wave_order([wave, *(key[0] for key in sizes)])
    before = waves[: waves.index(wave)]
    return MarkedWave(
        edition.subject,
        wave,
        rules,
        sitting,
        tuple(int(delivery.id) for delivery in deliveries),
        max(delivery.arrival for delivery in deliveries),
        published,
        frozenset(edition.bank).union(*items.values()),
        {grade: size for other in before for (own, grade), size in sizes.items() if own == other},
        _other_ids(programme, edition, wave, unpublished) if rules.growth else {},
        sum(_sittings(delivery, edition.subject, wave) for delivery in deliveries),
    )


def _other_ids(
    programme: Programme, edition: Edition, wave: str, unpublished: Sequence[MarkedWave]
) -> dict[str, pd.Series]:
    ids = {
        other: programme.store.students.scores(result)["student_id"]
        for other, result in edition.results.items()
        if other != wave
    }
    return ids | {
        other.wave: pd.concat([group.students["student_id"] for group in other.groups.values()])
        for other in unpublished
        if other.groups
    }


def _sittings(delivery: Delivery, subject: str, wave: str) -> int:
    sittings = delivery.answers.sittings
    return int(((sittings["subject"] == subject) & (sittings["wave"] == wave)).sum())


def stored_wave(programme: Programme, subject: str, wave: str) -> MarkedGroups:
    receipts = programme.receipts(subject)
    if wave not in receipts:
        raise InputError(f"{subject} has no wave {wave}. Its waves are {', '.join(receipts)}.")
    deliveries = programme.store.deliveries.load(receipts[wave], subject, wave)
    return remark(programme, subject, wave, deliveries, None)


def marking_digest(programme: Programme, subject: str, wave: str, receipts: Iterable[Receipt]) -> str:
    """Of the keys and rules that can reach these deliveries. While it holds, their marks do."""
    columns = sorted({column for receipt in receipts for column in receipt.columns})
    return digest(programme.rules.marking(), programme.catalogue.digest(subject, wave, columns))
