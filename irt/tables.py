"""Items and groups as labelled tables, in the form that is published."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from irt.errors import InputError
from irt.inference.result import Fit, Population
from irt.models.item import Item


def require_D(D: float) -> None:
    if not 1 <= D <= 2:
        raise InputError(f"D must be 1, 1.7 or another constant between 1 and 2, not {D:g}.")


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


def _unit(item: Item, D: float) -> float:
    """D exists to imitate the ogive, which therefore never carries it."""
    return D if item.family.logistic else 1


def _reported(item: Item, vector: np.ndarray, D: float) -> dict[str, np.ndarray]:
    """a, the difficulties and the shape, for vector[parameter, ...]."""
    values = [
        vector[0] / _unit(item, D),
        *(-vector[1 : item.categories] / vector[0]),
        *vector[item.categories :],
    ]
    return dict(zip(["a", *difficulty_names(item), *item.family.shape], values, strict=True))


def _row(item: Item, D: float) -> dict[str, object]:
    values = _reported(item, item.vector, D)
    row: dict[str, object] = {
        "item_id": item.item_id,
        "model": item.model,
        "scores": " ".join(f"{score:.15g}" for score in item.scores),
        "n": item.n,
        **values,
    }
    if item.covariance is not None:
        change = np.eye(len(values))
        change[0, 0] = 1 / _unit(item, D)
        steps = np.arange(1, item.categories)
        change[steps, 0], change[steps, steps] = -np.array(item.b) / item.a, -1 / item.a
        errors = np.sqrt(np.diag(change @ item.covariance @ change.T))
        row.update({f"{name}_se": error for name, error in zip(values, errors, strict=True)})
    return row


def intervals_table(fit: Fit, probability: float = 0.95, D: float = 1) -> pd.DataFrame:
    """One row for each parameter of a free item, with its highest-density interval."""
    from arviz_stats.base import array_stats

    if fit.draws is None or not 0 < probability < 1:
        raise InputError("Intervals need a sampled posterior, not a mode, and a probability between 0 and 1.")
    rows = []
    for item in (item for item in fit.items.values() if item.item_id not in fit.fixed):
        estimates = _reported(item, item.vector, D)
        for name, draws in _reported(item, fit.item_draws(item.item_id), D).items():
            rows.append((item.item_id, name, estimates[name], *array_stats.hdi(draws, probability)))
    return pd.DataFrame(rows, columns=["item_id", "parameter", "estimate", "low", "high"])


def populations_table(groups: Mapping[str, Population]) -> pd.DataFrame:
    table = pd.DataFrame(list(groups.values()), columns=Population._fields)
    table.insert(0, "grade", list(groups))
    return table
