"""One student's score, traced from the file and row to the rounded number."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt.errors import InputError
from irt.files.text import label
from irt.marking.group import Group
from irt.responses import MISSING
from irt.results.edition import Edition, ScoredWave
from irt.scoring.settings import PinnedScale
from programme.programme import Programme
from programme.store.releases import Release
from programme.waves import remark


class Explanation(NamedTuple):
    heading: str
    sources: list[str]
    answers: pd.DataFrame
    steps: list[str]


def explain(
    programme: Programme, release: Release, student_id: str, wave: str | None = None
) -> list[Explanation]:
    """Explains each of the student's waves, under the keys and rules that the release was made with."""
    then = programme.as_of(release)
    edition = programme.store.releases.edition(release.subject, release.number)
    explanations = [
        _explain(then, release, edition, edition.waves[own], score)
        for own in then.rules.wave_order(edition.waves)
        if wave in (None, own)
        for _, score in _rows_of(edition.waves[own], "scores", label(student_id)).iterrows()
    ]
    if not explanations:
        where = f"wave {wave} of " if wave else ""
        raise InputError(
            f"There is no student {student_id} in {where}release {release.number} of {release.subject}."
        )
    return explanations


def _rows_of(scored: ScoredWave, table: str, student_id: str) -> pd.DataFrame:
    rows = scored.tables[table]
    return rows[rows["student_id"] == student_id]


def _explain(
    then: Programme, release: Release, edition: Edition, scored: ScoredWave, score: pd.Series
) -> Explanation:
    receipts = {receipt.id: receipt for receipt in then.store.deliveries.receipts()}
    deliveries = then.deliveries(edition.subject, scored.wave, scored.delivery_ids)
    group = remark(edition.subject, scored.wave, deliveries, then.rules, then.catalogue, scored).groups[
        score["grade"]
    ]
    receipt = receipts[score["delivery_id"]]
    sources = [
        f"Read from {receipt.file}, row {score['row']} (delivery {receipt.id}, SHA-256 {receipt.sha256})."
    ]
    sources += [
        f"Set aside as {other.reason}: {receipts[other.delivery_id].file}, row {other.row}."
        for other in _rows_of(scored, "set_aside", score["student_id"]).itertuples()
    ]
    summary = then.rules.summary(edition)
    return Explanation(
        f"Student {score['student_id']}, wave {scored.wave}, grade {score['grade']}, "
        f"in release {release.number} of {release.subject}",
        sources,
        _answers(group, score["student_id"], edition, scored.groups[score["grade"]].versions),
        list(_steps(score, then.rules.estimator, summary.scale.in_wave(scored.wave, summary.waves))),
    )


def _answers(group: Group, student_id: str, edition: Edition, versions: dict[str, int]) -> pd.DataFrame:
    (student,) = np.flatnonzero(group.students["student_id"] == student_id)
    categories = dict(zip(group.scoring.item_ids, group.scoring.categories[student], strict=True))
    items, raw, rows = edition.items(versions), group.raw(int(student)), []
    for entry, spec in zip(group.entries, group.items, strict=True):
        if (item_id := entry.item_id) not in raw:
            continue
        row = [item_id, raw[item_id], " ".join(sorted(entry.key))]
        if item_id in items and categories.get(item_id, MISSING) != MISSING:
            item = items[item_id]
            shape = [f"{name} {getattr(item, name):.3f}" for name in item.family.shape]
            curve = [f"a {item.a:.3f}", "b " + " ".join(f"{b:.3f}" for b in item.b), *shape]
            row += [
                f"{spec.scores[categories[item_id]]:g}",
                str(versions[item_id]),
                item.model,
                ", ".join(curve),
            ]
        else:
            row += ["field test" if entry.role == "field-test" else "not counted", "", "", ""]
        rows.append(row)
    return pd.DataFrame(rows, columns=["item", "answer", "key", "score", "version", "model", "parameters"])


def _steps(score: pd.Series, estimator: str, scale: PinnedScale) -> Iterator[str]:
    if pd.isna(score["theta"]):
        yield f"No score: {score['status']}."
        return
    theta, exact = score["theta"], scale.mean + scale.points * score["theta"]
    yield f"{estimator.upper()} from these scores: theta {theta:.6f}, standard error {score['theta_se']:.6f}."
    yield f"On the scale: {scale.mean:g} + {scale.points:g} x {theta:.6f} = {exact:.4f}."
    if (clipped := float(np.clip(exact, scale.min, scale.max))) != exact:
        yield f"Held to the scale's limit: {clipped:g}."
    published = f"{score['scaled_score']:.{scale.decimals}f}"
    yield f"Rounded, halves up: {published}, standard error {score['scaled_se']:.1f}."
    if scale.levels:
        cuts = scale.cuts[score["grade"]]
        level = scale.levels[bisect_right(cuts, score["scaled_score"])]
        yield f"With this grade's cuts at {', '.join(f'{cut:g}' for cut in cuts)}, the level is {level}."
