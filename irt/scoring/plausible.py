"""Plausible values: draws of each student's ability that carry the uncertainty of items and groups too."""

from collections.abc import Mapping

import numpy as np

from irt.errors import InputError
from irt.inference.result import Fit
from irt.responses import Responses
from irt.scoring.posterior import draw_nodes, fitted_groups, spread_draws

# On a grid this fine, spreading a draw evenly over its node's width adds under 0.2% to the posterior SD.
_FINENESS = 5


def plausible_values(
    groups: Mapping[str, Responses], fit: Fit, *, draws: int = 5, seed: int | None = None
) -> dict[str, np.ndarray]:
    """Returns each group's theta[student, draw], for statistics of groups. It is NaN without answers.

    Args:
        groups: The answers of each of the fit's groups.
        fit: An MCMC fit. Column m of every group uses the same posterior draw, so Rubin's rules apply.
        draws, seed: The number of values for each student, and the seed, which defaults to the fit's.
    """
    if fit.draws is None:
        raise InputError("Plausible values need posterior draws, and a map fit has none. Fit with mcmc.")
    rng = np.random.default_rng(fit.seed if seed is None else seed)
    chosen = spread_draws(fit, draws)
    values = {label: np.full((len(responses), draws), np.nan) for label, responses in groups.items()}
    for group in fitted_groups(groups, fit, _FINENESS):
        for batch, tables in group.log_table_batches(chosen):
            columns, theta = range(draws)[batch], group.theta_draws(chosen[batch])
            for chunk in group.chunks():
                rows = group.rows[chunk.students]
                for column, table, grid in zip(columns, tables.swapaxes(0, 1), theta, strict=True):
                    nodes = draw_nodes(rng, group.posterior(chunk, table)[0])
                    spread = (grid[1] - grid[0]) * rng.uniform(-0.5, 0.5, len(rows))
                    values[group.label][rows, column] = grid[nodes] + spread
    return values
