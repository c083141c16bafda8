"""How often a student's level is their true one, and how often a second paper would give the same level."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from irt.results.breakdowns import EVERYONE
from irt.scoring.means import GROUP
from irt.scoring.settings import PinnedScale

CLASSIFICATION_COLUMNS = [*GROUP, "n", "level", "accuracy", "consistency"]


def classification_table(students: pd.DataFrame, scale: PinnedScale, waves: Sequence[str]) -> pd.DataFrame:
    """Follows Rudner (2005): a student's true score is normal about their score, with its standard error.

    Each group has a row for all levels together, and one for the cut below each level but the lowest.
    """
    rows = []
    scored = students[students["theta"].notna() & bool(scale.levels)]
    for (wave, grade), own in scored.groupby(GROUP, observed=True, sort=False):
        # A score is rounded before it meets a cut, so the cut lies half a step lower for unrounded ones.
        cuts = np.array(scale.in_wave(wave, waves).cuts[grade])[:, None] - 0.5 / 10**scale.decimals
        distance = scale.mean + scale.points * own["theta"].to_numpy(float) - cuts
        above = ndtr(distance / own["scaled_se"].to_numpy(float))
        reached = pd.Categorical(own["level"], scale.levels).codes
        weights = own["weight"].fillna(1) if "weight" in own else None
        decisions = {EVERYONE: (above, reached)}
        decisions |= {name: (above[[cut]], reached > cut) for cut, name in enumerate(scale.levels[1:])}
        for name, (beyond, given) in decisions.items():
            chances = -np.diff(beyond, axis=0, prepend=1, append=0)
            figures = chances[given.astype(int), np.arange(len(own))], (chances**2).sum(axis=0)
            rows.append((wave, grade, len(own), name, *np.average(figures, axis=1, weights=weights)))
    return pd.DataFrame(rows, columns=CLASSIFICATION_COLUMNS)
