"""One item: what it can score and, once calibrated, its curve in the logistic metric (D = 1)."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from irt.errors import InputError
from irt.models import FAMILIES
from irt.models.family import Family

MAX_CATEGORIES = 100
# This step balances truncation against rounding in a central difference of a log-probability.
_STEP = 1e-4


@dataclass(frozen=True)
class ItemSpec:
    """An item before calibration. `model` names its family, and category k is the k-th of its `scores`."""

    item_id: str
    model: str = "2pl"
    scores: tuple[float, ...] = (0.0, 1.0)

    def __post_init__(self) -> None:
        if self.model not in FAMILIES:
            raise self._refusal(f"has the unknown model {self.model!r}. Choose from {', '.join(FAMILIES)}")
        if not 2 <= self.categories <= MAX_CATEGORIES or any(x >= y for x, y in pairwise(self.scores)):
            raise self._refusal(f"needs 2 to {MAX_CATEGORIES} different scores, in rising order")
        if self.categories > 2 and not self.family.polytomous:
            raise self._refusal(f"has {self.categories} scores, but {self.model} allows two. Use grm or gpcm")

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"Item {self.item_id} {reason}.")

    @property
    def family(self) -> Family:
        return FAMILIES[self.model]

    @property
    def categories(self) -> int:
        return len(self.scores)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return ("slope", *(f"intercept{k}" for k in range(1, self.categories)), *self.family.shape)


@dataclass(frozen=True, kw_only=True)
class Item(ItemSpec):
    """A calibrated item, with z_k = `slope` theta + `intercepts`[k]. Unlike b, these suit a flat item.

    `c` and `d` are the lower and upper asymptotes, and `e` is the 5PL's exponent.
    """

    slope: float
    intercepts: tuple[float, ...]
    c: float = 0.0
    d: float = 1.0
    e: float = 1.0
    n: int = field(default=0, compare=False)
    """The responses it was calibrated on; 0 when unknown."""
    covariance: np.ndarray | None = field(default=None, compare=False, repr=False)
    """The covariance of `vector`; None when unknown."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.intercepts) != self.categories - 1:
            raise self._refusal(f"has {self.categories} scores but {len(self.intercepts)} difficulties")
        if not np.isfinite(self.vector).all():
            raise self._refusal("has a missing or infinite parameter")
        if not (0 <= self.c < self.d <= 1 and self.e > 0):
            raise self._refusal("needs 0 <= c < d <= 1 and e > 0")
        for name, neutral in (("c", 0), ("d", 1), ("e", 1)):
            if name not in self.family.shape and getattr(self, name) != neutral:
                raise self._refusal(f"has a value for {name}, which a {self.model} item does not use")
        if self.family.ordered and any(x <= y for x, y in pairwise(self.intercepts)):
            raise self._refusal("needs thresholds in rising order")

    @property
    def a(self) -> float:
        return self.slope

    @property
    def b(self) -> tuple[float, ...]:
        return tuple(-intercept / self.slope for intercept in self.intercepts)

    @property
    def vector(self) -> np.ndarray:
        """The values of `parameter_names`."""
        return np.array([self.slope, *self.intercepts, *(getattr(self, name) for name in self.family.shape)])

    @classmethod
    def from_vector(cls, spec: ItemSpec, vector: ArrayLike, **fields: Any) -> Self:
        """The item whose `parameter_names` have the values in `vector`, with these other `fields`."""
        slope, *rest = np.asarray(vector, float).tolist()
        steps = spec.categories - 1
        fields |= zip(spec.family.shape, rest[steps:], strict=True)
        return cls(
            spec.item_id, spec.model, spec.scores, slope=slope, intercepts=tuple(rest[:steps]), **fields
        )

    def with_vector(self, vector: ArrayLike) -> Self:
        return self.from_vector(self, vector, n=self.n, covariance=self.covariance)

    def rescaled(self, stretch: float, shift: float) -> Self:
        """The same curve on the scale `stretch` theta + `shift`."""
        change = np.eye(len(self.vector))
        change[0, 0] = 1 / stretch
        change[1 : self.categories, 0] = -shift / stretch
        covariance = None if self.covariance is None else change @ self.covariance @ change.T
        return replace(self.with_vector(change @ self.vector), covariance=covariance)

    def log_probabilities(self, theta: ArrayLike) -> np.ndarray:
        """[category, *theta.shape]"""
        return log_probabilities(self, self.vector, theta)

    def probabilities(self, theta: ArrayLike) -> np.ndarray:
        return np.exp(self.log_probabilities(theta))

    def expected_category(self, theta: ArrayLike) -> np.ndarray:
        return np.tensordot(np.arange(self.categories), self.probabilities(theta), 1)

    def derivatives(self, theta: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log-probabilities with their first and second derivatives in theta."""
        below, at, above = (self.log_probabilities(np.add(theta, step)) for step in (-_STEP, 0, _STEP))
        return at, (above - below) / (2 * _STEP), (above - 2 * at + below) / _STEP**2

    def information(self, theta: ArrayLike) -> np.ndarray:
        log_p, first, _ = self.derivatives(theta)
        return (np.exp(log_p) * first**2).sum(axis=0)


def log_probabilities(spec: ItemSpec, vector: np.ndarray, theta: ArrayLike) -> np.ndarray:
    """[category, ...] for `vector`[parameter, ...], whose further axes (draws) broadcast with theta."""
    along = vector[0] * np.asarray(theta, float)
    z = np.stack([along + intercept for intercept in vector[1 : spec.categories]])
    with np.errstate(divide="ignore"):  # log(0) is right for an asymptote at 0 or 1.
        return spec.family.curve(z, *vector[spec.categories :])
