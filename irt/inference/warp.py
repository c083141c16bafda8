"""Maps from the sampler's positions, which should be standard normal, to the model's coordinates.

With few responses, or with asymptotes, an item's posterior is skewed and lies along a curved ridge. A warp
follows that by placing each of an item's coordinates given its earlier ones, like a small autoregressive flow
(Papamakarios, Pavlakou and Murray, 2017). Between items it keeps the correlations at the mode.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from irt.inference.design import Design
from irt.inference.mode import Mode
from irt.models.family import Array

# An item's later coordinates bend with its first few only, so the cost is linear in its categories.
_LEADS = 4
# In SDs: where the quadratic terms level off, and how gradually a skew sets in.
_REACH, _TURN = 5.0, 2.0
# Under a standard normal, the mean of hypot(z, _TURN).
_MEAN_TURN = 2.22
# Ridges are nearly straight in the slope and in the odds of c and of 1 - d, not in their logarithms.
_CURLS = {"slope": 1.0, "c": 1.0, "d": -1.0}
_STRAIGHT = 1e-9
# Beyond this exponent a ridge goes straight on, or one ridge built on another would overflow.
_MOST_CURL = 3.0


class Mapped(NamedTuple):
    points: Array
    log_volume: Array
    pull: Callable[[np.ndarray], np.ndarray]
    """Turns a potential's gradient in the points into the gradient of potential - log_volume in positions."""
    by_weights: Callable[[np.ndarray], list[np.ndarray]]
    """Turns a gradient in the innovations, [coordinate, chain, block], into the mean one in the weights."""


Frame = Callable[[Array], Mapped]


def whitening(mode: Mode) -> Frame:
    return lambda position: Mapped(
        mode.point + position @ mode.root.T, 0.0, lambda by: by @ mode.root, lambda _: []
    )


class _Placed(NamedTuple):
    """One coordinate of every block, [chain, block], with what its derivatives need."""

    value: Array
    """In SDs from the mode."""
    ridge: Array
    climb: Array
    """Of `ridge` in the value."""
    soft: Array
    features: Array
    scale: Array
    skewed: Array
    rise: Array
    """Of `skewed` in the innovation."""
    turn: Array


@dataclass(frozen=True, eq=False)
class Warp:
    """A block is an item or a lone coordinate. Arrays are [coordinate, block], padded to the longest."""

    centre: np.ndarray
    sd: np.ndarray
    mix: np.ndarray
    """Position to innovations: what is left of each coordinate, given the earlier ones of its block."""
    slots: np.ndarray
    regression: np.ndarray
    """[coordinate, earlier coordinate, block], at the mode."""
    spread: np.ndarray
    curl: np.ndarray
    weights: list[np.ndarray]
    """For each coordinate, [weight, block]: its skew, its log scale's, its shift's. Zero for padding."""

    @classmethod
    def around(cls, design: Design, mode: Mode) -> "Warp":
        """With zero weights it has the mode's curvature."""
        size, blocks = len(mode.point), _blocks(design)
        shape = depth, count = max(map(len, blocks)), len(blocks)
        sd, mix = np.linalg.norm(mode.root, axis=1), np.zeros_like(mode.root)
        slots, regression = np.full(shape, size), np.zeros((depth, *shape))
        spread, curl = np.ones(shape), np.full(shape, _STRAIGHT)
        for number, block in enumerate(blocks):
            own, length = list(block), len(block)
            rows = mode.root[own] / sd[own, None]
            lower = np.linalg.qr(rows.T).R.T
            lower *= np.sign(np.diag(lower))
            inverse, left = np.linalg.inv(lower), np.diag(lower)
            mix[own] = inverse @ rows
            regression[:length, :length, number] = np.eye(length) - left[:, None] * inverse
            slots[:length, number], spread[:length, number] = own, left
            curl[:length, number] = sd[own] * list(block.values())
        leads = (min(place, _LEADS) for place in range(depth))
        weights = [np.zeros((3 + 2 * lead + lead**2, count)) for lead in leads]
        return cls(mode.point, sd, mix, slots, regression, spread, curl, weights)

    def __call__(self, position: Array) -> Mapped:
        """For position[chain, coordinate]. Under JAX, differentiate the points and the volume instead."""
        xp = position.__array_namespace__()
        innovations = self.in_blocks(position @ self.mix.T)
        placed: list[_Placed] = []
        for innovation in innovations:
            placed.append(self._place(innovation, placed))
        log_volume = xp.log(xp.asarray([one.scale * one.rise for one in placed])).sum(axis=(0, 2))
        return Mapped(
            self.centre + self.sd * self._in_line(xp.asarray([one.value for one in placed])),
            log_volume,
            lambda gradient: self._pull(innovations, placed, gradient),
            lambda gradient: self._by_weights(placed, gradient),
        )

    def in_blocks(self, rows: Array) -> Array:
        xp = rows.__array_namespace__()
        return xp.concatenate([rows, xp.zeros((len(rows), 1))], axis=1)[:, self.slots].swapaxes(0, 1)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.slots, axis=None)[: len(self.centre)]

    def _in_line(self, blocks: Array) -> Array:
        return blocks.swapaxes(0, 1).reshape(blocks.shape[1], -1)[:, self._order]

    def _parts(self, place: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        weights, lead = self.weights[place][:, None], min(place, _LEADS)
        return np.tanh(weights[0]), weights[1 : 2 + lead], weights[2 + lead :]

    def _place(self, innovation: Array, earlier: list[_Placed]) -> _Placed:
        xp, place = innovation.__array_namespace__(), len(earlier)
        skew, of_scale, of_shift = self._parts(place)
        leads, ones = earlier[:_LEADS], xp.ones_like(innovation)
        # Each feature has about the variance 1 and the mean 0, so one step size suits all weights.
        products = [(one.soft * other.soft - (one is other)) / 2 for one in leads for other in leads]
        features = xp.asarray(
            [ones, *(one.soft for one in leads), ones, *(one.ridge for one in leads), *products]
        )
        scale = xp.exp((of_scale * features[: len(of_scale)]).sum(axis=0) / 2)
        turn = xp.sqrt(innovation**2 + _TURN**2)
        skewed = innovation + skew * (turn - _MEAN_TURN)
        left = (of_shift * features[len(of_scale) :]).sum(axis=0) + scale * skewed
        explained = sum(rate * one.ridge for rate, one in zip(self.regression[place], earlier, strict=False))
        value = explained + self.spread[place] * left
        exponent = xp.minimum(self.curl[place] * value, _MOST_CURL)
        climb = xp.exp(exponent)
        ridge = (xp.expm1(exponent) + climb * (self.curl[place] * value - exponent)) / self.curl[place]
        soft = value / xp.sqrt(1 + (value / _REACH) ** 2)
        rise = 1 + skew * innovation / turn
        return _Placed(value, ridge, climb, soft, features, scale, skewed, rise, turn)

    def _pull(self, innovations: np.ndarray, placed: list[_Placed], gradient: np.ndarray) -> np.ndarray:
        by_value = self.in_blocks(gradient * self.sd)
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
        return self._in_line(by_innovation) @ self.mix

    def _by_weights(self, placed: list[_Placed], gradient: np.ndarray) -> list[np.ndarray]:
        shares = []
        for place, (one, own) in enumerate(zip(placed, gradient, strict=True)):
            skew, of_scale, _ = self._parts(place)
            by_skewed = own / one.rise
            parts = [
                [by_skewed * (one.turn - _MEAN_TURN) * (1 - skew**2)],
                one.features[: len(of_scale)] * by_skewed * one.skewed / 2,
                one.features[len(of_scale) :] * by_skewed / one.scale,
            ]
            shares.append(np.concatenate(parts).mean(axis=1))
        return shares


def _blocks(design: Design) -> list[dict[int, float]]:
    """Each block's coordinates with their curls, from the least determined to the best."""
    position = {slot: place for place, slot in enumerate(design.free_slots.tolist())}
    curls = _CURLS | ({"slope": _STRAIGHT} if design.layout.slope.kind == "flat" else {})
    blocks = []
    for item_id in design.free_ids:
        spec = design.specs[item_id]
        named = list(zip(spec.parameter_names, design.slots(item_id).tolist(), strict=True))
        ordered = named[spec.categories :] + named[: spec.categories]
        blocks.append(
            {position.pop(slot): curls.get(name, _STRAIGHT) for name, slot in ordered if slot in position}
        )
    return blocks + [{place: _STRAIGHT} for place in position.values()]
