"""The free item and group parameters on the fit's scale, by name, and the estimates made from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from irt.inference.coordinates import constrain, on_common_scale
from irt.inference.design import SCALARS, Design
from irt.inference.mode import Mode
from irt.inference.result import Fit, Population, parameter_name
from irt.models.item import Item


@dataclass(frozen=True, eq=False)
class Parameters:
    design: Design

    @cached_property
    def slots(self) -> dict[str, int]:
        """Their places in the padded vector. Constants are left out, so a NaN diagnostic means a fault."""
        design, slots = self.design, {}
        varies = {"free": True, "common": bool(design.arrays.common_free), "unit": False}
        for item_id in design.free_ids:
            spec = design.specs[item_id]
            for name, slot in zip(spec.parameter_names, design.slots(item_id), strict=True):
                if name != "slope" or varies[spec.family.slope]:
                    slots[parameter_name(name, item_id)] = slot
        for group, label in enumerate(design.groups):
            if design.arrays.groups.shift_free[group]:
                slots[parameter_name("mean", label)] = SCALARS + group
            if design.arrays.groups.ratio_free[group]:
                slots[parameter_name("sd", label)] = SCALARS + design.structure.groups + group
        return slots

    @property
    def names(self) -> list[str]:
        return list(self.slots)

    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def at(self, points: np.ndarray) -> np.ndarray:
        """[..., parameter] for points[..., free coordinate]."""
        structure, arrays = self.design.structure, self.design.arrays
        vectors = np.zeros((*points.shape[:-1], structure.starts[-1]))
        vectors[..., self.design.free_slots] = points
        values = constrain(structure, arrays, vectors)
        parts = [vectors[..., :SCALARS], values.mean, values.sd]
        for bucket, own, item_values in zip(structure.buckets, arrays.items, values.items, strict=True):
            parts += on_common_scale(bucket, own, item_values, values.mean, values.sd)
        return np.concatenate(parts, axis=-1)[..., list(self.slots.values())]

    def covariance_at(self, mode: Mode) -> np.ndarray:
        """Carries the mode's curvature over to the parameters, by the delta method."""
        step = 1e-4 * mode.root.T
        change = (self.at(mode.point + step) - self.at(mode.point - step)) / 2e-4
        return change.T @ change

    def as_fit(self, values: np.ndarray, covariance: np.ndarray, **fields: Any) -> Fit:
        """The fit whose estimates are `values`, with these other `fields`."""
        design, place = self.design, {name: number for number, name in enumerate(self.slots)}
        bordered = np.pad(covariance, (0, 1))

        def estimates(owner: str, names: Sequence[str], constants: object) -> tuple[list[float], np.ndarray]:
            own = np.array([place.get(parameter_name(name, owner), -1) for name in names])
            return np.where(own < 0, np.array(constants), values[own]).tolist(), bordered[np.ix_(own, own)]

        answered = pd.DataFrame([test.answered for test in design.groups.values()]).sum()
        items, groups = dict(design.fixed), {}
        # Every 1PL item takes the first one's slope, so that they agree to the last bit.
        tied = [item_id for item_id, spec in design.specs.items() if spec.family.slope == "common"]
        first = [item_id for item_id in tied if item_id not in design.fixed] or tied
        common = estimates(first[0], ["slope"], design.arrays.common_slope)[0][0] if tied else None
        for item_id in design.free_ids:
            spec = design.specs[item_id]
            (slope, *rest), own = estimates(item_id, spec.parameter_names, 1.0)
            vector = np.array([common if spec.family.slope == "common" else slope, *rest])
            items[item_id] = Item.from_vector(spec, vector, n=int(answered[item_id]), covariance=own)
        for label, test in design.groups.items():
            moments, own = estimates(label, ("mean", "sd"), (0.0, 1.0))
            groups[label] = Population(len(test), *moments, *np.sqrt(np.diag(own)).tolist())
        labelled = pd.DataFrame(covariance, self.names, self.names)
        return Fit(items, frozenset(design.fixed), groups, labelled, common_slope=common, **fields)
