"""Adds to a fit's `InferenceData` what summing out the abilities leaves out of it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from irt.checking.predictive import replicate
from irt.errors import InputError
from irt.files.text import listing
from irt.inference.arviz_loader import az
from irt.inference.result import Fit
from irt.responses import Responses
from irt.scoring.plausible import plausible_values


def inference_data(
    groups: Mapping[str, Responses], fit: Fit, roll: pd.DataFrame, students: Sequence[str], replicates: int
) -> az.InferenceData:
    """`roll` has the student_id, the group and the position in `groups` of everyone in the fit."""
    if fit.draws is None:
        raise InputError("ArviZ needs posterior draws, and a map fit has none. Fit with mcmc.")
    data = fit.to_inference_data()
    students = [students] if isinstance(students, str) else list(map(str, students))
    if students:
        if unknown := sorted(set(students) - set(roll["student_id"])):
            raise InputError(f"The fit has no student {listing(map(repr, unknown))}.")
        chosen = dict(iter(roll[roll["student_id"].isin(students)].groupby("group")))
        answers = {label: groups[label].of_students(own["position"]) for label, own in chosen.items()}
        # An ability drawn from its conditional posterior at each draw of the items is a joint draw with them.
        chains, draws, _ = fit.draws.shape
        theta = np.vstack(list(plausible_values(answers, fit, draws=chains * draws).values()))
        rows = pd.concat(chosen.values())
        ids = rows["student_id"] if rows["student_id"].is_unique else rows["student_id"] + " " + rows["group"]
        data["posterior"].coords["student"] = ids.tolist()
        data["posterior"]["theta"] = ("chain", "draw", "student"), theta.T.reshape(chains, draws, -1)
    if replicates:
        replicated = np.array([_raw_scores(one) for one in replicate(groups, fit, draws=replicates)])
        checks = az.from_dict(
            posterior_predictive={"raw_score": replicated[None]},
            observed_data={"raw_score": _raw_scores(groups)},
        )
        data.extend(checks)
    return data


def _raw_scores(groups: Mapping[str, Responses]) -> np.ndarray:
    """Each student's sum of categories, group after group."""
    return np.concatenate([test.categories.clip(0).sum(axis=1, dtype=np.int32) for test in groups.values()])
