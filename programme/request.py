"""What a run is asked to do, and what that means for each subject."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from irt.errors import InputError
from irt.files.text import label, listing
from irt.labels import natural_sorted
from programme.store.deliveries import Receipt


class Order(NamedTuple):
    subject: str
    recalibrate: str | None
    resume: bool
    """Whether to go on after a rollback."""
    refusal: str = ""
    """Why the subject is held up, if a file that may belong to it was refused."""


class Request(NamedTuple):
    files: tuple[str, ...] = ()
    wave: str | None = None
    correction: bool = False
    recalibrate: str | None = None
    subject: str | None = None
    scheduled: bool = False
    encoding: str | None = None
    grade: str | None = None

    def orders(self, receipts: Sequence[Receipt], read: Collection[int]) -> list[Order]:
        """`read` are the deliveries whose files this run has read."""
        keys = {key for receipt in receipts for key in receipt.rows}
        subjects = natural_sorted({subject for subject, _ in keys})
        if self.subject is not None:
            subjects = [one_subject(subjects, self.subject)]
        if self.recalibrate is not None:
            # Never a guess: a recalibration moves published scores.
            holders = [subject for subject in subjects if (subject, self.recalibrate) in keys]
            if not holders:
                waves = listing(natural_sorted({wave for subject, wave in keys if subject in subjects}), 20)
                raise InputError(
                    f"There is no wave {self.recalibrate} to recalibrate. Waves: {waves or 'none'}."
                )
            return [Order(one_subject(holders, None), self.recalibrate, True)]
        # Files for one subject are no reason to undo the rollback of another.
        meant = {subject for receipt in receipts if receipt.id in read for subject, _ in receipt.rows}
        return [Order(own, None, not self.scheduled and (own in meant or not self.files)) for own in subjects]


def one_subject(subjects: Sequence[str], name: str | None) -> str:
    if not subjects:
        raise InputError("The programme holds no answers yet. Give it some with `vertiscale run`.")
    if name is None and len(subjects) == 1:
        return subjects[0]
    if name is None or label(name) not in subjects:
        problem = "There are several subjects" if name is None else f"There is no subject {name}"
        raise InputError(f"{problem}. Choose one with --subject: {', '.join(subjects)}.")
    return label(name)
