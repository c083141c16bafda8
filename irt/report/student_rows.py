"""What a student's page and a teacher's list say about one score: its range, and how far to trust it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from irt.errors import InputError
from irt.labels import natural_key, natural_sorted
from irt.report.content import with_text_labels
from irt.scoring.settings import PinnedScale

_Z_95 = 1.959964
# A change of this many SDs is more than most students gain in a year, so it must not be called small.
_LARGE_CHANGE = 0.5
_KEPT = ["student_id", "wave", "grade", "name", "school", "class", "level", "status", "answered", "presented"]
_TEXTS = ["name", "school", "class", "level", "status", "verdict", "from_wave"]


def waves_up_to(wave: str | None, scores: pd.DataFrame, waves: Sequence[str] | None) -> list[str]:
    """Returns the waves that have scores, in order, as far as `wave` or else the last."""
    present = set(scores["wave"].unique())
    order = [label for label in waves or natural_sorted(present) if label in present]
    if not order or wave not in (None, *order):
        raise InputError(
            f"There are no scores for wave {wave}. Waves with scores: {', '.join(order) or 'none'}."
        )
    return order if wave is None else order[: order.index(wave) + 1]


def in_list_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Sorts students by school, grade, class and id."""

    def ranks(labels: pd.Series) -> pd.Series:
        return pd.Series(pd.Index(sorted(labels.unique(), key=natural_key)).get_indexer(labels))

    return rows.sort_values(["school", "grade", "class", "student_id"], key=ranks)


def student_rows(scores: pd.DataFrame, growth: pd.DataFrame | None, scale: PinnedScale) -> pd.DataFrame:
    """Returns each row of `scores` with its `score`, `low`, `high`, `gain` and `percentile`, and two words.

    `sheet` is `full marks`, `mostly blank` or empty. `change` is the verdict of `growth`, or else the reason
    why that verdict would mislead: `full marks`, `mostly blank`, `maybe higher` or `maybe lower`.
    """

    def numbers(frame: pd.DataFrame, *names: str) -> np.ndarray:
        return frame.reindex(columns=names).astype("Float64").to_numpy(float, na_value=np.nan).T

    score, se, answered, presented, full = numbers(
        scores, "scaled_score", "scaled_se", "answered", "presented", "full_marks"
    )
    low, high = (
        np.clip(score + side * _Z_95 * se, scale.min, scale.max).round(scale.decimals) for side in (-1, 1)
    )
    sheet = np.select([answered < presented / 2, full == 1], ["mostly blank", "full marks"], "")
    # An attribute may have any name, such as `gain`, so only the columns that are needed come along.
    rows = scores.filter(_KEPT).assign(score=score, low=low, high=high, scored=~np.isnan(score), sheet=sheet)
    if growth is not None and len(growth):
        steps = with_text_labels(growth).rename(columns={"to_wave": "wave", "to_grade": "grade"})
        earlier = rows[["student_id", "wave", "grade", "score", "sheet"]].add_prefix("from_")
        steps = steps.merge(earlier.rename(columns={"from_student_id": "student_id"}), "left")
        rows = rows.merge(steps, "left", ["student_id", "wave", "grade"])
    texts = rows.reindex(columns=[*_TEXTS, "from_sheet"]).astype("str").fillna("")
    gain, percentile, before = numbers(rows, "gain", "percentile", "from_score")
    rows = rows.assign(**texts, gain=gain, percentile=percentile, from_score=before)
    return rows.assign(change=_changes(rows, scale))


def _changes(rows: pd.DataFrame, scale: PinnedScale) -> np.ndarray:
    verdict, now, before = rows["verdict"], rows["sheet"], rows["from_sheet"]
    unclear = verdict == "no clear change"
    words = {
        "": verdict == "",
        "mostly blank": (now == "mostly blank") | (before == "mostly blank"),
        # Full marks set a lower bound on ability, so they can show a rise but never a fall.
        "full marks": ((now == "full marks") & (verdict != "higher")) | ((before == "full marks") & unclear),
        "maybe higher": unclear & (rows["gain"] >= _LARGE_CHANGE * scale.sd),
        "maybe lower": unclear & (rows["gain"] <= -_LARGE_CHANGE * scale.sd),
    }
    return np.select(list(words.values()), list(words), verdict.to_numpy(str))
