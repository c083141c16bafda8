"""Random items, and random answers that follow the items' curves exactly."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from irt.models.item import Item, ItemSpec
from irt.responses import Responses


def draw_items(
    rng: np.random.Generator, ids: Sequence[str], model: str = "2pl", categories: int = 2, centre: float = 0.0
) -> list[Item]:
    """Draws items of ordinary quality for students whose mean ability is `centre`."""
    return [
        _draw_item(rng, ItemSpec(id_, model, tuple(map(float, range(categories)))), centre) for id_ in ids
    ]


def _draw_item(rng: np.random.Generator, spec: ItemSpec, centre: float) -> Item:
    slope = {"free": rng.lognormal(0.15, 0.25), "common": 1.2, "unit": 1.0}[spec.family.slope]
    steps = np.cumsum(rng.uniform(0.5, 1.1, spec.categories - 1))
    difficulties = centre + rng.normal(0, 0.9 if spec.categories == 2 else 0.6) + steps - steps.mean()
    shape: dict[str, Any] = {
        "c": rng.uniform(0.1, 0.3),
        "d": rng.uniform(0.9, 0.98),
        "e": rng.lognormal(0, 0.2),
    }
    return Item(
        spec.item_id,
        spec.model,
        spec.scores,
        slope=slope,
        intercepts=tuple((-slope * difficulties).tolist()),
        **{name: shape[name] for name in spec.family.shape},
    )


def draw_categories(rng: np.random.Generator, probabilities: np.ndarray) -> np.ndarray:
    """Draws one category for each column of probabilities[category, ...]."""
    below = np.cumsum(probabilities[:-1], axis=0)
    return (rng.random(below.shape[1:]) > below).sum(axis=0, dtype=np.int8)


def draw_responses(rng: np.random.Generator, items: Sequence[Item], theta: np.ndarray) -> Responses:
    columns = [draw_categories(rng, item.probabilities(theta)) for item in items]
    specs = tuple(ItemSpec(item.item_id, item.model, item.scores) for item in items)
    return Responses(specs, np.stack(columns, axis=1))
