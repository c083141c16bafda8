"""The priors a user can state, written as in a paper: `half-normal(2)`, `beta(5, 17)`."""

import math
import re
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Annotated, Any, Literal, NamedTuple, Self

import pandas as pd
from pydantic import AfterValidator, PositiveFloat

from irt.files.parameters import read_item_parameters
from irt.files.table import Source
from irt.models.item import Item
from irt.settings import Settings

# The arguments of each kind. All but `mean` must be positive.
_ARGUMENTS = {
    "flat": (),
    "normal": ("mean", "sd"),
    "lognormal": ("mean", "sd"),
    "logit-normal": ("mean", "sd"),
    "half-normal": ("scale",),
    "half-cauchy": ("scale",),
    "inverse-gamma": ("shape", "rate"),
    "beta": ("alpha", "beta"),
}
ESTIMATED = "estimated"
TYPICAL_LOGIT_C = -1.4


class Prior(NamedTuple):
    kind: str
    arguments: tuple[float, ...]
    estimated: bool
    """The mean is a parameter of the model, and so is not among the arguments."""

    @classmethod
    def parse(cls, text: str) -> Self:
        kind, *words = re.split(r"[\s(),]+", text.strip().lower().rstrip(") "))
        estimated = words[:1] == [ESTIMATED]
        return cls(kind, tuple(float(word) for word in words[estimated:]), estimated)


def _one_of(*kinds: str, may_estimate: str = "") -> Any:
    forms = [f"{kind}({', '.join(_ARGUMENTS[kind])})".removesuffix("()") for kind in kinds]

    def check(text: str) -> str:
        kind, arguments, estimated = Prior.parse(text)
        if kind not in kinds or len(arguments) + estimated != len(_ARGUMENTS[kind]):
            raise ValueError(f"write one of {'; '.join(forms)}")
        if estimated and kind != may_estimate:
            raise ValueError(f"only the mean of a lognormal slope or of a logit-normal c can be {ESTIMATED}")
        for name, value in zip(_ARGUMENTS[kind][estimated:], arguments, strict=True):
            if not math.isfinite(value) or (name != "mean" and value <= 0):
                raise ValueError(f"{value} cannot be the {name} of {kind}")
        return text

    return AfterValidator(check)


_SLOPES = ("lognormal", "half-normal", "half-cauchy", "inverse-gamma", "flat")


class Priors(Settings):
    """Item priors hold in the standard units of the item's home group, so they say nothing about growth."""

    slope: Annotated[str, _one_of(*_SLOPES, may_estimate="lognormal")] = "lognormal(estimated, 0.6)"
    """`inverse-gamma` is a prior on the slope's square."""
    location: Annotated[str, _one_of("normal", "flat")] = "normal(0, 2.5)"
    location_on: Literal["intercept", "difficulty"] = "intercept"
    c: Annotated[str, _one_of("logit-normal", "beta", may_estimate="logit-normal")] = (
        "logit-normal(-1.4, 0.5)"
    )
    d: Annotated[str, _one_of("logit-normal", "beta")] = "logit-normal(3, 0.5)"
    e: Annotated[str, _one_of("lognormal")] = "lognormal(0, 0.25)"
    groups: Literal["weak", "flat"] = "weak"
    difficulties: dict[str, tuple[tuple[float, PositiveFloat], ...]] = {}  # noqa: RUF012
    """For single items, in place of `location`: the mean and SD of each difficulty, on the fit's scale."""

    @classmethod
    def flat(cls) -> Self:
        """For comparison with maximum likelihood. c, d and e keep their priors, which they need."""
        return cls(slope="flat", location="flat", groups="flat")

    def informed_by(self, items: Iterable[Item] | Mapping[str, Item] | Source, sd: float = 0.3) -> Self:
        """Centres the difficulties of `items`, or of a table of them, on their values, with this `sd`."""
        if isinstance(items, str | PathLike | pd.DataFrame):
            items = read_item_parameters(items)
        earlier = items.values() if isinstance(items, Mapping) else items
        difficulties = {item.item_id: [(b, sd) for b in item.b] for item in earlier}
        return self.checked({**self.model_dump(), "difficulties": difficulties | self.difficulties})
