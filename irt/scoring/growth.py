"""Growth follows the same students from wave to wave. A grade's trend compares different students."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from irt.linking.error import CONFIDENCE, LinkingError
from irt.scoring.change import CONTRAST_COLUMNS, reported, verdicts, with_sampling
from irt.scoring.matching import match_students
from irt.scoring.means import Cells
from irt.scoring.progress import percentiles
from irt.scoring.scale import rounded
from irt.scoring.settings import PinnedScale

# The mean gain of fewer students is close to a student's own result, and its error is poorly known.
MIN_MATCHED = 10


def growth_table(
    scores: pd.DataFrame, errors: LinkingError, scale: PinnedScale, *, waves: Sequence[str]
) -> pd.DataFrame:
    """Gives the gain from each published score to that student's next, in whichever grade and wave.

    A row has the index that its later score has in `scores`.
    """
    matches = match_students(scores, waves)
    before, after = matches.values("theta")
    link_se, percentile = np.zeros((2, len(before)))
    for origin, target, places in matches.paths():
        link_se[places] = scale.points * errors.link_se(origin, target, before[places], after[places])
        percentile[places] = percentiles(before[places], after[places])
    gain = -np.subtract(*matches.values("scaled_score"))
    gain_se = np.hypot(np.hypot(*matches.values("scaled_se")), link_se)
    table = matches.labels().assign(
        gain=rounded(gain, scale),
        gain_se=gain_se,
        link_se=link_se,
        # Measurement error is far larger than linking error, so the normal quantile serves.
        verdict=verdicts(gain, ndtri((1 + CONFIDENCE) / 2) * gain_se),
        percentile=pd.array(percentile, "Int64"),
    )
    table.insert(0, "student_id", scores["student_id"].array.take(matches.later))
    return table.set_axis(scores.index[matches.later])


def matched_growth_table(
    scores: pd.DataFrame,
    errors: LinkingError,
    scale: PinnedScale,
    *,
    waves: Sequence[str],
    grades: Sequence[str],
) -> pd.DataFrame:
    """Gives the mean gain, before clipping and rounding, of those who went from one group to another.

    A student counts with their later `weight` and in their later `school`, where `scores` has those columns.
    """
    matches = match_students(scores, waves)
    before, after = matches.values("theta")
    labels = matches.labels()
    design = scores.filter(["school", "weight"]).iloc[matches.later].set_axis(labels.index)
    cells = Cells(labels.join(design), group=list(labels))
    earlier, gains = cells.means(before).mean, cells.means(after - before)
    rows = []
    for origin, target, places in matches.paths():
        if (n := len(places)) >= MIN_MATCHED:
            cell = cells.of_student[places[0]]
            link = errors.contrast(origin, target, earlier[cell], earlier[cell] + gains.mean[cell], 0)
            rows.append(
                (*origin, *target, n, *reported(with_sampling(link, gains.variance[cell]), scale.points))
            )
    rows.sort(
        key=lambda row: [order.index(label) for order, label in zip((waves, grades) * 2, row, strict=False)]
    )
    columns = ["from_wave", "from_grade", "to_wave", "to_grade", "n", "gain", "gain_se", *CONTRAST_COLUMNS]
    return pd.DataFrame(rows, columns=columns)
