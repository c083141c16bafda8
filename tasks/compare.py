"""Judges a wave's scores beside the other waves, and beside what was published of the same wave."""

from dataclasses import replace

import numpy as np
import pandas as pd

from data_checks import changed_ids_gate, check_identity
from irt.errors import InputError
from irt.files.text import listing
from irt.gates import Gate, at_most, of_stage
from irt.linking import trend_gates
from irt.results.edition import Edition, ScoredWave
from irt.results.summary import Summary
from irt.scoring.groups import DesignEffects
from programme.hashing import digest
from programme.waves import MarkedWave
from tasks.stage import stage


@stage("compare {marked.subject} {marked.wave}")
def compare(marked: MarkedWave, summary: Summary) -> ScoredWave:
    """Returns the scored wave with its last gates, and with the id that its content gives it."""
    wave, rules, edition = marked.wave, marked.rules, summary.edition
    scored, design = edition.waves[wave], DesignEffects(summary.students)
    waves, grades, unit = summary.waves, summary.grades, summary.scale.unit
    gates = of_stage("data", [*_unscaled(marked, scored, edition), *_corrections(marked, scored)])
    trends = trend_gates(
        summary.populations,
        wave,
        waves=waves,
        grades=grades,
        unit=unit,
        limits=rules.gates,
        added=lambda *ends: float(design.added(*ends).value),
    )
    gates += of_stage("anchors", trends)
    if len(summary.followed):
        gates += of_stage(
            "identity", check_identity(summary.followed, wave, rules.gates, waves=waves, grades=grades)
        )
        if "name" in summary.students:
            students = summary.students.assign(
                person=summary.persons, file=summary.scores["delivery_id"].map(summary.files)
            )
            gates += of_stage("identity", [changed_ids_gate(students, wave, waves=waves, grades=grades)])
    scored = replace(scored, gates=(*scored.gates, *gates))
    return replace(scored, id=digest(marked.subject, replace(scored, expectations=None)))


def _recalibration(marked: MarkedWave) -> str:
    return f"`vertiscale run DIR --recalibrate {marked.wave}`"


def _unscaled(marked: MarkedWave, scored: ScoredWave, edition: Edition) -> list[Gate]:
    """Warns of groups that have no mean and of items that count in no score."""
    gates = []
    for grade in scored.groups:
        group = marked.groups[grade]
        if (marked.wave, grade) not in edition.populations and not marked.too_small(grade):
            detail = (
                f"grade {grade}: it was published too small for a mean or a check on drift, and has grown. "
                f"For both, use {_recalibration(marked)}."
            )
            gates.append(at_most("scored_only", len(group.calibration), 0, detail, "warn").about(grade=grade))
        answered = group.scoring.answered
        if lacking := [key for key in answered if answered[key] and key not in scored.groups[grade].versions]:
            detail = f"grade {grade}: {listing(lacking)} could not be calibrated, and count in no score."
            gates.append(at_most("uncalibrated_items", len(lacking), 0, detail, "warn").about(grade=grade))
    return gates


def _corrections(marked: MarkedWave, scored: ScoredWave) -> list[Gate]:
    """Holds the scores of unchanged answers to what was published, and counts the changed ones."""
    if marked.published is None:
        return []
    old, limit = marked.published.tables["scores"], marked.rules.gates.max_share_corrected
    both = old[old["grade"].isin(marked.published.groups)].merge(
        scored.tables["scores"], how="left", on=["student_id", "grade"], suffixes=("", "_now")
    )
    moved = ~np.isclose(both["theta"], both["theta_now"], rtol=0, atol=1e-9, equal_nan=True)
    same_row = (both["delivery_id"] == both["delivery_id_now"]) & (both["row"] == both["row_now"])
    if count := int((moved & same_row).sum()):
        raise InputError(
            f"Wave {marked.wave} of {marked.subject} is published, and the new files would move the scores "
            f"of {count} students whose answers are unchanged. Nothing was changed. To redo that wave and "
            f"those after it, run {_recalibration(marked)}."
        )
    gates = []
    for grade, share in pd.Series(moved)[both["calibrated"]].groupby(both["grade"]).mean().items():
        if share > 0:
            newest = f"up to delivery {max(scored.delivery_ids)}"
            detail = (
                f"grade {grade}, {newest}: {share:.1%} of the students it was calibrated on now have "
                "other answers."
            )
            if share > limit:
                detail += f" The bank still stands on the old ones, so run {_recalibration(marked)}."
            gates.append(at_most("corrected", share, limit, detail).about(grade=grade, part=newest))
    return gates
