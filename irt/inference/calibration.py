"""Calibration: groups' responses in, a fit with its gates out."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from irt.connectivity import connectivity_gate
from irt.errors import Blocked, InputError
from irt.gates import Gate, at_most, blocking
from irt.inference.blocks import Patterns, pack, pack_sample, patterns_of
from irt.inference.design import Design, design_of
from irt.inference.grid import Summit, check_grid, mode_on_sound_grid, nodes_for
from irt.inference.mode import TOLERANCE, find_mode
from irt.inference.options import MIN_CHAINS, Options
from irt.inference.parameters import Parameters, with_one_slope
from irt.inference.posterior import Posterior
from irt.inference.prior_draws import prior_draws
from irt.inference.result import Fit
from irt.inference.start import start_of
from irt.models.item import Item
from irt.responses import MISSING, Responses

DEFAULTS = Options()
# The curvature is a dense matrix, and each group has its own table of every item's curves.
MAX_PARAMETERS, MAX_CELLS = 6000, 200_000
_NOT_GATED = Gate(
    "convergence", math.nan, math.nan, "warn", "Not gated: this is a mode, which cannot be promoted."
)


class _Origin(NamedTuple):
    seed: int
    fingerprint: str


def calibrate(
    groups: Mapping[str, Responses],
    *,
    fixed: Mapping[str, Item] | None = None,
    reference: str | None = None,
    common_slope: float | None = None,
    options: Options = DEFAULTS,
) -> Fit:
    """`fixed` items set the scale. Without them the `reference` group, by default the first, is N(0, 1).

    A disconnected design raises Blocked. Chains that do not converge do not raise: see the fit's gates.
    """
    design = _design(groups, fixed or {}, reference, common_slope, options)
    patterns = [patterns_of(test) for test in design.groups.values()]
    origin = _origin(design, patterns, options)
    start = start_of(design, patterns)
    is_mode = options.method == "map"
    width = MIN_CHAINS if is_mode else max(options.sampler.chains, MIN_CHAINS)
    packed, sample = pack(design, patterns), None if is_mode else pack_sample(design, patterns)
    posterior = Posterior(design, packed, nodes_for(start.sharpest), width, is_mode, sample)
    # The products are small, so the BLAS's threads would only compete with the likelihood's.
    with jax.enable_x64(True), threadpool_limits(1, "blas"):
        summit = mode_on_sound_grid(posterior, start.vector[design.free_slots])
        fit = _mode_fit(summit, origin) if is_mode else _sampled_fit(summit, options, origin)
    order = dict.fromkeys(item_id for test in groups.values() for item_id in test.item_ids)
    items = {item_id: fit.items[item_id] for item_id in order if item_id in fit.items}
    return replace(fit, items=items, log_likelihood=summit.log_likelihood)


def prior_fit(groups: Mapping[str, Responses], *, options: Options = DEFAULTS, draws: int = 200) -> Fit:
    """Draws from the prior for the design of `groups`, in the form of a fit. It has no gates."""
    design = _design(groups, {}, None, None, options)
    parameters, origin = Parameters(design), _origin(design, [], options)
    with jax.enable_x64(True):
        values = prior_draws(design, origin.seed, draws)[None, :, list(parameters.slots.values())]
    return _summary(parameters, *_moments(values), values, "prior", origin)


def _design(
    groups: Mapping[str, Responses],
    fixed: Mapping[str, Item],
    reference: str | None,
    common_slope: float | None,
    options: Options,
) -> Design:
    if reference is not None and reference not in groups:
        raise InputError(f"The reference group {reference} is not among the groups: {', '.join(groups)}.")
    tests = {label: _answered(test) for label, test in groups.items()}
    connected = connectivity_gate(tests, fixed)
    if blocking([connected]):
        raise Blocked(connected.detail, [connected])
    design = design_of(tests, fixed, reference, common_slope, options.priors)
    for count, most, what in (
        (len(design.free_slots), MAX_PARAMETERS, "free parameters"),
        (
            sum(spec.categories for test in tests.values() for spec in test.items),
            MAX_CELLS,
            "groups x scores",
        ),
    ):
        if count > most:
            raise InputError(
                f"This calibration has {count:,} {what}, and the limit is {most:,}. Calibrate a part of "
                "it first, and hold those items fixed for the rest."
            )
    return design


def _answered(test: Responses) -> Responses:
    """Without empty rows and columns, and sorted by id, so that the order of columns cannot matter."""
    items = sorted(
        (item_id, column) for column, (item_id, count) in enumerate(test.answered.items()) if count
    )
    columns = [column for _, column in items]
    categories = test.categories.take(columns, axis=1)
    return Responses(
        tuple(test.items[column] for column in columns), categories[(categories != MISSING).any(axis=1)]
    )


def _origin(design: Design, patterns: Sequence[Patterns], options: Options) -> _Origin:
    """Hashes all that defines the posterior. Limits and budgets stay out: changing them reseeds nothing."""
    specs = {label: test.items for label, test in design.groups.items()}
    fixed = [(item.model, item.vector.tolist()) for item in design.fixed.values()]
    stated = specs, list(design.fixed), fixed, design.parents, float(design.arrays.common_slope)
    digest = hashlib.sha256(f"{stated!r} {options.priors.model_dump_json()}".encode())
    for categories, weight in patterns:
        digest.update(np.ascontiguousarray(categories).data)
        digest.update(weight.astype("<i8").data)
    fingerprint = digest.hexdigest()
    return _Origin(int(fingerprint[:8], 16) if options.seed is None else options.seed, fingerprint)


def _mode_fit(summit: Summit, origin: _Origin) -> Fit:
    parameters, mode = Parameters(summit.posterior.design), summit.mode
    fit = _summary(parameters, parameters.at(mode.point), parameters.covariance_at(mode), None, "map", origin)
    return replace(fit, gates=(_NOT_GATED, _mode_gate(mode.remaining), summit.gate))


def _sampled_fit(summit: Summit, options: Options, origin: _Origin) -> Fit:
    from irt.inference.sampling import sample  # It loads ArviZ, which a mode does not need.

    posterior, mode = summit.posterior, summit.mode
    parameters = Parameters(posterior.design)
    drawn = sample(
        np.random.default_rng(origin.seed), posterior, mode, options, bool(blocking([summit.gate]))
    )
    # The chains may have found their mass away from the mode that the grid was chosen for.
    gates = [*drawn.gates, check_grid(posterior, drawn.mean, mode.root)[1]]
    values, covariance = _moments(drawn.draws)
    if options.item_estimates == "map":
        stated = find_mode(replace(posterior, as_stated=True), mode.point, mode.root)
        values = parameters.at(stated.point)
        gates.append(_mode_gate(stated.remaining))
    fit = _summary(parameters, values, covariance, drawn.draws, options.method, origin)
    return replace(fit, diagnostics=drawn.diagnostics, attempts=drawn.attempts, gates=tuple(gates))


def _moments(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pooled = draws.reshape(-1, draws.shape[-1])
    return pooled.mean(axis=0), np.atleast_2d(np.cov(pooled, rowvar=False))


def _summary(
    parameters: Parameters,
    values: np.ndarray,
    covariance: np.ndarray,
    draws: np.ndarray | None,
    method: str,
    origin: _Origin,
) -> Fit:
    items, groups = parameters.estimates(values, covariance)
    items, common_slope = with_one_slope(items, parameters.design)
    return Fit(
        items=items,
        fixed=frozenset(parameters.design.fixed),
        groups=groups,
        covariance=pd.DataFrame(covariance, parameters.names, parameters.names),
        draws=draws,
        diagnostics=pd.DataFrame(columns=["r_hat", "ess_bulk", "ess_tail"], dtype=float),
        attempts=(),
        gates=(),
        log_likelihood=math.nan,
        common_slope=common_slope,
        method=method,
        seed=origin.seed,
        fingerprint=origin.fingerprint,
    )


def _mode_gate(remaining: float) -> Gate:
    detail = f"The search stopped {remaining:.2g} SDs short of the mode."
    if not remaining <= TOLERANCE:
        detail += " Under a flat or U-shaped prior a parameter may have none: state a peaked one."
    return at_most("mode", remaining, TOLERANCE, detail)
