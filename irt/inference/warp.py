"""Maps from the sampler's positions, which should be standard normal, to the model's coordinates.

With few responses, or with asymptotes, an item's posterior is skewed and lies along a curved ridge. A warp
follows that by placing each of an item's coordinates given its earlier ones, like a small autoregressive flow
(Papamakarios, Pavlakou and Murray, 2017). Between items it keeps the correlations at the mode.

A bundle is the coordinates of one item, or a lone coordinate. An innovation is what is left of a coordinate,
given the earlier ones of its bundle.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from irt.inference.design import Design
from irt.inference.mode import Mode
from irt.models.family import Array

# An item's later coordinates bend with its first few only, so the cost is linear in its categories.
_LEADS = 4
# The quadratic terms level off at _REACH SDs, and a skew sets in over _TURN SDs.
_REACH, _TURN = 5.0, 2.0
# Under a standard normal, the mean of hypot(z, _TURN).
_MEAN_TURN = 2.22
# Ridges are nearly straight in the slope and in the odds of c and of 1 - d, not in their logarithms.
_CURLS = {"slope": 1.0, "c": 1.0, "d": -1.0}
_STRAIGHT = 1e-9
# Beyond this exponent a ridge goes straight on, or one ridge built on another would overflow.
_MAX_CURL = 3.0
# The fit is by RMSProp, damped so that small gradients take small steps, and clipped against a wild draw.
_STEPS, _RATE, _MEMORY, _DAMPING, _CLIP = 150, 0.06, 0.95, 0.3, 5.0
# With more coordinates, reading the mixing matrix is most of a step. float32 errs by a millionth of an SD.
_LARGE = 500


class Transformed(NamedTuple):
    points: Array
    log_volume: Array
    backpropagate: Callable[[np.ndarray], np.ndarray]
    """Turns a potential's gradient in the points into the gradient of potential - log_volume in positions."""


Transform = Callable[[Array], Transformed]
Gradient = Callable[[np.ndarray, Transformed], np.ndarray]


def whitening(mode: Mode) -> Transform:
    return lambda position: Transformed(mode.point + position @ mode.root.T, 0.0, lambda by: by @ mode.root)


class _Coordinate(NamedTuple):
    """One coordinate of every bundle, [chain, bundle], with what its derivatives need."""

    value: Array
    """In SDs from the mode."""
    ridge: Array
    climb: Array
    """The derivative of `ridge` in the value."""
    soft: Array
    features: Array
    scale: Array
    skewed: Array
    rise: Array
    """The derivative of `skewed` in the innovation."""
    turn: Array


@dataclass(frozen=True, eq=False)
class Warp:
    """Arrays are [coordinate, bundle], padded to the longest."""

    centre: np.ndarray
    sd: np.ndarray
    mix: np.ndarray
    """Maps a position to its innovations."""
    slots: np.ndarray
    regression: np.ndarray
    """[coordinate, earlier coordinate, bundle], at the mode."""
    spread: np.ndarray
    curl: np.ndarray
    weights: list[np.ndarray]
    """For each coordinate, [weight, bundle]: those of its skew, its log scale and its shift."""

    @classmethod
    def around(cls, design: Design, mode: Mode) -> "Warp":
        """A warp with zero weights, which has the mode's curvature."""
        size, bundles = len(mode.point), _bundles(design)
        shape = depth, count = max(map(len, bundles)), len(bundles)
        sd, mix = np.linalg.norm(mode.root, axis=1), np.zeros_like(mode.root)
        slots, regression = np.full(shape, size), np.zeros((depth, *shape))
        spread, curl = np.ones(shape), np.full(shape, _STRAIGHT)
        for number, bundle in enumerate(bundles):
            own, length = list(bundle), len(bundle)
            rows = mode.root[own] / sd[own, None]
            lower = np.linalg.qr(rows.T).R.T
            lower *= np.sign(np.diag(lower))
            inverse, left = np.linalg.inv(lower), np.diag(lower)
            mix[own] = inverse @ rows
            regression[:length, :length, number] = np.eye(length) - left[:, None] * inverse
            slots[:length, number], spread[:length, number] = own, left
            curl[:length, number] = sd[own] * list(bundle.values())
        leads = (min(place, _LEADS) for place in range(depth))
        weights = [np.zeros((3 + 2 * lead + lead**2, count)) for lead in leads]
        mix = mix.astype(np.float32 if size > _LARGE else float)
        return cls(mode.point, sd, mix, slots, regression, spread, curl, weights)

    def __call__(self, position: Array) -> Transformed:
        """For position[chain, coordinate]. Under JAX, differentiate the points and the volume instead."""
        return self._forward(position)[0]

    def _forward(self, position: Array) -> tuple[Transformed, list[_Coordinate]]:
        xp = position.__array_namespace__()
        innovations = self._in_bundles(_times(position, self.mix.T))
        placed: list[_Coordinate] = []
        for innovation in innovations:
            placed.append(self._place(innovation, placed))
        log_volume = xp.log(xp.asarray([one.scale * one.rise for one in placed])).sum(axis=(0, 2))
        points = self.centre + self.sd * self._in_line(xp.asarray([one.value for one in placed]))
        return Transformed(points, log_volume, partial(self._backpropagate, placed)), placed

    @np.errstate(invalid="ignore", over="ignore", divide="ignore")
    def fit(self, rng: np.random.Generator, gradient: Gradient, width: int) -> None:
        """Moves the weights until the posterior is as nearly standard normal in the positions as it can be.

        It follows the variational bound, with the gradient of Roeder, Wu and Duvenaud (2017), whose noise
        vanishes as the fit gets good. A poor fit only slows the sampler, since the Metropolis test is exact.
        """
        unmix = np.linalg.inv(self.mix)
        squares = [np.zeros_like(weights) for weights in self.weights]
        for step in range(1, _STEPS + 1):
            half = rng.standard_normal((-(-width // 2), len(self.centre)))
            position = np.vstack([half, -half])[:width]
            moved, placed = self._forward(position)
            residual = self._in_bundles(_times(gradient(position, moved) - position, unmix))
            residual /= np.maximum(np.linalg.norm(residual, axis=0) / _CLIP, 1)
            rate = _RATE * (1 - step / (_STEPS + 1))
            for place, (weights, square) in enumerate(zip(self.weights, squares, strict=True)):
                by = np.nan_to_num(
                    self._by_weights(place, placed[place], residual[place]), posinf=0, neginf=0
                )
                square += (1 - _MEMORY) * (by**2 - square)
                weights -= rate * by / (np.sqrt(square / (1 - _MEMORY**step)) + _DAMPING)

    def _in_bundles(self, rows: Array) -> Array:
        xp = rows.__array_namespace__()
        return xp.concatenate([rows, xp.zeros((len(rows), 1))], axis=1)[:, self.slots].swapaxes(0, 1)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.slots, axis=None)[: len(self.centre)]

    def _in_line(self, bundles: Array) -> Array:
        return bundles.swapaxes(0, 1).reshape(bundles.shape[1], -1)[:, self._order]

    def _parts(self, place: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        weights, lead = self.weights[place][:, None], min(place, _LEADS)
        return np.tanh(weights[0]), weights[1 : 2 + lead], weights[2 + lead :]

    def _place(self, innovation: Array, earlier: list[_Coordinate]) -> _Coordinate:
        xp, place = innovation.__array_namespace__(), len(earlier)
        skew, of_scale, of_shift = self._parts(place)
        leads, ones = earlier[:_LEADS], xp.ones_like(innovation)
        # Each feature has about the variance 1 and the mean 0, so one step size suits all weights.
        products = [(one.soft * other.soft - (one is other)) / 2 for one in leads for other in leads]
        softs, ridges = [one.soft for one in leads], [one.ridge for one in leads]
        features = xp.asarray([ones, *softs, ones, *ridges, *products])
        scale = xp.exp((of_scale * features[: len(of_scale)]).sum(axis=0) / 2)
        turn = xp.sqrt(innovation**2 + _TURN**2)
        skewed = innovation + skew * (turn - _MEAN_TURN)
        left = (of_shift * features[len(of_scale) :]).sum(axis=0) + scale * skewed
        explained = sum(rate * one.ridge for rate, one in zip(self.regression[place], earlier, strict=False))
        value = explained + self.spread[place] * left
        exponent = xp.minimum(self.curl[place] * value, _MAX_CURL)
        climb = xp.exp(exponent)
        ridge = (xp.expm1(exponent) + climb * (self.curl[place] * value - exponent)) / self.curl[place]
        soft = value / xp.sqrt(1 + (value / _REACH) ** 2)
        rise = 1 + skew * innovation / turn
        return _Coordinate(value, ridge, climb, soft, features, scale, skewed, rise, turn)

    def _backpropagate(self, placed: list[_Coordinate], gradient: np.ndarray) -> np.ndarray:
        by_value = self._in_bundles(gradient * self.sd)
        by_ridge, by_soft, by_innovation = np.zeros((3, *by_value.shape))
        softs = np.array([one.soft for one in placed[:_LEADS]])
        for place, one in reversed(list(enumerate(placed))):
            (skew, of_scale, of_shift), lead = self._parts(place), min(place, _LEADS)
            by = by_value[place] + by_ridge[place] * one.climb
            by += by_soft[place] * (1 + (one.value / _REACH) ** 2) ** -1.5
            by_left = by * self.spread[place]
            by_innovation[place] = by_left * one.scale * one.rise - skew * _TURN**2 / one.turn**3 / one.rise
            by_ridge[:place] += by * self.regression[place, :place, None]
            by_ridge[:lead] += by_left * of_shift[1 : 1 + lead]
            of_products = of_shift[1 + lead :].reshape(lead, lead, 1, by.shape[1])
            by_soft[:lead] += by_left * ((of_products + of_products.swapaxes(0, 1)) * softs[:lead]).sum(1) / 2
            by_soft[:lead] += (by_left * one.scale * one.skewed - 1) * of_scale[1:] / 2
        return _times(self._in_line(by_innovation), self.mix)

    def _by_weights(self, place: int, one: _Coordinate, by_innovation: np.ndarray) -> np.ndarray:
        """Turns the gradients in one coordinate's innovations into the mean gradient in its weights."""
        skew, of_scale, _ = self._parts(place)
        by_skewed = by_innovation / one.rise
        by_skew = by_skewed * (one.turn - _MEAN_TURN) * (1 - skew**2)
        by_scale = one.features[: len(of_scale)] * by_skewed * one.skewed / 2
        by_shift = one.features[len(of_scale) :] * by_skewed / one.scale
        return np.concatenate([[by_skew], by_scale, by_shift]).mean(axis=1)


def _times(rows: Array, matrix: np.ndarray) -> Array:
    return (rows.astype(matrix.dtype) @ matrix).astype(float)


def _bundles(design: Design) -> list[dict[int, float]]:
    """Each bundle's coordinates with their curls, from the least determined to the best."""
    position = {slot: place for place, slot in enumerate(design.free_slots.tolist())}
    curls = _CURLS | ({"slope": _STRAIGHT} if design.structure.slope.kind == "flat" else {})
    bundles = []
    for item_id in design.free_ids:
        spec = design.specs[item_id]
        named = list(zip(spec.parameter_names, design.slots(item_id).tolist(), strict=True))
        ordered = named[spec.categories :] + named[: spec.categories]
        free = [(name, slot) for name, slot in ordered if slot in position]
        bundles.append({position.pop(slot): curls.get(name, _STRAIGHT) for name, slot in free})
    return bundles + [{place: _STRAIGHT} for place in position.values()]
