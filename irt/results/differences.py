"""Whose scores and levels differ between two editions."""

import numpy as np
import pandas as pd

from irt.results.edition import Edition, ScoredWave
from irt.results.of_release import stacked

_COMPARED = {"grade": "str", "theta": "float", "scaled_score": "float", "level": "str", "status": "str"}


def differences(old: Edition | None, new: Edition) -> pd.DataFrame:
    """Returns a row for each student who was added, removed or changed in a wave that `old` has."""
    pairs = [(wave, before, new.waves.get(wave)) for wave, before in (old.waves if old else {}).items()]
    return stacked(
        (wave, _of_wave(_side(before, "old_"), _side(after, "new_")))
        for wave, before, after in pairs
        if after is None or after.id != before.id
    )


def differ(table: pd.DataFrame, name: str) -> pd.Series:
    old, new = table[f"old_{name}"], table[f"new_{name}"]
    return (old != new) & (old.notna() | new.notna())


def _side(scored: ScoredWave | None, prefix: str) -> pd.DataFrame:
    scores = scored.tables["scores"] if scored else pd.DataFrame()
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
