"""Coordinates in which the posterior of asymptotes is nearly Gaussian, measured around a first mode."""

from dataclasses import replace

import numpy as np

from irt.inference.design import Bend
from irt.inference.mode import Mode
from irt.inference.posterior import Posterior

_PROBE = np.array([-2.0, 2.0])


def straightened(posterior: Posterior, mode: Mode) -> Posterior:
    """Sets each item's `Bend`: see `coordinates.straighten`. The mode itself stays where it is."""
    design = posterior.design
    items = tuple(own._replace(bend=Bend(*map(np.copy, own.bend))) for own in design.arrays.items)
    places, directions = [], []
    for item_id in (item_id for item_id in design.free_ids if design.specs[item_id].family.shape):
        own = np.searchsorted(design.free_slots, design.slots(item_id))
        columns = mode.root @ mode.root[own].T
        covariance = columns[own]
        bucket, place = design.places[item_id]
        bend = items[bucket].bend
        bend.mode[:, place], bend.sd[:, place] = mode.point[own[2:]], np.sqrt(np.diag(covariance)[2:])
        bend.rates[..., place] = np.linalg.solve(covariance[2:, 2:], covariance[2:, :2])
        places += [(bend, (shape, place)) for shape in range(len(own) - 2)]
        directions += list((columns[:, 2:] / bend.sd[:, place]).T)
    bent = replace(design, arrays=design.arrays._replace(items=items))
    points = mode.point + np.multiply.outer(_PROBE, directions).reshape(-1, len(mode.point))
    heights = replace(posterior, design=bent).potentials(np.vstack([mode.point, points]))
    # How far out a Gaussian would be this low, and so the stretch that each side needs.
    depths = np.clip(np.sqrt(2 * np.maximum(heights[1:] - heights[0], 0)), 1.2, 3.5).reshape(2, -1)
    for (bend, where), depth in zip(places, depths.T, strict=True):
        equations = np.column_stack([depth * np.sign(_PROBE), np.hypot(depth, 1) - 1])
        bend.stretch[where], bend.skew[where] = np.linalg.solve(equations, _PROBE)
    return replace(posterior, design=bent)
