"""Results for whole groups, from their latent distributions: each group's mean, and each grade's trend."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import pandas as pd

from irt.inference.result import Population
from irt.linking.error import Group, LinkingError
from irt.scoring.change import CONTRAST_COLUMNS, reported
from irt.scoring.settings import PinnedScale


def _in_order(
    populations: Mapping[Group, Population], waves: Sequence[str], grades: Sequence[str]
) -> list[Group]:
    return sorted(populations, key=lambda group: (waves.index(group[0]), grades.index(group[1])))


def scaled_groups(figures: pd.DataFrame, scale: PinnedScale) -> pd.DataFrame:
    """The scaled counterparts of `mean`, and of SDs and errors, which take no offset."""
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
    """`link_se` and `total_se` are of the distance from the reference group, or from a starting bank's zero.

    `mean_se` is the fit's own and overlaps `link_se`. `total_se` counts what they share once.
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
    """Each grade over every pair of waves, since the errors of steps do not add up to that of their sum."""
    groups = _in_order(populations, waves, grades)
    rows = []
    for grade in grades:
        for origin, target in combinations([group for group in groups if group[1] == grade], 2):
            change = reported(errors.between_means(populations, origin, target), scale.points)
            rows.append((grade, origin[0], target[0], populations[origin].n, populations[target].n, *change))
    columns = ["grade", "from_wave", "to_wave", "n_from", "n_to", "change", "change_se", *CONTRAST_COLUMNS]
    return pd.DataFrame(rows, columns=columns)
