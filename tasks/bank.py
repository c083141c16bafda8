"""Checks how well a link fits the answers, and makes of it an addition to the bank."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from irt.gates import of_stage
from irt.inference.result import Fit
from irt.linking import LinkedWave, LinkJob
from irt.linking.job import by_name
from irt.report import convergence_tables
from irt.results.edition import Calibration, Edition, FitRecord, Pin, Version
from irt.results.of_fit import Fitted
from irt.results.tables import TABLES
from irt.tables import intervals_table
from programme.bank import numbered
from programme.hashing import digest
from programme.provenance import software
from programme.waves import MarkedWave
from tasks.stage import stage

log = logging.getLogger("vertiscale")


@stage("check fit {marked.subject} {marked.wave}")
def check_link(
    marked: MarkedWave,
    job: LinkJob,
    separate: dict[str, Fit],
    linked: LinkedWave,
    edition: Edition,
    ever_live: Sequence[Version],
) -> Calibration:
    """`ever_live` are the item versions of all releases so far, whose numbers are taken."""
    log.info("%s %s: checking the model's fit", marked.subject, job.wave)
    fits, fitted = by_name([*separate.values(), *linked.fits]), _fitted(marked, job, linked)
    versions = numbered(((new.item, new.field_test) for new in linked.new_versions), edition, ever_live)
    diagnostics, attempts = convergence_tables(fits)
    of_fits = [gate for fit in separate.values() for gate in fit.gates]
    calibration = Calibration(
        kind="late items",
        wave=job.wave,
        grades=tuple(job.tests),
        delivery_ids=_fitted_deliveries(marked, job),
        versions=tuple(versions),
        tests=_tests(linked, versions, edition, job.wave),
        fits=tuple(FitRecord(name, fit.method, str(fit.seed), fit.fingerprint) for name, fit in fits.items()),
        gates=(*job.gates, *of_fits, *linked.anchors.gates, *linked.gates, *of_stage("fit", fitted.gates)),
        tables={"diagnostics": diagnostics, "attempts": attempts, "intervals": _intervals(linked, versions)},
        provenance={},
    )
    # Late students add items alone, so the group's own figures stay those of its first calibration.
    if not job.late:
        stored = {
            t.name: t.shaped(t.of_fit(fitted), fill=False) for t in TABLES.values() if t.stored and t.of_fit
        }
        calibration = replace(
            calibration,
            kind="groups",
            populations=linked.fit.groups,
            link_record=linked.record.model_dump_json(),
            fit_checks=fitted.checks.to_json(),
            tables={**calibration.tables, **stored, "anchors": linked.anchors.table},
        )
    provenance = {"rules": marked.rules.on_results(), "software": software()}
    return replace(calibration, id=digest(marked.subject, calibration), provenance=provenance)


def with_calibration(edition: Edition, calibration: Calibration, marked: MarkedWave, job: LinkJob) -> Edition:
    """The calibration that builds the bank also pins the scale. A later one keeps the reference group."""
    edition = edition.with_calibration(calibration)
    if (grade := job.reference_grade) is None:
        return edition
    scale, unit = marked.rules.scale, calibration.populations[grade].sd / job.origin.stretch
    pin = edition.pin or Pin(scale.mean, scale.sd, unit, job.wave, grade)
    return replace(edition, pin=pin._replace(unit=unit))


def _fitted(marked: MarkedWave, job: LinkJob, linked: LinkedWave) -> Fitted:
    rules, groups = marked.rules, {} if job.late else {grade: marked.groups[grade] for grade in job.tests}
    rows = {grade: group.students["calibrated"].to_numpy() for grade, group in groups.items()}
    return Fitted(
        fit=linked.fit,
        responses=linked.groups,
        answers={grade: group.calibration for grade, group in groups.items()},
        ids={grade: group.students["student_id"][rows[grade]] for grade, group in groups.items()},
        attributes={grade: group.attributes[rows[grade]] for grade, group in groups.items()},
        true_ids=linked.anchors.true_ids,
        field_test_fit=linked.field_test_fit,
        limits=rules.gates,
        fewest_for_dif=rules.gates.min_students,
        predictive_draws=rules.predictive_draws,
    )


def _fitted_deliveries(marked: MarkedWave, job: LinkJob) -> tuple[int, ...]:
    numbers: set[int] = set()
    for grade in job.tests:
        students = marked.groups[grade].students
        numbers.update(
            students["delivery"][students["calibrated"] & (marked.late(grade) == job.late)].unique()
        )
    return tuple(sorted(map(int, numbers)))


def _tests(
    linked: LinkedWave, versions: list[Version], edition: Edition, wave: str
) -> dict[str, dict[str, int]]:
    """For each grade, the version of each item that scores it. Those it already has stay as they are."""
    banked, tests = {item_id: version.number for item_id, version in edition.newest.items()}, {}
    for grade, items in linked.items.items():
        fresh = dict(
            v.key for new, v in zip(linked.new_versions, versions, strict=True) if grade in new.grades
        )
        numbers = banked | fresh | edition.test(wave, grade)
        tests[grade] = {item_id: numbers[item_id] for item_id in items}
    return tests


def _intervals(linked: LinkedWave, versions: list[Version]) -> pd.DataFrame:
    """Labels the fits' intervals with the ids and version numbers that are published."""
    rows = [
        (linked.anchors.aliases[new.grades[0]].get(new.item.item_id, new.item.item_id), *version.key)
        for new, version in zip(linked.new_versions, versions, strict=True)
    ]
    table = pd.concat(map(intervals_table, linked.fits)).rename(columns={"item_id": "key"})
    return pd.DataFrame(rows, columns=["key", "item_id", "version"]).merge(table).drop(columns="key")
