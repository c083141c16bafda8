"""What one group answered, as anonymous arrays."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from irt.models.item import ItemSpec

MISSING = -1


@dataclass(frozen=True, eq=False)
class Responses:
    items: tuple[ItemSpec, ...]
    categories: np.ndarray
    """int8[student, item]: the index of each answer among its item's scores, or MISSING."""

    def __post_init__(self) -> None:
        if self.categories.dtype != np.int8 or self.categories.shape[1:] != (len(self.items),):
            raise ValueError("Responses need an int8 matrix with one column for each item.")
        if len(set(self.item_ids)) < len(self.items):
            raise ValueError("Responses name an item twice.")
        # JAX would clamp an index that is out of range, without a word.
        too_high = self.categories.max(axis=0, initial=0) >= [item.categories for item in self.items]
        if too_high.any() or self.categories.min(initial=0) < MISSING:
            raise ValueError("Responses hold a category that their item lacks.")

    def __len__(self) -> int:
        return len(self.categories)

    @property
    def item_ids(self) -> list[str]:
        return [item.item_id for item in self.items]

    @cached_property
    def answered(self) -> dict[str, int]:
        """The number of responses to each item."""
        return dict(zip(self.item_ids, (self.categories != MISSING).sum(axis=0).tolist(), strict=True))

    def of_students(self, rows: np.ndarray | slice) -> Self:
        return replace(self, categories=self.categories[rows])

    def of_items(self, item_ids: Collection[str]) -> Self:
        """Only those of its items that are in `item_ids`."""
        columns = [column for column, item_id in enumerate(self.item_ids) if item_id in item_ids]
        if len(columns) == len(self.items):
            return self
        return type(self)(tuple(self.items[column] for column in columns), self.categories[:, columns])

    def renamed(self, new_ids: Mapping[str, str]) -> Self:
        """An item under another id is calibrated afresh, which is how a drifted anchor is set free."""
        items = tuple(replace(item, item_id=new_ids.get(item.item_id, item.item_id)) for item in self.items)
        return replace(self, items=items)
