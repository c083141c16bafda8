"""From files to stored deliveries. Their waves are marked first, so bad input never enters the store."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from irt.errors import InputError
from irt.files.answers import Answers
from irt.files.layout import codec_name
from irt.files.text import fold, label
from irt.threads import side_by_side
from programme.bank import with_starting_bank
from programme.inbox import Incoming, inbox_files, ready_waves, refusal_remembered, unread
from programme.intake import Delivery, read_delivery
from programme.programme import Programme
from programme.queries import queried
from programme.refusals import Refusal, as_one, held_subjects, possible_subjects, without
from programme.request import Order, Request
from programme.store.deliveries import Arrivals, Receipt, Sighting
from programme.waves import WORTH_TELLING, MarkedWave, mark_wave

_WORTH_THREADS = 1_000_000
"""Bytes a file."""

log = logging.getLogger("vertiscale")


def ingest(programme: Programme, request: Request) -> list[Order]:
    """Stores the request's files, or without any what is new in the inbox. Returns each subject's work."""
    with refusal_remembered(programme) if request.scheduled and not request.files else nullcontext():
        return _ingest(programme, request)


def _ingest(programme: Programme, request: Request) -> list[Order]:
    arrivals, refusals = read_files(programme, request)
    if all(refusal.subjects for refusal in refusals):
        for _ in trial_waves(programme, arrivals, refusals):
            pass
    stored, new = programme.store.deliveries.receipts(), [receipt for receipt, _ in arrivals.deliveries]
    held = held_subjects(refusals, new)
    free = {subject for receipt in (*stored, *new) for subject in receipt.subjects} - held
    if request.subject:
        free &= {label(request.subject)}
    if refusals and (request.recalibrate or not free or not all(own.subjects for own in refusals)):
        raise as_one(refusals)
    arrivals = without(arrivals, held, stored)
    receipts = [*stored, *(receipt for receipt, _ in arrivals.deliveries)]
    orders = request.orders(receipts, {sighting.delivery_id for sighting in arrivals.sightings})
    if arrivals.sightings:
        programme.store.deliveries.add(arrivals)
    causes = {subject: [own for own in refusals if subject in own.subjects] or refusals for subject in held}
    waiting = [Order(subject, None, False, str(as_one(causes[subject]))) for subject in sorted(held)]
    return [*(order for order in orders if order.subject not in held), *waiting]


def read_files(programme: Programme, request: Request) -> tuple[Arrivals, list[Refusal]]:
    """Reads what the store does not hold yet, and writes nothing. It goes on after a file that is refused."""
    if request.encoding:
        programme.rules = programme.rules.model_copy(update={"encoding": codec_name(request.encoding)})
    if request.wave and not request.files:
        raise InputError("--wave names the wave of the files that you give. In the inbox, the folder does.")
    if request.grade and not request.files:
        raise InputError("--grade names the grade of the files that you give. For the inbox, use `sources:`.")
    reader, rules, wave = _Reader(programme, request), programme.rules, request.wave and label(request.wave)
    if request.files:
        queries, ready = [name for name in rules.databases if name in request.files], None
        paths = dict.fromkeys(Path(file) for file in request.files if file not in queries)
        names = Counter(path.name for path in paths)
        incomings = [Incoming(p, p.name if names[p.name] == 1 else p.as_posix(), wave) for p in paths]
    else:
        incomings, ready = inbox_files(programme), ready_waves(programme)
        queries = rules.databases if ready else []
    for name in queries:
        with reader.refusing(Incoming(None, name, wave)):
            parts = queried(name, rules, wave, ready)
            incomings += parts if request.files else unread(programme, parts)
    # Reading a small file is mostly Python, which threads only slow down.
    each = side_by_side if sum(own.size for own in incomings) > _WORTH_THREADS * len(incomings) else map
    for incoming, found in zip(incomings, each(reader.read, incomings), strict=True):
        with reader.refusing(incoming):
            reader.take(incoming, found)
    _check_labels(programme, reader.active)
    return reader.arrivals, reader.refusals


class _Content(NamedTuple):
    answers: Answers
    sha256: str
    digest: str
    stamp: str


class _Reader:
    def __init__(self, programme: Programme, request: Request) -> None:
        self.programme, self.correction, self.recalibrate = programme, request.correction, request.recalibrate
        self.grade, self.subject = request.grade, request.subject if request.files else None
        self.receipts = {receipt.id: receipt for receipt in programme.store.deliveries.receipts()}
        # A file that is named in the request is read whatever was seen under its name.
        self.seen = {} if request.files else programme.store.deliveries.sightings()
        self.arrival = max((receipt.arrival for receipt in self.receipts.values()), default=0) + 1
        self.arrivals = Arrivals([], [], [])
        self.refusals: list[Refusal] = []

    @property
    def active(self) -> list[Receipt]:
        return [r for r in self.receipts.values() if not r.withdrawn and r.id not in self.arrivals.replaced]

    @contextmanager
    def refusing(self, incoming: Incoming) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.refusals.append(Refusal(error, possible_subjects(self.programme, incoming, self.subject)))

    def read(self, incoming: Incoming) -> _Content | Sighting | InputError:
        """Changes nothing, so that several files can be read at once."""
        try:
            seen, stamp, sha256 = self.seen.get(incoming.name), incoming.stamp(), None
            if seen and seen.sha256 == (sha256 := incoming.sha256()):
                return seen._replace(stamp=stamp)
            log.info("Reading %s", incoming.name)
            answers = read_delivery(
                incoming.source,
                self.programme.rules,
                self.programme.catalogue,
                incoming.wave,
                grade=self.grade,
                subject=self.subject,
                name=incoming.title,
            )
            answers = replace(answers, source=incoming.name)
            content = _Content(answers, sha256 or incoming.sha256(), answers.digest(), stamp)
            if incoming.stamp() != stamp:
                raise InputError(f"{incoming.name} changed while it was read. Run again once it is complete.")
        except InputError as error:
            return error
        return content

    def take(self, incoming: Incoming, found: _Content | Sighting | InputError) -> None:
        if isinstance(found, InputError):
            raise found
        if isinstance(found, Sighting):
            self.arrivals.sightings.append(found)
            return
        answers, sha256, digest, stamp = found
        earlier = self.receipts[seen.delivery_id] if (seen := self.seen.get(incoming.name)) else None
        overwritten = (
            earlier if earlier and earlier in self.active and earlier.file == incoming.name else None
        )
        receipt = self._twin(digest)
        redescribed = receipt is not None and not self._describes_alike(receipt, answers)
        if receipt and not (redescribed and self.correction):
            advice = (
                " To take its other schools, classes or attributes, give it with --correction." * redescribed
            )
            twin = f"holds the same answers as {receipt.file}, which " * (receipt.file != incoming.name)
            log.info("%s %sis taken already.%s", incoming.name, twin, advice)
        else:
            number = max(self.receipts, default=0) + 1
            facts = (incoming.name, sha256, digest, self.correction, list(answers.columns))
            receipt = self.receipts[number] = Receipt(number, self.arrival, *facts, answers.rows_by_wave)
            self.arrivals.deliveries.append((receipt, answers))
        if overwritten and overwritten != receipt:
            self._overwrite(overwritten, answers, incoming)
        self.arrivals.sightings.append(Sighting(incoming.name, sha256, stamp, receipt.id))

    def _twin(self, digest: str) -> Receipt | None:
        """A delivery of the same answers. A correction may repeat an old file to undo a later one."""
        active = self.active
        for twin in [receipt for receipt in reversed(active) if receipt.digest == digest]:
            later = (r.arrival > twin.arrival and r.rows.keys() & twin.rows.keys() for r in active)
            if not (self.correction and any(later)):
                return twin
        return None

    def _describes_alike(self, twin: Receipt, answers: Answers) -> bool:
        """A digest covers the answers alone, and not the students' names, schools and attributes."""
        if twin.arrival == self.arrival:
            return True
        stored = [
            own.answers for key in twin.rows for own in self.programme.store.deliveries.load([twin], *key)
        ]
        old, new = (
            pd.concat(own.attributes.assign(student_id=own.sittings["student_id"]) for own in side)
            for side in (stored, [answers])
        )
        return set(new) <= set(old) and len(new.merge(old[list(new)].drop_duplicates())) == len(new)

    def _overwrite(self, old: Receipt, new: Answers, incoming: Incoming) -> None:
        """A new file takes the place of one that is unpublished. It can only add to a published one."""
        editions = {subject: self.programme.store.releases.live_edition(subject) for subject, _ in old.rows}
        published = [
            (subject, wave)
            for subject, wave in old.rows
            if wave in editions[subject].waves and old.id in editions[subject].waves[wave].delivery_ids
        ]
        if not published or incoming.wave == self.recalibrate:
            log.info("%s replaces the file that was there before", incoming.name)
            self.arrivals.replaced.append(old.id)
            return
        for subject, wave in published:
            (delivery,) = self.programme.store.deliveries.load([old], subject, wave)
            if gone := int((~delivery.answers.sittings["student_id"].isin(new.sittings["student_id"])).sum()):
                raise InputError(
                    f"{incoming.name} changed after it was published, and lacks {gone} of its students. "
                    "If it adds to the earlier file, give it another name. If it replaces it, run "
                    f"{self.programme.command('run', '--recalibrate', wave, subject=subject)}."
                )


def _check_labels(programme: Programme, receipts: Iterable[Receipt]) -> None:
    keys = {key for receipt in receipts for key in receipt.rows}
    programme.rules.wave_order(wave for _, wave in keys)
    for kind, labels in (("subjects", {key[0] for key in keys}), ("waves", {key[1] for key in keys})):
        spellings: dict[str, str] = {}
        for text in sorted(labels):
            if (other := spellings.setdefault(fold(text), text)) != text:
                raise InputError(f"The {kind} {other} and {text} differ only in case. Spell them alike.")


def trial_waves(
    programme: Programme, arrivals: Arrivals, refusals: list[Refusal], also_stored: bool = False
) -> Iterator[MarkedWave]:
    """Yields each wave that the arrivals touch, marked together with what the store holds of it.

    A wave that cannot be marked is added to `refusals`.
    `also_stored` includes the waves of files that were read again and found to be stored already.
    """
    receipts = [receipt for receipt, _ in arrivals.deliveries]
    if also_stored:
        read = {sighting.delivery_id for sighting in arrivals.sightings}
        receipts += [receipt for receipt in programme.store.deliveries.receipts() if receipt.id in read]
    touched = {key for receipt in receipts for key in receipt.rows}
    for subject in sorted({subject for subject, _ in touched}):
        live = with_starting_bank(programme, programme.store.releases.live_edition(subject))
        stored = programme.receipts(subject)
        tried: list[MarkedWave] = []
        for wave in programme.rules.wave_order(wave for own, wave in touched if own == subject):
            kept = [receipt for receipt in stored.get(wave, []) if receipt.id not in arrivals.replaced]
            deliveries = programme.store.deliveries.load(kept, subject, wave) + [
                Delivery(answers, receipt.arrival, receipt.correction, receipt.id)
                for receipt, answers in arrivals.deliveries
                if (subject, wave) in receipt.rows
            ]
            if (count := sum(len(delivery.answers) for delivery in deliveries)) >= WORTH_TELLING:
                log.info("%s %s: marking %s rows of answers", subject, wave, f"{count:,}")
            try:
                tried.append(mark_wave(wave, deliveries, programme.rules, programme.catalogue, live, tried))
            except InputError as error:
                refusals.append(Refusal(error, frozenset([subject])))
        yield from tried
