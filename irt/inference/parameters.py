"""The free item and group parameters on the fit's scale, by name, and the estimates made from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from irt.inference.coordinates import constrain, on_common_scale
from irt.inference.design import Design
from irt.inference.mode import Mode
from irt.inference.result import Population, parameter_name
from irt.models.item import Item


@dataclass(frozen=True, eq=False)
class Parameters:
    """Slots are places in the padded vector, whose layout the values on the fit's scale share."""

    design: Design

    def _group_slots(self, group: int) -> np.ndarray:
        return 2 + group + np.array([0, self.design.layout.groups])

    @cached_property
    def slots(self) -> dict[str, int]:
        """What is constant is left out here, by name, so that a NaN diagnostic always means a fault."""
        design, slots = self.design, {}
        varies = {"free": True, "common": bool(design.arrays.common_free), "unit": False}
        for item_id in design.free_ids:
            spec = design.specs[item_id]
            for name, slot in zip(spec.parameter_names, design.slots(item_id), strict=True):
                if name != "slope" or varies[spec.family.slope]:
                    slots[parameter_name(name, item_id)] = slot
        for group, label in enumerate(design.groups):
            free = design.arrays.groups.shift_free[group], design.arrays.groups.ratio_free[group]
            for name, slot, is_free in zip(("mean", "sd"), self._group_slots(group), free, strict=True):
                if is_free:
                    slots[parameter_name(name, label)] = slot
        return slots

    @property
    def names(self) -> list[str]:
        return list(self.slots)

    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def _all_values(self, points: np.ndarray) -> np.ndarray:
        layout, arrays = self.design.layout, self.design.arrays
        values = constrain(layout, arrays, self.design.padded(points))
        parts = [values.centre[..., None], values.common_slope[..., None], values.mean, values.sd]
        for bucket, own, item_values in zip(layout.buckets, arrays.items, values.items, strict=True):
            parts += on_common_scale(bucket, own, item_values, values.mean, values.sd)
        return np.concatenate(parts, axis=-1)

    def at(self, points: np.ndarray) -> np.ndarray:
        """[..., parameter] for points[..., free coordinate]."""
        return self._all_values(points)[..., list(self.slots.values())]

    def covariance_at(self, mode: Mode) -> np.ndarray:
        """By the delta method."""
        step = 1e-4 * mode.root.T
        change = (self.at(mode.point + step) - self.at(mode.point - step)) / 2e-4
        return change.T @ change

    def estimates(
        self, values: np.ndarray, covariance: np.ndarray
    ) -> tuple[dict[str, Item], dict[str, Population]]:
        design = self.design
        everything = np.zeros(design.layout.starts[-1])
        everything[self._group_slots(0)[1] : design.layout.starts[0]] = 1
        place = np.full(len(everything), -1)
        free = list(self.slots.values())
        everything[free], place[free] = values, np.arange(len(free))
        bordered = np.pad(covariance, (0, 1))

        def covariance_of(slots: np.ndarray) -> np.ndarray:
            return bordered[np.ix_(place[slots], place[slots])]

        answered = pd.DataFrame([test.answered for test in design.groups.values()]).sum()
        items = dict(design.fixed)
        for item_id in design.free_ids:
            spec, slots = design.specs[item_id], design.slots(item_id)
            slope, *rest = everything[slots].tolist()
            if place[slots[0]] < 0:
                slope = 1.0 if spec.family.slope == "unit" else float(design.arrays.common_slope)
            steps = spec.categories - 1
            items[item_id] = Item(
                item_id,
                spec.model,
                spec.scores,
                slope=slope,
                intercepts=tuple(rest[:steps]),
                **dict(zip(spec.family.shape, rest[steps:], strict=True)),
                n=int(answered[item_id]),
                covariance=covariance_of(slots),
            )
        groups = {}
        for group, (label, test) in enumerate(design.groups.items()):
            slots = self._group_slots(group)
            errors = np.sqrt(np.diag(covariance_of(slots)))
            groups[label] = Population(len(test), *everything[slots].tolist(), *errors.tolist())
        return items, groups


def with_one_slope(items: dict[str, Item], design: Design) -> tuple[dict[str, Item], float | None]:
    """The 1PL's common slope, and items that carry it to the last bit rather than to within rounding."""
    tied = [items[item_id] for item_id in design.free_ids if items[item_id].family.slope == "common"]
    if not tied:
        banked = any(item.family.slope == "common" for item in items.values())
        return items, float(design.arrays.common_slope) if banked else None
    return items | {item.item_id: replace(item, slope=tied[0].slope) for item in tied}, tied[0].slope
