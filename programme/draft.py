"""A wave on its way to a release: what is still to be fitted, and the gates it has met so far."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd

from irt.checking import FitChecks
from irt.errors import Blocked, InputError
from irt.files.text import listing
from irt.gates import Gate, at_least
from irt.inference.options import Options
from irt.inference.result import Fit
from irt.linking.screening import Anchors, operational_test
from irt.linking.wave import LinkedWave
from irt.models.item import Item
from irt.report import convergence_tables
from irt.responses import Responses
from irt.side_tables import dif_gates
from programme.analyses import dif_of, intervals_of, student_tables
from programme.bank import numbered, versions_digest
from programme.edition import Calibration, Edition, FitRecord, Pin
from programme.findings import Finding, found, with_waivers
from programme.hashing import digest
from programme.programme import Programme
from programme.provenance import software
from programme.rules import Limits
from programme.waves import MarkedWave, mark_wave


@dataclass(frozen=True, eq=False, kw_only=True)
class LinkJob:
    """Tests to put on the scale. It names no student, so it can go to any worker."""

    subject: str
    wave: str
    tests: dict[str, Responses]
    bank: dict[str, Item]
    barred: frozenset[str]
    field_test: frozenset[str]
    reference: str | None
    screening: bool
    late: bool
    """Its students joined a published group, and answered items that the bank lacks."""
    options: Options
    limits: Limits

    def operational(self, grade: str) -> Responses:
        return operational_test(self.tests[grade], self.bank, self.field_test)


class WaveDraft:
    """Gathers the work on one wave. Nothing of it is stored until the whole step has passed."""

    def __init__(self, programme: Programme, edition: Edition, wave: str) -> None:
        self.programme, self.edition, self.subject, self.wave = programme, edition, edition.subject, wave
        self.receipts = programme.receipts(self.subject)[wave]
        deliveries = programme.store.deliveries.load(self.receipts, self.subject, wave)
        self.marked: MarkedWave = mark_wave(programme, edition, wave, deliveries)
        self.waivers = programme.store.blocks.waivers(self.subject, wave)
        published = self.marked.published
        self.versions = (
            {grade: dict(group.versions) for grade, group in published.groups.items()} if published else {}
        )
        self.findings: list[Finding] = []
        self.fits: dict[str, Fit] = {}
        """With `anchors` and `_link_findings`, of the job under way."""
        self.anchors = pd.DataFrame()
        self._link_findings: list[Finding] = []
        self._unlinked = self.marked.tests

    @property
    def findings_so_far(self) -> list[Finding]:
        return self.findings + self._link_findings

    def require(self, findings: Iterable[Finding], of_link: bool = False) -> None:
        """Notes the findings, and raises if one of them blocks."""
        findings = with_waivers(findings, self.waivers)
        (self._link_findings if of_link else self.findings).extend(findings)
        if blocks := [finding.shown for finding in findings if finding.blocks]:
            raise Blocked(" ".join(gate.detail for gate in blocks), blocks)

    def note(self, error: Blocked) -> None:
        """A block that a fit raised by itself, and that nobody may waive."""
        if not any(finding.blocks for finding in self.findings_so_far):
            gates = error.gates or [Gate("fit", float("nan"), float("nan"), "block", str(error))]
            self._link_findings += found("convergence", gates)

    def next_job(self) -> LinkJob | None:
        """New groups first, then items that only late students answered."""
        if self._unlinked:
            return self._job(self._unlinked, self.edition.bank, late=False)
        if not self.edition.calibrations:
            detail = (
                "No student has enough answers to be calibrated, so there is nothing to build a scale on."
            )
            self.require(found("data", [at_least("connected", 0, 1, detail)]))
        for grade in filter(self.marked.is_published, self.marked.groups):
            lacking = [item_id for item_id in self.late_items(grade) if item_id not in self.edition.newest]
            if lacking and (job := self._late_job(grade, lacking)):
                return job
        return None

    def late_items(self, grade: str) -> list[str]:
        """What late students were asked and the published ones were not."""
        scoring, late = self.marked.groups[grade].scoring, self.marked.late(grade)
        before, since = scoring.of_students(~late).answered, scoring.of_students(late).answered
        return [
            key
            for key in scoring.item_ids
            if since[key] and not before[key] and key not in self.versions[grade]
        ]

    def _late_job(self, grade: str, lacking: list[str]) -> LinkJob | None:
        group = self.marked.groups[grade]
        late = self.marked.late(grade)[group.students["calibrated"].to_numpy()]
        test = group.calibration.of_students(late).of_items({*self.versions[grade], *self.late_items(grade)})
        if not (responses := [test.answered[item_id] for item_id in lacking if test.answered.get(item_id)]):
            return None
        detail = (
            f"grade {grade}, late items: the bank lacks {listing(lacking, 8)}, and one of them has only "
            f"{min(responses)} responses. Wait for more, or mark them field-test or excluded in items.csv."
        )
        self.require(
            found(
                "data",
                [at_least("late_items", min(responses), self.programme.rules.gates.min_students, detail)],
            )
        )
        return self._job(
            {grade: test}, self.edition.bank | self.edition.items(self.versions[grade]), late=True
        )

    def _job(self, tests: dict[str, Responses], bank: dict[str, Item], late: bool) -> LinkJob:
        rules = self.programme.rules
        listed = {entry.item_id for entry in self.programme.catalogue.items.entries}
        if unknown := sorted(rules.priors.difficulties.keys() - listed):
            raise InputError(f"`priors.difficulties` names {listing(unknown)}, which items.csv does not.")
        roles = {key: role for grade in tests for key, role in self.marked.groups[grade].roles.items()}
        return LinkJob(
            subject=self.subject,
            wave=self.wave,
            tests=tests,
            bank=bank,
            # A published group's versions are settled, so none is set free for its late students.
            barred=frozenset(key for key in roles if roles[key] == "no-anchor" and not late),
            field_test=frozenset(key for key in roles if roles[key] == "field-test"),
            reference=None if bank else self._reference(tests),
            screening=rules.screening and not late,
            late=late,
            options=rules.options,
            limits=rules.gates,
        )

    def _reference(self, tests: dict[str, Responses]) -> str:
        pin = self.edition.pin
        if pin and pin.reference_grade in tests:
            return pin.reference_grade
        reference = self.programme.rules.reference_grade or next(iter(tests))
        if reference not in tests:
            raise InputError(
                f"`reference_grade` is {reference}, but wave {self.wave}, which builds the scale of "
                f"{self.subject}, has the grades {', '.join(tests)}."
            )
        return reference

    def _label(self, job: LinkJob, part: str) -> str:
        return f"{self.wave} {'late ' * job.late}{part}"

    def _require_converged(self, fits: dict[str, Fit]) -> None:
        self.fits |= fits
        self.require((f for name, fit in fits.items() for f in found("convergence", fit.gates, name)), True)

    def add_separate(self, job: LinkJob, separate: dict[str, Fit]) -> None:
        self._require_converged({self._label(job, f"grade {grade}"): fit for grade, fit in separate.items()})

    def add_anchors(self, anchors: Anchors) -> None:
        self.anchors = anchors.table
        self.require(found("anchors", anchors.gates), True)

    def add_link(self, job: LinkJob, linked: LinkedWave) -> None:
        fits = {self._label(job, "linked"): linked.fit}
        if linked.field_test_fit:
            fits[self._label(job, "field test")] = linked.field_test_fit
        self._require_converged(fits)
        of_fits = {gate.name for fit in fits.values() for gate in fit.gates}
        self.require(found("anchors", (gate for gate in linked.gates if gate.name not in of_fits)), True)

    def bank(self, job: LinkJob, linked: LinkedWave, checks: FitChecks) -> None:
        """Ends the job: its items and groups join the edition."""
        self.require(found("fit", checks.gates), True)
        groups = {} if job.late else {grade: self.marked.groups[grade] for grade in job.tests}
        dif, rules = dif_of(groups, job.limits.min_students), self.programme.rules
        self.require(found("fit", dif_gates(dif)), True)
        calibration = self._calibration(job, linked)
        if not job.late:
            calibration = replace(
                calibration,
                id=digest(calibration.id, rules.plausible_values, rules.predictive_draws),
                kind="groups",
                populations=linked.fit.groups,
                link_record=linked.record.model_dump_json(),
                fit_checks=checks.to_json(),
                anchors=self.anchors,
                dif=dif,
                of_students=student_tables(groups, linked, rules),
            )
        self._bank(job, linked, calibration)
        self._unlinked, self.fits, self.anchors, self._link_findings = {}, {}, pd.DataFrame(), []

    def _calibration(self, job: LinkJob, linked: LinkedWave) -> Calibration:
        versions = numbered(
            self.programme, self.edition, ((new.item, new.field_test) for new in linked.new_versions)
        )
        fits = tuple(
            FitRecord(name, fit.method, str(fit.seed), fit.fingerprint) for name, fit in self.fits.items()
        )
        delivery_ids: set[int] = set()
        for grade in job.tests:
            students = self.marked.groups[grade].students
            fitted = students["calibrated"] & (self.marked.late(grade) == job.late)
            delivery_ids |= {int(delivery_id) for delivery_id in students["delivery"][fitted].unique()}
        diagnostics, attempts = convergence_tables(self.fits)
        identity = (self.subject, fits, versions_digest(versions), sorted(delivery_ids), self._link_findings)
        return Calibration(
            id=digest(identity),
            kind="late items",
            wave=self.wave,
            grades=tuple(job.tests),
            delivery_ids=tuple(sorted(delivery_ids)),
            versions=versions,
            intervals=intervals_of(linked, versions),
            fits=fits,
            findings=tuple(self._link_findings),
            diagnostics=diagnostics,
            attempts=attempts,
            provenance={"rules": self.programme.rules.on_results(), "software": software()},
        )

    def _bank(self, job: LinkJob, linked: LinkedWave, calibration: Calibration) -> None:
        banked = {item_id: version.number for item_id, version in self.edition.newest.items()}
        for grade in job.tests:
            fresh = {
                version.item.item_id: version.number
                for new, version in zip(linked.new_versions, calibration.versions, strict=True)
                if grade in new.grades
            }
            numbers = banked | fresh | self.versions.get(grade, {})
            self.versions[grade] = self.versions.get(grade, {}) | {
                key: numbers[key] for key in linked.items[grade]
            }
        self.edition = self.edition.with_calibration(calibration)
        if job.reference is not None:
            scale, unit = self.programme.rules.scale, linked.fit.groups[job.reference].sd
            self.edition = replace(
                self.edition, pin=Pin(scale.mean, scale.sd, unit, self.wave, job.reference)
            )
