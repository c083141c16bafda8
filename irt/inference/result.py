"""A fit: one posterior with its diagnostics, seed and input fingerprint."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from irt.gates import Gate, blocking
from irt.models.item import Item

if TYPE_CHECKING:
    from arviz import InferenceData

_DIAGNOSTICS = ["r_hat", "ess_bulk", "ess_tail"]


class Population(NamedTuple):
    """A group's normal distribution of ability, on the fit's scale."""

    n: int
    mean: float
    sd: float
    mean_se: float
    sd_se: float

    def rescaled(self, stretch: float, shift: float) -> Population:
        return Population(self.n, stretch * self.mean + shift, *(stretch * value for value in self[2:]))


class Attempt(NamedTuple):
    """One stretch of sampling and the worst diagnostics at its end."""

    sampler: str
    steps: int
    draws: int
    acceptance: float
    divergences: int
    r_hat: float
    ess: float


def parameter_name(parameter: str, owner: str) -> str:
    """Such as `slope[M1]`, `intercept1[M1]`, `c[M1]`, `mean[G5]` or `sd[G5]`."""
    return f"{parameter}[{owner}]"


@dataclass(frozen=True, eq=False)
class Fit:
    items: dict[str, Item]
    """The free and the fixed items, on the fit's scale."""
    fixed: frozenset[str]
    groups: dict[str, Population]
    covariance: pd.DataFrame
    """The covariance of every free item and group parameter, labelled by `parameter_name`."""
    draws: np.ndarray | None = None
    """[chain, draw, parameter] in the order of `covariance`; None for a mode."""
    diagnostics: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_DIAGNOSTICS, dtype=float))
    """One row for each parameter. It is empty for a mode."""
    attempts: tuple[Attempt, ...] = ()
    gates: tuple[Gate, ...] = ()
    log_likelihood: float = math.nan
    """The marginal log-likelihood at the mode."""
    common_slope: float | None = None
    method: str = "map"
    seed: int = 0
    fingerprint: str = ""

    @property
    def promotable(self) -> bool:
        return self.draws is not None and bool(self.gates) and not blocking(self.gates)

    def rescaled(self, stretch: float, shift: float) -> Fit:
        """The same fit on the scale `stretch` theta + `shift`, where `stretch` is positive.

        Fixed items move too. The gates and diagnostics remain those of the original fit.
        """

        def linear_part(values: np.ndarray) -> np.ndarray:
            return self._moved(values, stretch, shift) - self._moved(0 * values[0], stretch, shift)

        names = self.covariance.index
        return replace(
            self,
            items={item_id: item.rescaled(stretch, shift) for item_id, item in self.items.items()},
            groups={label: group.rescaled(stretch, shift) for label, group in self.groups.items()},
            covariance=pd.DataFrame(linear_part(linear_part(self.covariance.to_numpy()).T), names, names),
            draws=None if self.draws is None else self._moved(self.draws, stretch, shift),
            common_slope=self.common_slope and self.common_slope / stretch,
        )

    def _moved(self, values: np.ndarray, stretch: float, shift: float) -> np.ndarray:
        """values[..., parameter] on the new scale. A slope that is not a parameter is a constant."""
        moved, names = values.copy(), self.covariance.index
        for column, name in enumerate(names):
            parameter, _, owner = name[:-1].partition("[")
            if parameter == "slope":
                moved[..., column] /= stretch
            elif parameter in ("mean", "sd"):
                moved[..., column] = stretch * values[..., column] + shift * (parameter == "mean")
            elif parameter.startswith("intercept"):
                own = parameter_name("slope", owner)
                slope = values[..., names.get_loc(own)] if own in names else self.items[owner].slope
                moved[..., column] -= slope * shift / stretch
        return moved

    def _draws_of(self, owner: str, parameters: tuple[str, ...], estimates: np.ndarray) -> np.ndarray:
        if self.draws is None:
            return estimates[:, None]
        pooled = self.draws.reshape(-1, self.draws.shape[-1])
        columns = self.covariance.index.get_indexer([parameter_name(name, owner) for name in parameters])
        return np.where(columns[:, None] >= 0, pooled.T[columns], estimates[:, None])

    def item_draws(self, item_id: str) -> np.ndarray:
        """[parameter, draw] of the item's `vector`. Fixed values repeat; a mode is a single draw."""
        item = self.items[item_id]
        return self._draws_of(item_id, item.parameter_names, item.vector)

    def group_draws(self, group: str) -> np.ndarray:
        """[2, draw]: the mean and the SD, in step with `item_draws`."""
        population = self.groups[group]
        return self._draws_of(group, ("mean", "sd"), np.array([population.mean, population.sd]))

    def to_inference_data(self) -> InferenceData:
        """One variable for each kind of parameter, along a dimension of item ids or group labels.

        Beside the slopes and intercepts it holds `a`, and `b` or `b1`, `b2`, ..., all for D = 1.
        """
        from irt.inference.arviz_loader import az

        if self.draws is None:
            return az.InferenceData()
        variables = self._variables()
        return az.from_dict(
            {name: values for name, _, _, values in variables},
            coords={dimension: owners for _, dimension, owners, _ in variables},
            dims={name: [dimension] for name, dimension, _, _ in variables},
            posterior_attrs=self._attributes,
        )

    def to_netcdf(self, path: str | PathLike[str]) -> None:
        """Writes `to_inference_data()` for `arviz.from_netcdf`, without the slow import of ArviZ."""
        import h5netcdf

        with h5netcdf.File(path, "w") as file:
            group = file.create_group("posterior")
            group.attrs.update(self._attributes)
            for name, dimension, owners, values in self._variables():
                labels = np.arange(len(values)), np.arange(values.shape[1]), np.array(owners, "T")
                dimensions = ("chain", "draw", dimension)
                for own, coordinate in zip(dimensions, labels, strict=True):
                    if own not in group.dimensions:
                        group.dimensions[own] = len(coordinate)
                        group.create_variable(own, (own,), data=coordinate)
                group.create_variable(name, dimensions, data=values)

    @property
    def _attributes(self) -> dict[str, str]:
        return {"seed": str(self.seed), "fingerprint": self.fingerprint}

    def _variables(self) -> list[tuple[str, str, list[str], np.ndarray]]:
        """Each variable's name, its last dimension, the labels along that, and values[chain, draw, label]."""
        assert self.draws is not None, "A mode has no draws."
        drawn: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for column, name in enumerate(self.covariance.index):
            parameter, _, owner = name[:-1].partition("[")
            drawn[parameter][owner] = values = self.draws[..., column]
            if parameter == "slope":
                drawn["a"][owner] = values
            elif parameter.startswith("intercept"):
                item = self.items[owner]
                step = parameter.removeprefix("intercept") if item.categories > 2 else ""
                drawn[f"b{step}"][owner] = -values / drawn["slope"].get(owner, item.slope)
        kinds = {"mean": "group", "sd": "group"}
        return [
            (name, f"{name}_{kinds.get(name, 'item')}", list(owners), np.stack(list(owners.values()), -1))
            for name, owners in drawn.items()
            if owners
        ]
