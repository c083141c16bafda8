"""A wave's result: its students' scores from the bank's values, and the gates that need those scores."""

from dataclasses import replace

import numpy as np
import pandas as pd

from data_checks import check_identity
from irt.files.text import listing
from irt.gates import Gate, at_most
from irt.linking import operational_test, trend_gates
from irt.marking.group import SCORED
from irt.responses import MISSING
from irt.scoring import conversion_tables, scaled_scores
from irt.scoring.abilities import abilities
from irt.scoring.settings import PinnedScale
from programme.changes import needs_recalibration
from programme.draft import WaveDraft
from programme.edition import Edition, Result, ScoredGroup, StudentRows
from programme.findings import Finding, found
from programme.hashing import digest
from programme.publishing.tables import all_scores, identified, scale_of
from programme.waves import marking_digest


def score_wave(draft: WaveDraft) -> Result:
    """Without the gates on its scores, which `finish` adds."""
    programme, marked = draft.programme, draft.marked
    scale = scale_of(programme, draft.edition)
    groups, scores, conversions = {}, [], []
    for grade, group in marked.groups.items():
        versions = _versions(draft, grade)
        field_test = tuple(item_id for item_id, role in group.roles.items() if role == "field-test")
        groups[grade] = ScoredGroup(
            marked.settled(grade), len(group.students), group.digest(), versions, field_test
        )
        scores.append(_scores(draft, grade, versions, scale))
        # A starting bank knows an item's categories, and items.csv what each is worth.
        items = draft.edition.items(versions)
        worth = {
            s.item_id: replace(items[s.item_id], scores=s.scores)
            for s in group.scoring.items
            if s.item_id in items
        }
        conversions.append(
            conversion_tables(group.scoring, worth, scale, grade, group.booklets).assign(grade=grade)
        )
    set_aside = marked.sitting.set_aside.drop(columns="file").rename(columns={"delivery": "delivery_id"})
    scoring = programme.rules.scoring(groups)
    if programme.rules.growth or draft.edition.results.keys() <= {draft.wave}:
        del scoring["growth"]  # It is kept only where it spared the ids their gates, which growth would need.
    return Result(
        id="",
        wave=draft.wave,
        delivery_ids=marked.delivery_ids,
        groups=groups,
        scoring=scoring,
        markings=frozenset([marking_digest(programme, draft.subject, draft.wave, draft.receipts)]),
        findings=(),
        conversions=pd.concat(
            [table for table in conversions if len(table)] or conversions, ignore_index=True
        ),
        rows=StudentRows(pd.concat(scores, ignore_index=True), set_aside),
    )


def _versions(draft: WaveDraft, grade: str) -> dict[str, int]:
    """Those that the group was published or fitted with, and for its other items the bank's newest."""
    marked, newest = draft.marked, draft.edition.newest
    asked = draft.late_items(grade) if marked.is_published(grade) else marked.groups[grade].scoring.item_ids
    return {key: newest[key].number for key in asked if key in newest} | draft.versions.get(grade, {})


def _scores(draft: WaveDraft, grade: str, versions: dict[str, int], scale: PinnedScale) -> pd.DataFrame:
    group, items = draft.marked.groups[grade], draft.edition.items(versions)
    # Any prior is the reference group's for everyone: a group's own would put classmates into a score.
    theta, se = abilities(
        operational_test(group.scoring, items), items, draft.programme.rules.estimator, 0, scale.unit
    )
    fitted = (draft.wave, grade) in draft.edition.populations
    students = group.students
    scores = students[["student_id", "form", "status", "answered", "row"]].assign(
        grade=grade,
        theta=theta,
        theta_se=se,
        calibrated=students["calibrated"] & ~draft.marked.late(grade) & fitted,
        delivery_id=students["delivery"].astype("int32"),
        status=students["status"].astype("str"),
    )
    if (lacking := (scores["status"] == SCORED).to_numpy() & np.isnan(theta)).any():
        answered = (group.scoring.of_items(items).categories[lacking] != MISSING).any(axis=1)
        scores.loc[lacking, "status"] = np.where(answered, "no finite estimate", "no calibrated items")
    return scaled_scores(scores, scale)


def score_findings(draft: WaveDraft, result: Result) -> list[Finding]:
    """What can only be judged beside the other waves, or beside this wave's published scores."""
    programme, wave, rules = draft.programme, draft.wave, draft.programme.rules
    edition = draft.edition.with_result(result)
    waves = rules.wave_order(edition.results)
    grades = rules.grade_order(grade for _, grade in [*edition.groups, *edition.populations])
    unit = scale_of(programme, edition).unit
    findings = found("data", _unscaled(draft, result) + _corrections(draft, result))
    trends = trend_gates(edition.populations, wave, waves=waves, grades=grades, unit=unit, limits=rules.gates)
    # A change lies between two waves, and stays with the one whose release brought it.
    others = edition.findings(other for other in waves if other != wave)
    told = {finding.gate.detail for _, finding in others if finding.gate.name == "trend"}
    findings += found("anchors", (gate for gate in trends if gate.detail not in told))
    if rules.growth and len(waves) > 1:
        scores = identified(all_scores(programme, edition))
        findings += _still_waived(
            draft, check_identity(scores, wave, rules.gates, waves=waves, grades=grades)
        )
    return findings


def _still_waived(draft: WaveDraft, gates: list[Gate]) -> list[Finding]:
    """Late students shift these figures, but it is the finding that was waived here or a wave later."""
    known = draft.edition.findings(draft.edition.results) if draft.marked.published else []
    reasons = {f.gate.name: f.waiver for _, f in known if f.stage == "identity" and f.waiver}
    return [Finding("identity", g, waiver=reasons.get(g.name, "") * (g.verdict == "block")) for g in gates]


def _unscaled(draft: WaveDraft, result: Result) -> list[Gate]:
    gates = []
    for grade, group in draft.marked.groups.items():
        if (draft.wave, grade) not in draft.edition.populations and not draft.marked.too_small(grade):
            redo = draft.programme.command("run", "--recalibrate", draft.wave, subject=draft.subject)
            detail = (
                f"grade {grade}: it was published too small for a mean or a check on drift, and has grown. "
            )
            gates.append(
                at_most("scored_only", len(group.calibration), 0, f"{detail}For both, use {redo}.", "warn")
            )
        answered = group.scoring.answered
        if lacking := [key for key in answered if answered[key] and key not in result.groups[grade].versions]:
            detail = f"grade {grade}: {listing(lacking)} could not be calibrated, and count in no score."
            gates.append(at_most("uncalibrated_items", len(lacking), 0, detail, "warn"))
    return gates


def _corrections(draft: WaveDraft, result: Result) -> list[Gate]:
    """Holds the scores of unchanged answers to what was published, and counts the changed ones."""
    programme, published = draft.programme, draft.marked.published
    if published is None:
        return []
    old = programme.store.students.scores(published)
    both = old[old["grade"].isin(published.groups)].merge(
        programme.store.students.scores(result), how="left", on=["student_id", "grade"], suffixes=("", "_now")
    )
    moved = ~np.isclose(both["theta"], both["theta_now"], rtol=0, atol=1e-9, equal_nan=True)
    same_row = (both["delivery_id"] == both["delivery_id_now"]) & (both["row"] == both["row_now"])
    if count := int((moved & same_row).sum()):
        cause = f"the new files would move the scores of {count} students whose answers are unchanged"
        raise needs_recalibration(programme, draft.subject, draft.wave, cause)
    gates = []
    for grade, share in pd.Series(moved)[both["calibrated"]].groupby(both["grade"]).mean().items():
        if share > 0:
            detail = (
                f"grade {grade}, up to delivery {max(result.delivery_ids)}: {share:.1%} of the students it "
                "was calibrated on now have other answers."
            )
            if share > programme.rules.gates.max_share_corrected:
                redo = programme.command("run", "--recalibrate", draft.wave, subject=draft.subject)
                detail += f" The bank still stands on the old ones, so run {redo}."
            gates.append(at_most("corrected", share, programme.rules.gates.max_share_corrected, detail))
    return gates


def finish(draft: WaveDraft, result: Result) -> Edition:
    """The edition with this wave in it."""
    calibrations = [
        calibration.id for calibration in draft.edition.calibrations if calibration.wave == draft.wave
    ]
    identity = (
        draft.subject,
        draft.wave,
        result.delivery_ids,
        result.groups,
        result.scoring,
        draft.edition.pin,
    )
    result = replace(
        result, id=digest(identity, calibrations, draft.findings), findings=tuple(draft.findings)
    )
    return draft.edition.with_result(result)
