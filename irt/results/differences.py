"""Whose scores and levels differ between two editions."""

from dataclasses import replace

import numpy as np
import pandas as pd

from irt.results.summary import Summary, stacked

_COMPARED = {"grade": "str", "theta": "float", "scaled_score": "float", "level": "str", "status": "str"}


def differences(old: Summary | None, new: Summary) -> pd.DataFrame:
    """Returns a row for each student who was added, removed or changed in a wave that `old` has."""
    if old is None:
        return pd.DataFrame()
    # A level that was only renamed is no difference, so both sides get the new names.
    if len(old.scale.levels) == len(new.scale.levels):
        old = replace(old, scale=old.scale.model_copy(update={"levels": new.scale.levels}))
    ids = {wave: scored.id for wave, scored in new.edition.waves.items()}
    return stacked(
        (wave, _of_wave(_side(old, wave, "old_"), _side(new, wave, "new_")))
        for wave, before in old.edition.waves.items()
        if ids.get(wave) != before.id
    )


def differ(table: pd.DataFrame, name: str) -> pd.Series:
    old, new = table[f"old_{name}"], table[f"new_{name}"]
    return (old != new) & (old.notna() | new.notna())


def _side(summary: Summary, wave: str, prefix: str) -> pd.DataFrame:
    scores = summary.published(wave, "scores") if wave in summary.waves else pd.DataFrame()
    scores = scores.reindex(columns=["student_id", *_COMPARED]).astype({"student_id": "str", **_COMPARED})
    return scores.set_index("student_id").add_prefix(prefix)


def _of_wave(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    if old.index.has_duplicates or new.index.has_duplicates:  # An id is in two grades.
        old = old.set_index(old["old_grade"].rename("grade"), append=True)
        new = new.set_index(new["new_grade"].rename("grade"), append=True)
    both = old.join(new, how="outer").reset_index()
    changed = np.any([differ(both, name) for name in _COMPARED], axis=0)
    change = np.select(
        [both["old_status"].isna(), both["new_status"].isna()], ["added", "removed"], "changed"
    )
    return both.assign(change=change)[changed]
