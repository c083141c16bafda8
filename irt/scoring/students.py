"""From a group's marks and the items' parameters to each student's row of scores."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from irt.marking.group import SCORED
from irt.models.item import Item
from irt.responses import MISSING, Responses
from irt.scoring.abilities import Estimator, abilities
from irt.scoring.scale import scaled_scores
from irt.scoring.settings import PinnedScale


def score_students(
    students: pd.DataFrame,
    marks: Responses,
    items: Mapping[str, Item],
    estimator: Estimator,
    scale: PinnedScale,
    prior: tuple[float, float] | None = None,
) -> pd.DataFrame:
    """Adds the scores to `students`, which has a `grade` and a `status` for each row of `marks`.

    The prior's mean and SD are by default the reference group's for everyone, since a group's own would make
    a score depend on the student's classmates.
    """
    theta, se = abilities(marks, items, estimator, *(prior or (0, scale.unit)))
    scores = students.assign(theta=theta, theta_se=se, status=students["status"].astype("str"))
    if (lacking := (scores["status"] == SCORED).to_numpy() & np.isnan(theta)).any():
        answered = (marks.of_items(items).categories[lacking] != MISSING).any(axis=1)
        scores.loc[lacking, "status"] = np.where(answered, "no finite estimate", "no calibrated items")
    return scaled_scores(scores, scale)
