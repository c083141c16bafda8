"""Decides what a marked wave needs to have fitted: its new groups, and items that only late students saw."""

from dataclasses import replace

import numpy as np
import pandas as pd

from irt.errors import InputError
from irt.files.text import listing
from irt.gates import at_least, of_stage
from irt.inference.calibration import calibrate
from irt.linking import Link, LinkJob, operational_test
from irt.marking.group import Group
from irt.responses import Responses
from irt.results.edition import Edition
from programme.waves import MarkedWave


def new_groups_job(marked: MarkedWave, edition: Edition, live: Edition) -> LinkJob | None:
    """`edition` is what the wave builds on, and `live` what is published, which a recalibration gives up."""
    if not marked.tests:
        return None
    job = _job(marked, edition, marked.tests)
    if job.bank:
        return job
    if live.pin is None:
        return replace(job, reference=_reference(marked))
    grade = next((own for own in job.tests if own == live.pin.reference_grade), next(iter(job.tests)))
    return replace(job, reference=grade, origin=_origin(marked, job, grade, live))


def late_items_job(marked: MarkedWave, edition: Edition, grade: str) -> LinkJob | None:
    if not marked.is_published(grade):
        return None
    group, versions, asked = marked.groups[grade], edition.test(marked.wave, grade), marked.late_items(grade)
    lacking = [item_id for item_id in asked if item_id not in edition.newest]
    late = marked.late(grade)[group.students["calibrated"].to_numpy()]
    test = group.calibration.of_students(late).of_items({*versions, *asked})
    if not (responses := [test.answered[item_id] for item_id in lacking if test.answered.get(item_id)]):
        return None
    detail = (
        f"grade {grade}, late items: the bank lacks {listing(lacking, 8)}, and one of them has only "
        f"{min(responses)} responses. Wait for more, or mark them field-test or excluded in items.csv."
    )
    enough = at_least("late_items", min(responses), marked.rules.gates.min_students, detail)
    # A published group's versions are settled, so none is set free for its late students.
    return replace(
        _job(marked, edition, {grade: test}),
        bank=edition.bank | edition.items(versions),
        barred=(),
        screening=False,
        late=True,
        gates=of_stage("data", [enough], grade=grade, item=", ".join(lacking)),
    )


def _job(marked: MarkedWave, edition: Edition, tests: dict[str, Responses]) -> LinkJob:
    roles = {key: role for grade in tests for key, role in marked.groups[grade].roles.items()}
    return LinkJob(
        marked.wave,
        tests,
        edition.bank,
        records=edition.link_records,
        barred={key for key in roles if roles[key] == "no-anchor"},
        passages={e.item_id: e.passage for grade in tests for e in marked.groups[grade].entries if e.passage},
        positions={grade: mean_positions(marked.groups[grade]) for grade in tests},
        field_test={key for key in roles if roles[key] == "field-test"},
        screening=marked.rules.screening,
        options=marked.rules.options,
        limits=marked.rules.gates,
    )


def mean_positions(group: Group) -> dict[str, float]:
    """Returns each item's place from 0 to 1 in forms.csv, averaged over the students who were given it."""
    places = pd.DataFrame(group.positions, dtype=float)
    shares = (places - 0.5) / places.max()
    weights = shares.notna() * group.students["form"].value_counts().reindex(places.columns)
    return ((shares * weights).sum(axis=1) / weights.sum(axis=1)).dropna().to_dict()


def _reference(marked: MarkedWave) -> str:
    reference = marked.rules.reference_grade or next(iter(marked.tests))
    if reference not in marked.tests:
        raise InputError(
            f"`reference_grade` is {reference}, but wave {marked.wave}, which builds the scale of "
            f"{marked.subject}, has the grades {', '.join(marked.tests)}."
        )
    return reference


def _origin(marked: MarkedWave, job: LinkJob, grade: str, live: Edition) -> Link:
    """Finds where the published scale has the group on which a recalibration builds the bank again.

    Holding it there keeps the scale's origin and unit, whichever students have come or gone.
    """
    assert live.pin is not None
    key, unit = (marked.wave, grade), live.pin.unit
    if key in live.populations and key in live.groups and _same_students(marked, grade, live):
        population = live.populations[key]
    else:
        items = live.bank | live.items(live.test(*key))
        test = job.operational(grade)
        known = {
            s.item_id
            for s in test.items
            if s.item_id in items and items[s.item_id].categories == s.categories
        }
        if len(known) < (needed := job.limits.min_anchors):
            raise InputError(
                f"Grade {grade} of wave {marked.wave} would have to carry the scale of {marked.subject}, but "
                f"only {len(known)} of its items are in the published bank, and {needed} are needed. Deliver "
                "answers to published items, or start a new programme for another scale."
            )
        mode = job.options.model_copy(update={"method": "map"})
        fixed = {item_id: items[item_id] for item_id in sorted(known)}
        on_old_scale = calibrate(
            {grade: operational_test(test.of_items(known), fixed)}, fixed=fixed, options=mode
        )
        population = on_old_scale.groups[grade]
    return Link(population.sd / unit, population.mean / unit)


def _same_students(marked: MarkedWave, grade: str, live: Edition) -> bool:
    """Whether the group was last fitted on these very students, whatever their marks were then."""
    then, now = live.waves[marked.wave].tables["scores"], marked.groups[grade].students
    fitted = then["student_id"][then["calibrated"] & (then["grade"] == grade)]
    return np.array_equal(np.sort(fitted), np.sort(now["student_id"][now["calibrated"]]))
