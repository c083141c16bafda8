"""From files to stored deliveries. Their waves are marked first, so bad input never enters the store."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from irt.errors import InputError, all_of, noting
from irt.files.answers import Answers
from irt.files.layout import codec_name
from irt.files.text import fold, label
from programme.bank import with_starting_bank
from programme.hashing import file_hash
from programme.inbox import Incoming, inbox_files, refusal_remembered, stamp
from programme.intake import Delivery, read_delivery
from programme.programme import Programme
from programme.request import Order, Request
from programme.store.deliveries import Arrivals, Receipt, Sighting
from programme.waves import MarkedWave, mark_wave

log = logging.getLogger("vertiscale")


def ingest(programme: Programme, request: Request) -> list[Order]:
    """Stores the request's files, or without any what is new in the inbox. Returns each subject's work."""
    with refusal_remembered(programme) if request.scheduled and not request.files else nullcontext():
        return _ingest(programme, request)


def _ingest(programme: Programme, request: Request) -> list[Order]:
    arrivals = read_files(programme, request)
    for _ in trial_waves(programme, arrivals):
        pass
    receipts = [*programme.store.deliveries.receipts(), *(receipt for receipt, _ in arrivals.deliveries)]
    orders = request.orders(receipts, {sighting.delivery_id for sighting in arrivals.sightings})
    if arrivals.sightings:
        programme.store.deliveries.add(arrivals)
    return orders


def read_files(programme: Programme, request: Request) -> Arrivals:
    """Reads what the store does not hold yet, and writes nothing. One error lists every file's problems."""
    if request.encoding:
        programme.rules = programme.rules.model_copy(update={"encoding": codec_name(request.encoding)})
    reader = _Reader(programme, request)
    files, wave = dict.fromkeys(map(Path, request.files)), request.wave
    names = Counter(path.name for path in files)
    given = [Incoming(p, p.name if names[p.name] == 1 else p.as_posix(), wave and label(wave)) for p in files]
    if wave and not given:
        raise InputError("--wave names the wave of the files that you give. In the inbox, the folder does.")
    if request.grade and not given:
        raise InputError("--grade names the grade of the files that you give. For the inbox, use `sources:`.")
    problems: list[InputError] = []
    for incoming in given or inbox_files(programme):
        with noting(problems):
            reader.read(incoming) if given else reader.read_from_inbox(incoming)
    if problems:
        raise all_of(problems)
    _check_labels(programme, reader.active)
    return reader.arrivals


class _Reader:
    def __init__(self, programme: Programme, request: Request) -> None:
        self.programme, self.correction, self.recalibrate = programme, request.correction, request.recalibrate
        self.grade, self.subject = request.grade, request.subject if request.files else None
        self.receipts = {receipt.id: receipt for receipt in programme.store.deliveries.receipts()}
        self.seen = programme.store.deliveries.sightings()
        self.arrival = max((receipt.arrival for receipt in self.receipts.values()), default=0) + 1
        self.arrivals = Arrivals([], [], [])

    @property
    def active(self) -> list[Receipt]:
        return [r for r in self.receipts.values() if not r.withdrawn and r.id not in self.arrivals.replaced]

    def read_from_inbox(self, incoming: Incoming) -> None:
        seen, now = self.seen.get(incoming.name), stamp(incoming.path)
        if seen and seen.sha256 == file_hash(incoming.path):
            self.arrivals.sightings.append(seen._replace(stamp=now))
            return
        earlier = self.receipts[seen.delivery_id] if seen else None
        overwritten = earlier in self.active and earlier is not None and earlier.file == incoming.name
        self.read(incoming, earlier if overwritten else None)

    def read(self, incoming: Incoming, overwritten: Receipt | None = None) -> None:
        log.info("Reading %s", incoming.name)
        before = stamp(incoming.path)
        answers = read_delivery(
            incoming.path,
            self.programme.rules,
            self.programme.catalogue,
            incoming.wave,
            grade=self.grade,
            subject=self.subject,
        )
        answers = replace(answers, source=incoming.name)
        sha256, digest = file_hash(incoming.path), answers.digest()
        if stamp(incoming.path) != before:
            raise InputError(f"{incoming.name} changed while it was read. Run again once it is complete.")
        if receipt := self._twin(digest):
            log.info("%s holds the same answers as %s, which is taken already", incoming.name, receipt.file)
        else:
            number = max(self.receipts, default=0) + 1
            facts = (
                incoming.name,
                sha256,
                digest,
                self.correction,
                list(answers.columns),
                answers.rows_by_wave,
            )
            receipt = self.receipts[number] = Receipt(number, self.arrival, *facts)
            self.arrivals.deliveries.append((receipt, answers))
        if overwritten and overwritten != receipt:
            self._overwrite(overwritten, answers, incoming)
        self.arrivals.sightings.append(Sighting(incoming.name, sha256, before, receipt.id))

    def _twin(self, digest: str) -> Receipt | None:
        """A delivery of the same answers. A correction may repeat an old file to undo a later one."""
        active = self.active
        for twin in [receipt for receipt in reversed(active) if receipt.digest == digest]:
            later = (r.arrival > twin.arrival and r.rows.keys() & twin.rows.keys() for r in active)
            if not (self.correction and any(later)):
                return twin
        return None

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


def trial_waves(programme: Programme, arrivals: Arrivals, also_stored: bool = False) -> Iterator[MarkedWave]:
    """Each wave that the arrivals touch, marked together with what the store holds of it.

    `also_stored` includes the waves of files that were read again and found to be stored already.
    """
    receipts = [receipt for receipt, _ in arrivals.deliveries]
    if also_stored:
        read = {sighting.delivery_id for sighting in arrivals.sightings}
        receipts += [receipt for receipt in programme.store.deliveries.receipts() if receipt.id in read]
    touched = {key for receipt in receipts for key in receipt.rows}
    problems: list[InputError] = []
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
            with noting(problems):
                tried.append(mark_wave(wave, deliveries, programme.rules, programme.catalogue, live, tried))
        yield from tried
    if problems:
        raise all_of(problems)
