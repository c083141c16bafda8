"""The grid of abilities, in each group's standard units, and the check that it is fine and wide enough."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from irt.gates import Gate, at_most
from irt.inference.mode import Mode, find_mode
from irt.inference.posterior import Posterior

_REACH = 5.0
# Summing a normal curve at this many of its SDs apart errs by at most 3e-4, in either direction.
_SPACING = 1.5
_MAX_NODES = 512
_MAX_SHIFT = 0.1


class ModeOnGrid(NamedTuple):
    posterior: Posterior
    mode: Mode
    log_likelihood: float
    gate: Gate


def nodes_for(information: float) -> np.ndarray:
    """For students whose items give at most this information."""
    return _nodes(_REACH, _SPACING / math.sqrt(information + 1))


def _nodes(reach: float, spacing: float) -> np.ndarray:
    return np.linspace(-reach, reach, min(max(8 * math.ceil(2 * reach / spacing / 8), 24), _MAX_NODES))


def mode_on_sound_grid(posterior: Posterior, point: np.ndarray) -> ModeOnGrid:
    """Refines the grid until one that is twice as fine and twice as wide would hardly move the mode."""
    for _ in range(4):
        mode = find_mode(posterior, point)
        found = ModeOnGrid(posterior, mode, *check_grid(posterior, mode.point, mode.root))
        if found.gate.value < _MAX_SHIFT / 2 or len(posterior.nodes) == _MAX_NODES:
            break
        nodes, point = posterior.nodes, mode.point
        posterior = replace(posterior, nodes=_nodes(nodes[-1] + 1, (nodes[1] - nodes[0]) / 1.2))
    return found


def check_grid(posterior: Posterior, point: np.ndarray, root: np.ndarray) -> tuple[float, Gate]:
    """The log-likelihood on the finer grid, and how far that grid would move the estimates."""
    log_likelihood, gradient = posterior.on_finer_grid(point)
    shift = float(np.linalg.norm((gradient - posterior.exact_at(point)[1]) @ root))
    detail = (
        f"A grid finer and wider than {len(posterior.nodes)} abilities moves the estimates by {shift:.2g} "
        "posterior SDs."
    )
    if not shift <= _MAX_SHIFT:
        detail += " Some item is extremely steep: look for a column that repeats another, or holds a total."
    return log_likelihood, at_most("grid", shift, _MAX_SHIFT, detail)
