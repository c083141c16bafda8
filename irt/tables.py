"""Items and groups as labelled tables, in the form that is published."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from irt.inference.result import Population
from irt.models.item import Item


def difficulty_names(item: Item) -> list[str]:
    return ["b"] if item.categories == 2 else [f"b{k}" for k in range(1, item.categories)]


def items_table(items: Iterable[Item], D: float = 1) -> pd.DataFrame:
    """One row an item, for P = logistic(D a (theta - b)). Standard errors of b are by the delta method."""
    items = list(items)
    steps = max((item.categories - 1 for item in items if item.categories > 2), default=0)
    values = ["a", "b", *(f"b{k}" for k in range(1, steps + 1)), "c", "d", "e"]
    numbers = [name + suffix for name in values for suffix in ("", "_se")]
    table = pd.DataFrame(
        [_row(item, D) for item in items], columns=["item_id", "model", "scores", "n", *numbers]
    )
    return table.astype(dict.fromkeys(numbers, float))


def _row(item: Item, D: float) -> dict[str, object]:
    # D exists to imitate the ogive, which therefore never carries it.
    unit = 1 if item.model == "ogive" else D
    names = ["a", *difficulty_names(item), *item.family.shape]
    values = [item.a / unit, *item.b, *item.vector[item.categories :]]
    row: dict[str, object] = {
        "item_id": item.item_id,
        "model": item.model,
        "scores": " ".join(f"{score:.15g}" for score in item.scores),
        "n": item.n,
        **dict(zip(names, values, strict=True)),
    }
    if item.covariance is not None:
        change = np.eye(len(names))
        change[0, 0] = 1 / unit
        steps = np.arange(1, item.categories)
        change[steps, 0], change[steps, steps] = -np.array(item.b) / item.a, -1 / item.a
        errors = np.sqrt(np.diag(change @ item.covariance @ change.T))
        row.update({f"{name}_se": error for name, error in zip(names, errors, strict=True)})
    return row


def populations_table(groups: Mapping[str, Population]) -> pd.DataFrame:
    table = pd.DataFrame(list(groups.values()), columns=Population._fields)
    table.insert(0, "grade", list(groups))
    return table
