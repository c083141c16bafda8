"""Results for whole groups, from their latent distributions: each group's mean, and each grade's trend."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import pandas as pd

from irt.inference.result import Population
from irt.linking.error import Group, LinkingError
from irt.scoring.change import CONTRAST_COLUMNS, reported
from irt.scoring.settings import PinnedScale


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
) -> pd.DataFrame:
    """`link_se` and `total_se` are errors of a mean's distance from the origin of the scale.

    `mean_se` comes from the fit and includes part of `link_se`. `total_se` counts that part once.
    """
    rows = []
    for group in _in_order(populations, waves, grades):
        population = populations[group]
        distance = errors.between_means(populations, errors.reference, group)
        total_se = max(distance.se, population.mean_se)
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
) -> pd.DataFrame:
    """Compares each grade over every pair of waves, because yearly errors do not add up to a longer one."""
    groups = _in_order(populations, waves, grades)
    rows = []
    for grade in grades:
        for origin, target in combinations([group for group in groups if group[1] == grade], 2):
            change = reported(errors.between_means(populations, origin, target), scale.points)
            rows.append((grade, origin[0], target[0], populations[origin].n, populations[target].n, *change))
    columns = ["grade", "from_wave", "to_wave", "n_from", "n_to", "change", "change_se", *CONTRAST_COLUMNS]
    return pd.DataFrame(rows, columns=columns)
