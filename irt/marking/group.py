"""A group is the students of one grade in one wave. This module holds their marks."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from irt.errors import InputError
from irt.files.text import canonical, points, spelling
from irt.marking.item_table import Entry
from irt.models.item import ItemSpec
from irt.patterns import rows_where
from irt.responses import MISSING, Responses

# An outcome is the category of an answer, or one of these.
NOT_PRESENTED, OMITTED, LEFT_BLANK, NOT_REACHED = MISSING, -2, -3, -4
SCORED, NO_ANSWERS, TOO_FEW_ANSWERS = "scored", "no answers", "too few answers"


@dataclass(frozen=True, eq=False)
class Group:
    subject: str
    wave: str
    grade: str
    students: pd.DataFrame
    """Sorted by student_id, with form, file, row, delivery, arrival, batch, answered, status, calibrated."""
    attributes: pd.DataFrame
    """Text for each student: `school` and `class` where known, and each attribute. "" is unknown."""
    entries: tuple[Entry, ...]
    """The items that were presented to someone and that measure, in natural order."""
    items: tuple[ItemSpec, ...]
    outcomes: np.ndarray
    """int8[student, item]"""
    given: np.ndarray
    """[student, item]: the raw answers, as indices into `vocabulary`."""
    vocabulary: tuple[str, ...]
    batches: tuple[np.ndarray, ...]
    """A batch is one booklet in one file. Each array holds its items' indices, in the file's order."""
    left_out: tuple[Entry, ...] = ()
    """Items that were answered but are excluded or credit everyone."""
    not_reached_is_wrong: bool = True
    personal: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    """`name` and `weight` as text. They are kept apart so that nothing compares students by them."""
    positions: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each form that forms.csv lists, each item's place on the paper, counted from 1."""

    def __len__(self) -> int:
        return len(self.students)

    @cached_property
    def spellings(self) -> np.ndarray:
        """str[code]: each answer of `vocabulary` as it is compared with a key."""
        return np.array([spelling(raw) for raw in self.vocabulary], object)

    @property
    def names(self) -> np.ndarray:
        """str[student], with "" for a name that is unknown."""
        return self.personal["name"].to_numpy() if "name" in self.personal else np.full(len(self), "", object)

    @cached_property
    def weights(self) -> np.ndarray | None:
        """float[student], or None if nobody has a weight. Only a student without a score may lack one."""
        if "weight" not in self.personal:
            return None
        codes, texts = pd.factorize(self.personal["weight"])
        if not any(map(canonical, texts)):
            return None
        # 1,250 could be a thousand times 1.25, so it is no weight.
        plain = [points(canonical(text)) if canonical(text) == spelling(text) else None for text in texts]
        weights = np.array(plain, float)[codes]
        if len(lacking := self.students[~(weights >= 0) & (self.students["status"] == SCORED)]):
            raise InputError(
                f"{lacking['file'].iloc[0]}, row {lacking['row'].iloc[0]}: this student has no weight that "
                f"is a plain number of 0 or more ({len(lacking):,} such students). Give all of a grade one, "
                "or none."
            )
        return np.nan_to_num(weights)

    def described(self, about: pd.DataFrame) -> Self:
        """Returns the group with these roles and attributes, a row for each student. "" changes nothing."""
        attributes, personal = self.attributes.copy(), self.personal.reindex(self.students.index)
        for name, texts in about.set_axis(self.students.index).fillna("").items():
            frame = personal if name in ("name", "weight") and name not in attributes else attributes
            frame[name] = texts.where(texts != "", frame.get(name, ""))
        return replace(self, attributes=attributes, personal=personal)

    @property
    def roles(self) -> dict[str, str]:
        return {entry.item_id: entry.role for entry in self.entries}

    @property
    def stated_models(self) -> set[str]:
        """The items whose model the item table states."""
        return {entry.item_id for entry in self.entries if entry.model}

    @cached_property
    def counted(self) -> np.ndarray:
        """bool[item]: whether it counts in the score."""
        return np.array([entry.role != "field-test" for entry in self.entries], bool)

    @cached_property
    def calibration(self) -> Responses:
        """The students who are `calibrated`, on every item."""
        outcomes = self.outcomes[rows_where(self.students["calibrated"].to_numpy())]
        return Responses(self.items, _categories(outcomes, not_reached=MISSING))

    @cached_property
    def scoring(self) -> Responses:
        """Every student, on the items that count."""
        everything = self.counted.all() and self.students["calibrated"].all()
        if everything and not (self.not_reached_is_wrong and (self.outcomes == NOT_REACHED).any()):
            return self.calibration
        categories = _categories(
            self.outcomes[:, rows_where(self.counted)], 0 if self.not_reached_is_wrong else MISSING
        )
        categories[(self.students["status"] != SCORED).to_numpy()] = MISSING
        return Responses(tuple(self.items[item] for item in np.flatnonzero(self.counted)), categories)

    @cached_property
    def booklets(self) -> dict[str, list[str]]:
        """The items that count in each form."""
        presented, item_ids = self.scoring.categories != MISSING, np.array(self.scoring.item_ids, object)
        forms = self.students.groupby("form").indices
        booklets = {form: item_ids[presented[rows].any(axis=0)].tolist() for form, rows in forms.items()}
        return {form: items for form, items in booklets.items() if items}

    def raw(self, student: int) -> dict[str, str]:
        """What the student in this row of `students` wrote for each item presented to them."""
        presented = np.flatnonzero(self.outcomes[student] != NOT_PRESENTED)
        return {self.items[item].item_id: self.vocabulary[self.given[student, item]] for item in presented}

    def digest(self) -> str:
        """The hash changes exactly when an answer, a key or a rule changes the marks."""
        items = [(item.item_id, item.model, item.scores) for item in self.items]
        digest = hashlib.sha256(json.dumps([items, self.students["student_id"].tolist()]).encode())
        calibrated = self.students["calibrated"]
        for array in (self.counted, calibrated, self.calibration.categories, self.scoring.categories):
            digest.update(np.asarray(array).tobytes())
        return digest.hexdigest()


def _categories(outcomes: np.ndarray, not_reached: int) -> np.ndarray:
    categories = np.array(outcomes, order="C")
    if categories.min(initial=0) < MISSING:
        missing = categories == NOT_PRESENTED
        if not_reached == MISSING:
            missing |= categories == NOT_REACHED
        categories = np.where(missing, np.int8(MISSING), np.maximum(categories, 0))
    return categories
