"""The grid of abilities, in each group's standard units, and the check that it is fine and wide enough."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from irt.gates import Gate, at_most
from irt.inference.mode import Mode, find_mode
from irt.inference.posterior import Posterior

_REACH = 5.0
# Summing a normal curve at this many of its SDs apart errs by 2e-6.
_SPACING = 1.2
_MOST_NODES = 512
_MOST_SHIFT = 0.1


class Summit(NamedTuple):
    posterior: Posterior
    mode: Mode
    log_likelihood: float
    gate: Gate


def nodes_for(information: float) -> np.ndarray:
    """For students whose items give at most this information."""
    return _nodes(_REACH, _SPACING / math.sqrt(information + 1))


def _nodes(reach: float, spacing: float) -> np.ndarray:
    return np.linspace(-reach, reach, min(max(8 * math.ceil(2 * reach / spacing / 8), 24), _MOST_NODES))


def mode_on_sound_grid(posterior: Posterior, point: np.ndarray) -> Summit:
    """Refines the grid until one that is twice as fine and twice as wide would hardly move the mode."""
    for _ in range(4):
        mode = find_mode(posterior, point)
        log_likelihood, gradient = posterior.on_finer_grid(mode.point)
        shift = float(np.linalg.norm((gradient - mode.gradient) @ mode.root))
        detail = (
            f"A grid finer and wider than {len(posterior.nodes)} abilities moves the mode by {shift:.2g} SDs."
        )
        summit = Summit(posterior, mode, log_likelihood, at_most("grid", shift, _MOST_SHIFT, detail))
        if shift < _MOST_SHIFT / 2 or len(posterior.nodes) == _MOST_NODES:
            break
        nodes = posterior.nodes
        posterior, point = (
            replace(posterior, nodes=_nodes(nodes[-1] + 1, (nodes[1] - nodes[0]) / 1.2)),
            mode.point,
        )
    return summit
