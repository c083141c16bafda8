"""What a group's marks add to its stored scores: who each student is, and how their abilities are spread."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from irt.checking.classical import item_statistics
from irt.inference.result import Population
from irt.marking.group import NOT_REACHED, SCORED, Group
from irt.models.item import Item
from irt.responses import MISSING
from irt.results.domains import domain_points
from irt.scoring.population import fit_population, posteriors

POSTERIOR = ["posterior_mean", "posterior_variance"]


class DescribedGroup(NamedTuple):
    """The frames number the students by the index of their scores."""

    attributes: pd.DataFrame
    """`school`, `class` and each attribute, as text."""
    figures: pd.DataFrame
    """`name`, the items `presented`, whether they got `full_marks`, POSTERIOR, and any `weight`."""
    population: Population | None
    """The weighted distribution of all its published students. A group that was only scored has none."""
    not_reached: float
    """How much higher its mean theta would be if unreached items were left out, and not counted as wrong."""
    points: pd.DataFrame
    """Its students' `domain_points`."""
    item_statistics: pd.DataFrame

    def numbered_from(self, start: int) -> Self:
        return self._replace(
            attributes=self.attributes.set_axis(self.attributes.index + start),
            figures=self.figures.set_axis(self.figures.index + start),
            points=self.points.assign(student=self.points["student"] + start),
        )


def describe_group(
    group: Group, scores: pd.DataFrame, items: Mapping[str, Item], fitted: Population | None
) -> DescribedGroup:
    """Moves no score and no item.

    Args:
        group: Its answers, marked as they were for its scores.
        scores: Its students' `student_id`, `theta`, and whether they were `calibrated`.
        items: The item versions that scored it.
        fitted: Its distribution in its calibration, if it was calibrated.
    """
    rows = pd.Series(scores.index, scores["student_id"]).loc[group.students["student_id"]]
    scores = scores.loc[rows]
    responses, weights = group.scoring.of_items(items.keys()), group.weights
    presented = np.count_nonzero(responses.categories != MISSING, axis=1)
    best = np.count_nonzero(responses.categories == [item.categories - 1 for item in responses.items], axis=1)
    figures = pd.DataFrame(
        {"name": group.names, "presented": presented, "full_marks": (best == presented) & (best > 0)}
    )
    figures[POSTERIOR] = np.nan
    if weights is not None:
        figures["weight"] = weights
    population, not_reached = None, 0.0
    counts = (presented > 0) & (True if weights is None else weights > 0)
    if fitted and counts.sum() > 1:
        unreached = group.not_reached_is_wrong and (group.outcomes[:, group.counted] == NOT_REACHED).any()
        same = (
            np.array_equal(scores["calibrated"], group.students["status"] == SCORED)
            and counts.sum() == fitted.n
        )
        # The calibration has already fitted the distribution of these very marks.
        if same and weights is None and not unreached:
            found = posteriors(responses, items, fitted)
        else:
            found = fit_population(responses, items, fitted, weights)
        population, figures["posterior_mean"], figures["posterior_variance"] = found
        if unreached:
            reached = replace(group, not_reached_is_wrong=False).scoring
            not_reached = fit_population(reached, items, fitted, weights).population.mean - population.mean
    domains = {entry.item_id: entry.domain for entry in group.entries if entry.domain}
    points = domain_points(responses, items, scores["theta"].to_numpy(float), domains)
    points["student"] = scores.index[points["student"]]
    attributes = group.attributes.set_axis(scores.index)
    return DescribedGroup(
        attributes, figures.set_axis(scores.index), population, not_reached, points, item_statistics(group)
    )
