"""The stages that put a wave on the scale: calibrate each test, screen the anchors, and link the groups."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from irt.connectivity import unscreened_gate
from irt.errors import Blocked
from irt.gatekeeper import Gatekeeper
from irt.gates import Gate, blocking, of_stage
from irt.inference.calibration import calibrate
from irt.inference.result import Fit
from irt.linking.error import LinkRecord
from irt.linking.gates import agreement_gate, position_gates
from irt.linking.jackknife import jackknife
from irt.linking.job import LinkJob
from irt.linking.screening import Anchors, operational_test, own_errors, screen_anchors
from irt.models.item import Item
from irt.responses import Responses


class NewVersion(NamedTuple):
    item: Item
    grades: tuple[str, ...]
    """Whose answers it was calibrated on. They are scored with it, unless it is a field-test item."""
    field_test: bool


@dataclass(frozen=True, eq=False)
class LinkedWave:
    fit: Fit
    """Dropped and barred items appear in it under their aliases; see `anchors.true_ids`."""
    groups: dict[str, Responses]
    """What `fit` was fitted to, under the same aliases."""
    field_test_fit: Fit | None
    anchors: Anchors
    new_versions: tuple[NewVersion, ...]
    """Oldest first: the last of an id anchors later waves."""
    items: dict[str, dict[str, Item]]
    """By grade, the versions that score it."""
    record: LinkRecord
    gates: tuple[Gate, ...]
    """Of the fits and their agreement with the chain. The anchors carry their own."""

    @property
    def fits(self) -> list[Fit]:
        return [fit for fit in (self.fit, self.field_test_fit) if fit]

    @property
    def newest(self) -> dict[str, Item]:
        """`bank | newest` is the next wave's bank."""
        return {version.item.item_id: version.item for version in self.new_versions}


def _grades_by_item(tests: Mapping[str, Responses]) -> dict[str, tuple[str, ...]]:
    grades: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for grade, test in tests.items():
        for item_id, responses in test.answered.items():
            if responses:
                grades[item_id] += (grade,)
    return dict(grades)


def _new_versions(tied: Mapping[str, Responses], anchors: Anchors, fit: Fit) -> list[NewVersion]:
    true_ids = anchors.true_ids
    grades = _grades_by_item(tied)
    # A stable sort: items set free come after those that are not, and then in grade order.
    keys = sorted((key for key in grades if key not in fit.fixed), key=true_ids.__contains__)
    return [
        NewVersion(replace(fit.items[key], item_id=true_ids.get(key, key)), grades[key], False)
        for key in keys
    ]


def _shares(version: NewVersion, tests: Mapping[str, Responses]) -> dict[str, float]:
    responses = {grade: tests[grade].answered[version.item.item_id] for grade in version.grades}
    return {grade: count / sum(responses.values()) for grade, count in responses.items()}


def _newest_errors(versions: Iterable[NewVersion], anchors: Anchors, *fits: Fit | None) -> dict[str, list]:
    errors = {key: error.tolist() for fit in filter(None, fits) for key, error in own_errors(fit).items()}
    return {
        item.item_id: errors[anchors.aliases[grades[0]].get(item.item_id, item.item_id)]
        for item, grades, _ in versions
    }


def calibrate_test(job: LinkJob, grade: str) -> Fit:
    """Fits one grade's test by itself."""
    fit = calibrate({grade: job.operational(grade)}, options=job.options)
    return job.named(f"grade {grade}", job.at_origin(fit))


def screen(job: LinkJob, separate: Mapping[str, Fit]) -> Anchors:
    """Finds the anchors that have drifted, from each grade's `calibrate_test`."""
    tests = {grade: job.operational(grade) for grade in job.tests}
    anchors = screen_anchors(
        tests,
        separate,
        job.bank,
        records=job.records,
        barred=job.barred,
        passages=job.passages,
        screening=job.screening,
        reference=job.reference,
        common_slope=job.common_slope,
        limits=job.limits,
    )
    gates, bank = list(anchors.gates), anchors.bank
    for grade, test in job.tests.items():
        if apart := sorted(set(test.item_ids) - {*tests[grade].item_ids, *job.field_test}):
            gates.append(unscreened_gate(grade, apart))
            bank = bank | {item_id: job.bank[item_id] for item_id in apart}
    return replace(anchors, bank=bank, gates=of_stage("anchors", gates))


def link_groups(job: LinkJob, anchors: Anchors) -> LinkedWave:
    """Makes one multi-group fit with the bank's surviving anchors fixed, and one for any field-test items."""
    # Other anchor gates may have been waived. Without this one, the fit would start a scale of its own.
    if apart := blocking(gate for gate in anchors.gates if gate.name == "connected"):
        raise Blocked(apart[0].detail, apart)
    wave, tests, options = job.wave, job.tests, job.options
    trial_ids = set(job.field_test)
    bank = {item_id: item for item_id, item in anchors.bank.items() if item_id not in trial_ids}
    whole = {
        grade: operational_test(test, bank).renamed(anchors.aliases[grade]) for grade, test in tests.items()
    }
    tied = {grade: test.of_items(set(test.item_ids) - trial_ids) for grade, test in whole.items()}
    fit = calibrate(
        tied, fixed=bank, reference=anchors.reference, common_slope=anchors.common_slope, options=options
    )
    fit = job.named("linked", job.at_origin(fit))
    versions = _new_versions(tied, anchors, fit)
    gates = list(fit.gates)

    field_test_fit = None
    if trials := {key: grades for key, grades in _grades_by_item(whole).items() if key in trial_ids}:
        trying = {
            grade: test for grade, test in whole.items() if any(grade in own for own in trials.values())
        }
        slope = fit.common_slope or anchors.common_slope
        field_test_fit = calibrate(trying, fixed=fit.items, common_slope=slope, options=options)
        field_test_fit = job.named("field test", field_test_fit)
        versions += [NewVersion(field_test_fit.items[key], grades, True) for key, grades in trials.items()]
        gates += field_test_fit.gates

    items = {}
    for grade, test in tests.items():
        known = bank | {version.item.item_id: version.item for version in versions if grade in version.grades}
        items[grade] = {key: known[key] for key in test.item_ids if key in known and key not in trial_ids}

    sources = {version.item.item_id: _shares(version, tests) for version in versions}
    record = LinkRecord(
        wave=wave,
        grades=tuple(anchors.separate),
        reference=anchors.reference,
        **jackknife(anchors, fit),
        sources=sources,
        own_errors=_newest_errors(versions, anchors, fit, field_test_fit),
        positions={grade: dict(own) for grade, own in job.positions.items() if own},
    )
    gates += of_stage("anchors", position_gates([*job.records, record], job.limits))
    for grade in record.grades:
        if grade != anchors.reference:
            agreement = agreement_gate(grade, fit.groups[grade], anchors.chained[grade], job.limits)
            gates += of_stage("anchors", [agreement])
    return LinkedWave(fit, tied, field_test_fit, anchors, tuple(versions), items, record, tuple(gates))


def link_wave(
    wave: str, tests: Mapping[str, Responses], bank: Mapping[str, Item], **settings: Any
) -> LinkedWave:
    """Calibrates each test, screens the anchors and links the groups. Raises Blocked if a gate does.

    Args:
        wave: The wave's label.
        tests: Each grade's responses.
        bank: The newest version of each banked item. If it is empty, this wave builds the scale.
        settings: The other fields of `LinkJob`, such as `records`, `reference`, `options` and `limits`.
    """
    job, require = LinkJob(wave, tests, bank, **settings), Gatekeeper(wave)
    separate = require.each({grade: calibrate_test(job, grade) for grade in tests})
    anchors = require(screen(job, separate))
    return require(link_groups(job, anchors))
