"""Linking constants from the items that two calibrations share (Kolen and Brennan, 2004, chapter 6)."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Self, get_args

import numpy as np
import scipy  # Its submodules load on first use.
from pydantic import Field

from irt.errors import InputError
from irt.models.item import Item, log_probabilities
from irt.settings import Settings

LinkMethod = Literal["mean-mean", "mean-sigma", "haebara", "stocking-lord"]
METHODS: tuple[LinkMethod, ...] = get_args(LinkMethod)


class Link(NamedTuple):
    """The change of scale theta_to = stretch * theta_from + shift. Textbooks call the two A and B."""

    stretch: float
    shift: float

    def inverse(self) -> Self:
        return type(self)(1 / self.stretch, -self.shift / self.stretch)


class Quadrature(Settings):
    """Where the curve methods compare curves: equally spaced points on [-4, 4] of the target scale."""

    points: int = Field(40, ge=2, le=1000)
    weights: Literal["uniform", "normal"] = "uniform"
    symmetric: bool = False
    """Whether the curves are also compared on the source scale."""

    def grid(self) -> tuple[np.ndarray, np.ndarray]:
        theta = np.linspace(-4, 4, self.points)
        weights = np.exp(-(theta**2) / 2) if self.weights == "normal" else np.ones_like(theta)
        return theta, weights / weights.sum()


class _Curves:
    """The curves that a method compares, evaluated for all items of a kind at once."""

    def __init__(self, kinds: Iterable[Sequence[Item]], method: LinkMethod) -> None:
        self._kinds = [(kind[0], np.array([item.vector for item in kind]).T[..., None]) for kind in kinds]
        self._summed = method == "stocking-lord"

    def __call__(self, theta: np.ndarray) -> np.ndarray:
        """Returns an array of shape [curve, point]."""
        kinds = [np.exp(log_probabilities(spec, vectors, theta)) for spec, vectors in self._kinds]
        if self._summed:
            return np.sum([np.arange(len(p)) @ p.sum(axis=1) for p in kinds], axis=0, keepdims=True)
        # A right-or-wrong item has one curve, as in plink; its other is the mirror image.
        return np.concatenate([p[1] if len(p) == 2 else p.reshape(-1, len(theta)) for p in kinds])


def _by_moments(
    source: Sequence[Item], target: Sequence[Item], method: LinkMethod, stretch: float | None
) -> Link:
    if any(item.slope == 0 for item in (*source, *target)):
        raise InputError(f"An item with slope 0 has no difficulty, so {method} cannot use it.")
    b_source, b_target = (np.concatenate([item.b for item in items]) for items in (source, target))
    if stretch is None:
        if method == "mean-mean":
            above, below = (float(np.mean([item.a for item in items])) for items in (source, target))
        else:
            above, below = (b.std() if np.ptp(b) else 0.0 for b in (b_target, b_source))
        if not above * below > 0:
            needed = "slopes of one sign" if method == "mean-mean" else "difficulties that differ"
            raise InputError(f"{method} needs shared items with {needed}. Choose another method.")
        stretch = float(above / below)
    return Link(stretch, float(b_target.mean() - stretch * b_source.mean()))


def _rough_link(source: Sequence[Item], target: Sequence[Item]) -> Link:
    """Returns a starting value. It avoids difficulties, since a flat item's can be arbitrarily large."""
    old, new = (
        np.array([(item.slope, np.mean(item.intercepts)) for item in items]) for items in (source, target)
    )
    if not (old[:, 0].any() and new[:, 0].any()):
        raise InputError("Every shared item has slope 0, so the items say nothing about the scale.")
    stretch = np.linalg.norm(old[:, 0]) / np.linalg.norm(new[:, 0])
    return Link(float(stretch), new[:, 0] @ (old[:, 1] - new[:, 1]) / (new[:, 0] @ new[:, 0]))


def _by_curves(
    source: Sequence[Item],
    target: Sequence[Item],
    method: LinkMethod,
    quadrature: Quadrature,
    stretch: float | None,
) -> Link:
    theta, weights = quadrature.grid()
    kinds = defaultdict(list)
    for old, new in zip(source, target, strict=True):
        kinds[old.model, new.model, old.categories].append((old, new))
    source_curves, target_curves = (
        _Curves(([pair[side] for pair in pairs] for pairs in kinds.values()), method) for side in (0, 1)
    )
    at_source, at_target = source_curves(theta), target_curves(theta)

    def as_link(free: np.ndarray) -> Link:
        return Link(stretch or float(np.exp(free[1])), float(free[0]))

    def gaps(free: np.ndarray) -> np.ndarray:
        link = as_link(free)
        gap = [at_target - source_curves((theta - link.shift) / link.stretch)]
        if quadrature.symmetric:
            gap.append(at_source - target_curves(link.stretch * theta + link.shift))
        return (np.array(gap) * np.sqrt(weights)).ravel()

    rough = _rough_link(source, target)
    start = [rough.shift] if stretch else [rough.shift, np.log(rough.stretch)]
    return as_link(scipy.optimize.least_squares(gaps, start, ftol=1e-12, gtol=1e-14).x)


def require_same_kind(first: Item, second: Item) -> None:
    if first.categories != second.categories:
        raise InputError(
            f"Item {first.item_id} has {first.categories} scores in one calibration and {second.categories} "
            "in the other, so it is not the same item. Give one of them another id."
        )


def linking_constants(
    source: Mapping[str, Item],
    target: Mapping[str, Item],
    method: LinkMethod = "stocking-lord",
    quadrature: Quadrature = Quadrature(),  # noqa: B008
    stretch: float | None = None,
) -> Link:
    """Returns the link that carries one calibration's scale onto another's, from the items that they share.

    Args:
        source, target: The items by id, on the scale to leave and on the scale to reach.
        method: One of METHODS.
        quadrature: Where Haebara's and Stocking and Lord's methods compare the curves.
        stretch: If given, only the shift is estimated. For Rasch and 1PL items it is their ratio of slopes.
    """
    if method not in METHODS:
        raise InputError(f"There is no linking method {method!r}. Choose from {', '.join(METHODS)}.")
    shared = sorted(source.keys() & target.keys())
    if not shared:
        raise InputError("The two calibrations share no item id, so nothing links them.")
    for item_id in shared:
        require_same_kind(source[item_id], target[item_id])
    old, new = ([items[item_id] for item_id in shared] for items in (source, target))
    if stretch is None and all(item.family.slope != "free" for item in (*old, *new)):
        stretch = _rough_link(old, new).stretch
    if method in ("mean-mean", "mean-sigma"):
        return _by_moments(old, new, method, stretch)
    return _by_curves(old, new, method, quadrature, stretch)
