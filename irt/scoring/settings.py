"""What a user can set about the reporting scale, and about following students between waves."""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from math import inf
from typing import Self

from pydantic import Field, model_validator

from irt.errors import InputError
from irt.settings import Settings


class Scale(Settings):
    """Scores have this `mean` and `sd` in the reference group, and are clipped to `min` and `max`."""

    mean: float = 500.0
    sd: float = Field(100.0, gt=0)
    min: float | None = None
    max: float | None = None
    decimals: int = Field(0, ge=0, le=6)
    levels: tuple[str, ...] = ()
    """The names of the achievement levels, lowest first."""
    cuts: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    """For each grade, the lowest score of each level but the first."""
    cuts_from: dict[str, dict[str, tuple[float, ...]]] = Field(default_factory=dict)
    """By wave, new cuts for some grades. They hold from that wave on."""

    @property
    def _range(self) -> tuple[float, float]:
        return -inf if self.min is None else self.min, inf if self.max is None else self.max

    @model_validator(mode="after")
    def _limits_fit(self) -> Self:
        if not self._range[0] < self.mean < self._range[1]:
            raise ValueError("the scale's mean must lie between its min and max")
        if any(limit is not None and round(limit, self.decimals) != limit for limit in (self.min, self.max)):
            raise ValueError(f"min and max must be possible scores, with at most {self.decimals} decimals")
        if self.sd * 10**self.decimals < 2:
            raise ValueError(
                f"with an sd of {self.sd:g}, rounding would hide most differences; raise decimals"
            )
        return self

    @model_validator(mode="after")
    def _cuts_fit(self) -> Self:
        if bool(self.levels) != bool(self.cuts or self.cuts_from):
            raise ValueError("levels and cuts go together: name the levels, and give each grade's cuts")
        if len(set(self.levels)) < len(self.levels):
            raise ValueError("two levels have the same name")
        for grade, cuts in chain(self.cuts.items(), *(new.items() for new in self.cuts_from.values())):
            if len(cuts) != len(self.levels) - 1 or any(x >= y for x, y in pairwise(cuts)):
                raise ValueError(
                    f"grade {grade} needs {len(self.levels) - 1} rising cuts, one fewer than levels"
                )
            if not all(self._range[0] < cut <= self._range[1] for cut in cuts):
                raise ValueError(f"a cut of grade {grade} leaves a level outside the scale's min and max")
        return self

    def in_wave(self, wave: str, waves: Sequence[str]) -> Self:
        """Returns the scale with the cuts that hold in `wave`. `waves` is the order of all waves."""
        cuts = dict(self.cuts)
        for start in waves[: waves.index(wave) + 1]:
            cuts |= self.cuts_from.get(start, {})
        return self.model_copy(update={"cuts": cuts, "cuts_from": {}})

    def check_grades(self, grades: Iterable[str]) -> None:
        if self.levels and (missing := [grade for grade in grades if grade not in self.cuts]):
            raise InputError(
                f"The scale has levels, but no cuts for grade {', '.join(missing)}. Add them to `cuts`."
            )

    def pinned(self, unit: float = 1) -> "PinnedScale":
        return PinnedScale(**{**self.model_dump(), "unit": unit})


class PinnedScale(Scale):
    unit: float = Field(gt=0)
    """The reference group's SD of theta. It is 1 except under Rasch, where theta is in logits."""

    @property
    def points(self) -> float:
        """The number of scaled points in one unit of theta."""
        return self.sd / self.unit
