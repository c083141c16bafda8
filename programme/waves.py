"""One wave's deliveries, marked, beside what is already published of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from data_checks import check_wave
from irt.errors import InputError
from irt.gates import Gate, at_least, of_stage
from irt.marking.group import Group
from irt.responses import Responses
from irt.results.edition import Edition, ScoredWave
from programme.intake import Catalogue, Delivery, MarkedGroups, assemble
from programme.programme import Programme
from programme.rules import Rules

WORTH_TELLING = 200_000
"""Marking fewer students takes under a second, and so needs no line in the log."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MarkedWave:
    subject: str
    wave: str
    rules: Rules
    groups: dict[str, Group]
    """By grade, in order."""
    set_aside: pd.DataFrame
    """The rows that count in no group, each with its reason."""
    sittings: int
    """The number in its deliveries. Each must end up scored, unscored with a reason, or set aside."""
    delivery_ids: tuple[int, ...]
    arrival: int
    """The number of the last run that delivered to this wave."""
    published: ScoredWave | None
    banked: frozenset[str]
    previous_sizes: dict[str, int]
    """The number of students that each grade had when it last sat."""
    other_ids: dict[str, pd.Series]
    """The student ids of each other wave, if students are followed from wave to wave."""
    once_scored: Collection[str] = ()
    """The grades that the live release has scored in this wave, even if this step does them again."""
    gates: tuple[Gate, ...] = ()
    expectations: list[dict[str, object]] = field(default_factory=list)
    """The results of the Great Expectations suites."""

    def is_published(self, grade: str) -> bool:
        return self.published is not None and grade in self.published.groups

    def settled(self, grade: str) -> int:
        """The number of the last run whose students are not late for this grade."""
        return (
            self.published.groups[grade].settled
            if self.published and self.is_published(grade)
            else self.arrival
        )

    def late(self, grade: str) -> np.ndarray:
        """For each student, whether they arrived after their group was published."""
        return self.groups[grade].students["arrival"].to_numpy() > self.settled(grade)

    def late_items(self, grade: str) -> list[str]:
        """The items that late students answered and the published ones did not."""
        scoring, late = self.groups[grade].scoring, self.late(grade)
        before, since = scoring.of_students(~late).answered, scoring.of_students(late).answered
        return [item_id for item_id in scoring.item_ids if since[item_id] and not before[item_id]]

    def too_small(self, grade: str) -> bool:
        """Whether the group is too small to be fitted, and can be scored without that."""
        group = self.groups[grade]
        covered = self.banked.issuperset(group.scoring.item_ids)
        return len(group.calibration) < (self.rules.gates.min_students if covered else 1)

    @cached_property
    def waiting(self) -> list[str]:
        """The new grades that can be neither calibrated nor scored from the bank, if others can go on."""
        needed = {*self.once_scored, None if self.banked else self.rules.reference_grade}
        small = [
            grade
            for grade, group in self.groups.items()
            if grade not in needed
            and not self.is_published(grade)
            and group.students["calibrated"].sum() < self.rules.gates.min_students
            and not self.banked.issuperset(group.scoring.item_ids)
        ]
        return small if len(small) < len(self.groups) else []

    @property
    def tests(self) -> dict[str, Responses]:
        """The responses of the groups that are to be fitted."""
        return {
            grade: group.calibration
            for grade, group in self.groups.items()
            if not self.is_published(grade) and not self.too_small(grade) and grade not in self.waiting
        }

    def checked(self) -> Self:
        """Returns the wave with the gates on its data."""
        waves = self.rules.wave_order([self.wave, *self.other_ids])
        place = waves.index(self.wave)
        gates, expectations = check_wave(
            self.groups.values(),
            self.rules.gates,
            set_aside=self.set_aside,
            bank=self.banked,
            to_fit=self.tests,
            waiting=self.waiting,
            previous_sizes=self.previous_sizes,
            earlier_ids=[self.other_ids[wave] for wave in waves[:place]],
            later_ids=[self.other_ids[wave] for wave in waves[place + 1 :]],
            expectations=self.rules.expectations,
        )
        if not self.banked and not self.tests:
            detail = (
                "No student has enough answers to be calibrated, so there is nothing to build a scale on."
            )
            gates.append(at_least("connected", 0, 1, detail))
        return replace(self, gates=of_stage("data", gates), expectations=expectations)


def remark(
    subject: str,
    wave: str,
    deliveries: Sequence[Delivery],
    rules: Rules,
    catalogue: Catalogue,
    published: ScoredWave | None = None,
    earlier: dict[tuple[str, str], list[str]] | None = None,
) -> MarkedGroups:
    """Marks stored answers. An item that was field-tested in this wave stays so once it is put to use."""
    groups = published.groups if published else {}
    roles = {item_id: "field-test" for group in groups.values() for item_id in group.field_test}
    settled = {grade: group.settled for grade, group in groups.items()}
    catalogue = catalogue.with_roles(subject, roles)
    marked = assemble(deliveries, rules, catalogue, subject, wave, settled=settled, earlier=earlier or {})
    about = catalogue.roster.about
    described = {
        grade: own.described(about(own.students["student_id"], wave)) for grade, own in marked.groups.items()
    }
    return marked._replace(groups=described)


def mark_wave(
    wave: str,
    deliveries: Sequence[Delivery],
    rules: Rules,
    catalogue: Catalogue,
    edition: Edition,
    unpublished: Sequence[MarkedWave] = (),
    once_scored: Collection[str] = (),
) -> MarkedWave:
    """`unpublished` are waves that will reach the bank before this one."""
    subject, published = edition.subject, edition.waves.get(wave)
    items = {key: list(group.versions) for key, group in edition.groups.items()}
    sizes = {key: group.students for key, group in edition.groups.items()}
    for other in unpublished:
        going = {(other.wave, grade): g for grade, g in other.groups.items() if grade not in other.waiting}
        items |= {key: group.scoring.item_ids for key, group in going.items()}
        sizes |= {key: len(group) for key, group in going.items()}
    earlier = {key: item_ids for key, item_ids in items.items() if key[0] != wave}
    groups, set_aside = remark(subject, wave, deliveries, rules, catalogue, published, earlier)
    rules.scale_in(wave).check_grades(grades := rules.grade_order(groups))
    waves = rules.wave_order([wave, *(key[0] for key in sizes)])
    before = waves[: waves.index(wave)]
    rows = [delivery.answers.sittings for delivery in deliveries]
    others = _other_ids(edition, wave, unpublished) if rules.growth else {}
    follow = partial(catalogue.roster.latest_ids, order=rules.wave_order)
    return MarkedWave(
        subject=subject,
        wave=wave,
        rules=rules,
        groups={grade: groups[grade] for grade in grades},
        set_aside=set_aside,
        sittings=sum(int(((own["subject"] == subject) & (own["wave"] == wave)).sum()) for own in rows),
        delivery_ids=tuple(int(delivery.id) for delivery in deliveries),
        arrival=max(delivery.arrival for delivery in deliveries),
        published=published,
        banked=frozenset(edition.bank).union(*items.values()),
        previous_sizes={grade: n for other in before for (own, grade), n in sizes.items() if own == other},
        other_ids={other: follow(ids, other) for other, ids in others.items()},
        once_scored=once_scored,
    )


def _other_ids(edition: Edition, wave: str, unpublished: Sequence[MarkedWave]) -> dict[str, pd.Series]:
    ids = {other: own.tables["scores"]["student_id"] for other, own in edition.waves.items() if other != wave}
    return ids | {
        other.wave: pd.concat([group.students["student_id"] for group in other.groups.values()])
        for other in unpublished
        if other.groups
    }


def stored_wave(programme: Programme, subject: str, wave: str) -> MarkedGroups:
    """Marks the answers that are in use, under today's keys and rules."""
    if wave not in (waves := programme.receipts(subject)):
        raise InputError(f"{subject} has no wave {wave}. Its waves are {', '.join(waves)}.")
    return remark(subject, wave, programme.deliveries(subject, wave), programme.rules, programme.catalogue)
