"""Results for whole groups, from their latent distributions: each group's mean, and each grade's trend."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from irt.inference.result import Population
from irt.linking.error import Group, LinkingError
from irt.scoring.change import CONTRAST_COLUMNS, reported, with_sampling
from irt.scoring.means import GROUP, Cells, Variance, ratio
from irt.scoring.settings import PinnedScale


class DesignEffects:
    """What schools and weights add to the error of groups' means, beyond that of independent students.

    `students` has `wave`, `grade`, `posterior_mean` and `posterior_variance`, and any `school` and `weight`.
    """

    def __init__(self, students: pd.DataFrame | None) -> None:
        self._places = {}
        if students is not None and ("school" in students or "weight" in students):
            cells = Cells(students)
            mean = students["posterior_mean"].to_numpy()
            spread, noise = cells.means(mean).sd ** 2, cells.means(students["posterior_variance"]).mean
            # A student moves the fitted mean by their posterior mean over the reliability.
            influence = mean * ratio(spread + noise, spread)[cells.of_student]
            self._designed, self._plain = cells.means(influence), Cells(students[GROUP]).means(influence)
            self._places = {tuple(group): place for place, group in enumerate(cells.labels.to_numpy())}

    def added(self, origin: Group | None, target: Group) -> Variance:
        """Returns the variance added to a change, or without `origin` to one mean. It is never negative."""
        if origin == target or not self._places.keys() >= {origin or target, target}:
            return Variance.of(0)
        first, second = (np.array([self._places[group]]) for group in (origin or target, target))
        designed, plain = (
            (means.between(first, second) if origin else means.variance[second])[0]
            for means in (self._designed, self._plain)
        )
        more = designed.value > plain.value * (1 + 1e-9)
        return Variance(designed.value - plain.value, designed.doubt) if more else Variance.of(0)


def _in_order(groups: Iterable[Group], waves: Sequence[str], grades: Sequence[str]) -> list[Group]:
    return sorted(groups, key=lambda group: (waves.index(group[0]), grades.index(group[1])))


def scaled_groups(figures: pd.DataFrame, scale: PinnedScale) -> pd.DataFrame:
    """Converts a mean, SDs and standard errors to scaled points. Only the mean takes the scale's offset."""
    scaled = scale.points * figures.add_prefix("scaled_")
    scaled["scaled_mean"] += scale.mean
    return scaled


def groups_table(
    populations: Mapping[Group, Population],
    errors: LinkingError,
    scale: PinnedScale,
    *,
    waves: Sequence[str],
    grades: Sequence[str],
    students: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """`link_se` and `total_se` are errors of a mean's distance from the origin of the scale.

    `mean_se` comes from the fit and includes part of `link_se`. `total_se` counts that part once.
    The arguments are those of `trend_table`.
    """
    design, rows = DesignEffects(students), []
    for group in _in_order(populations, waves, grades):
        population = populations[group]
        origin = errors.reference
        distance = with_sampling(
            errors.between_means(populations, origin, group), design.added(origin, group)
        )
        added = float(design.added(None, group).value)
        own = np.sqrt(population.sd**2 / population.n + added) if added else 0
        total_se = max(distance.se, population.mean_se, own)
        rows.append((*group, *population, distance.link_se, total_se, distance.df))
    table = pd.DataFrame(rows, columns=["wave", "grade", *Population._fields, "link_se", "total_se", "df"])
    scaled = scaled_groups(table.loc[:, "mean":"total_se"], scale)
    return table.drop(columns="df").join([scaled, table["df"]])


def trend_table(
    populations: Mapping[Group, Population],
    errors: LinkingError,
    scale: PinnedScale,
    *,
    waves: Sequence[str],
    grades: Sequence[str],
    students: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Compares each grade over every pair of waves, because yearly errors do not add up to a longer one.

    Args:
        populations: Each group's distribution, by wave and grade.
        errors: The programme's linking error.
        scale: The reporting scale.
        waves, grades: Their orders.
        students: As for `DesignEffects`. Without them, students count as independent and of equal weight.
    """
    design, groups, rows = DesignEffects(students), _in_order(populations, waves, grades), []
    for grade in grades:
        for origin, target in combinations([group for group in groups if group[1] == grade], 2):
            plain = errors.between_means(populations, origin, target)
            change = reported(with_sampling(plain, design.added(origin, target)), scale.points)
            rows.append((grade, origin[0], target[0], populations[origin].n, populations[target].n, *change))
    columns = ["grade", "from_wave", "to_wave", "n_from", "n_to", "change", "change_se", *CONTRAST_COLUMNS]
    return pd.DataFrame(rows, columns=columns)
