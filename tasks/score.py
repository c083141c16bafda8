"""Scores a wave from the bank's values, and checks the scores."""

import json
import logging
from dataclasses import replace

import pandas as pd

from data_checks import check_scores
from irt.linking import operational_test
from irt.marking.group import SCORED, Group
from irt.results.edition import Edition, ScoredGroup, ScoredWave
from irt.scoring import PinnedScale, conversion_tables
from irt.scoring.students import score_students
from programme.waves import MarkedWave
from tasks.stage import stage

log = logging.getLogger("vertiscale")


@stage("score {marked.subject} {marked.wave}")
def score(marked: MarkedWave, edition: Edition) -> ScoredWave:
    log.info("%s %s: scoring", marked.subject, marked.wave)
    assert edition.pin is not None
    rules, scale = marked.rules, marked.rules.scale_in(marked.wave).pinned(edition.pin.unit)
    groups = {grade: _group(marked, edition, grade) for grade in marked.groups if grade not in marked.waiting}
    scores, conversions = zip(
        *(_tables(marked, edition, grade, group.versions, scale) for grade, group in groups.items()),
        strict=True,
    )
    tables = {
        "scores": pd.concat(
            [*scores, *(_unscored(marked, grade) for grade in marked.waiting)], ignore_index=True
        ),
        "conversions": pd.concat([own for own in conversions if len(own)] or conversions, ignore_index=True),
        "set_aside": marked.set_aside.drop(columns="file").rename(columns={"delivery": "delivery_id"}),
    }
    scoring = rules.scoring()
    # Turning growth on needs a recalibration only if having it off spared the ids their gates.
    if rules.growth or edition.waves.keys() <= {marked.wave}:
        del scoring["growth"]
    expected = marked.sittings - len(marked.set_aside)
    gates, expectations = check_scores(
        tables["scores"],
        expected,
        scale.min,
        scale.max,
        groups=marked.groups.values(),
        expectations=rules.expectations,
    )
    # The programme's own expectations can be waived, unlike the checks that would show a fault of ours.
    gates = [gate._replace(stage="data" if gate.name.startswith("expect_") else "scores") for gate in gates]
    return ScoredWave(
        wave=marked.wave,
        delivery_ids=marked.delivery_ids,
        groups=groups,
        scoring=scoring,
        tables=tables,
        gates=(*marked.gates, *gates),
        expectations=json.dumps([*marked.expectations, *expectations]),
    )


def _group(marked: MarkedWave, edition: Edition, grade: str) -> ScoredGroup:
    """A group keeps the versions that it was published or fitted with, and otherwise takes the newest."""
    group, newest = marked.groups[grade], edition.newest
    asked = marked.late_items(grade) if marked.is_published(grade) else group.scoring.item_ids
    versions = {key: newest[key].number for key in asked if key in newest} | edition.test(marked.wave, grade)
    field_test = tuple(item_id for item_id, role in group.roles.items() if role == "field-test")
    return ScoredGroup(marked.settled(grade), len(group), versions, field_test)


def _students(group: Group) -> pd.DataFrame:
    return group.students[["student_id", "form", "status", "answered", "row"]].assign(
        grade=group.grade, delivery_id=group.students["delivery"].astype("int32")
    )


def _unscored(marked: MarkedWave, grade: str) -> pd.DataFrame:
    students = _students(marked.groups[grade])
    status = students["status"].astype("str").replace(SCORED, "grade too small")
    return students.assign(status=status, calibrated=False)


def _tables(
    marked: MarkedWave, edition: Edition, grade: str, versions: dict[str, int], scale: PinnedScale
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the group's scores and its raw-to-scale tables."""
    group, items = marked.groups[grade], edition.items(versions)
    fitted = (
        group.students["calibrated"] & ~marked.late(grade) & ((marked.wave, grade) in edition.populations)
    )
    students = _students(group).assign(calibrated=fitted)
    scores = score_students(
        students, operational_test(group.scoring, items), items, marked.rules.estimator, scale
    )
    # A starting bank knows an item's categories, and items.csv knows what each is worth.
    specs = [spec for spec in group.scoring.items if spec.item_id in items]
    worth = {spec.item_id: replace(items[spec.item_id], scores=spec.scores) for spec in specs}
    return scores, conversion_tables(group.scoring, worth, scale, grade, group.booklets).assign(grade=grade)
