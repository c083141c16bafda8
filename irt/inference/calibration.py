"""Calibration: groups' responses in, a fit with its gates out."""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from irt.connectivity import connectivity_gate
from irt.errors import Blocked, InputError
from irt.gates import Gate, at_most, blocking
from irt.inference.design import Design, design_of
from irt.inference.grid import ModeOnGrid, check_grid, mode_on_sound_grid, nodes_for
from irt.inference.mode import TOLERANCE, find_mode
from irt.inference.options import MIN_CHAINS, Options
from irt.inference.packing import Patterns, pack, pack_sample, pack_sparse, patterns_of
from irt.inference.parameters import Parameters
from irt.inference.posterior import Posterior
from irt.inference.result import Fit
from irt.inference.start import start_of
from irt.models.item import Item
from irt.responses import MISSING, Responses

_DEFAULTS = Options()
# The curvature is a dense matrix, and each group has its own table of every item's curves.
MAX_PARAMETERS, MAX_CELLS = 6000, 200_000
_NOT_GATED = "Not gated: this is a mode, which cannot be promoted."


def calibrate(
    groups: Mapping[str, Responses],
    *,
    fixed: Mapping[str, Item] | None = None,
    reference: str | None = None,
    common_slope: float | None = None,
    options: Options = _DEFAULTS,
) -> Fit:
    """Estimates the items, and each group's mean and SD, from the responses of `groups`, by label.

    `fixed` items keep their values and set the scale. Without them the `reference` group, by default the
    first, is N(0, 1). `common_slope` fixes the slope of 1PL items. `options` holds the priors and the
    sampler. A disconnected design raises Blocked. Chains that do not converge only fail the fit's gates.
    """
    design = _design(groups, fixed or {}, reference, common_slope, options)
    patterns = [patterns_of(test) for test in design.groups.values()]
    seed, fingerprint = _seed_and_fingerprint(design, patterns, options)
    start = start_of(design, patterns)
    is_mode = options.method == "map"
    width = MIN_CHAINS if is_mode else max(options.sampler.chains, MIN_CHAINS)
    packed, sample = pack(design, patterns), None if is_mode else pack_sample(design, patterns)
    sparse = pack_sparse(design, patterns, packed)
    posterior = Posterior(design, packed, nodes_for(start.sharpest), width, is_mode, sample, sparse)
    # The products are small, so the BLAS's threads would only compete with the likelihood's.
    with jax.enable_x64(True), threadpool_limits(1, "blas"):
        found = mode_on_sound_grid(posterior, start.vector[design.free_slots])
        fit = _mode_fit(found) if is_mode else _sampled_fit(found, options, seed)
    order = dict.fromkeys(item_id for test in groups.values() for item_id in test.item_ids)
    items = {item_id: fit.items[item_id] for item_id in order if item_id in fit.items}
    return replace(fit, items=items, log_likelihood=found.log_likelihood, seed=seed, fingerprint=fingerprint)


def prior_fit(groups: Mapping[str, Responses], *, options: Options = _DEFAULTS, draws: int = 200) -> Fit:
    """Makes `draws` draws from `options.priors` for the items and `groups`, as a fit without gates."""
    from irt.inference.model import prior_draws  # It loads NumPyro, which a cached fit does not need.

    design = _design(groups, {}, None, None, options)
    if "flat" in (design.structure.slope.kind, design.structure.location.kind, options.priors.groups):
        raise InputError("A flat prior cannot be drawn from. State proper priors.")
    parameters, (seed, fingerprint) = Parameters(design), _seed_and_fingerprint(design, [], options)
    with jax.enable_x64(True):
        drawn = prior_draws(design.structure, design.arrays, jax.random.split(jax.random.key(seed), draws))
    values = np.asarray(drawn)[None, :, list(parameters.slots.values())]
    return parameters.as_fit(
        *_moments(values), draws=values, method="prior", seed=seed, fingerprint=fingerprint
    )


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
    cells = sum(spec.categories for test in tests.values() for spec in test.items)
    sizes = (len(design.free_slots), MAX_PARAMETERS, "free parameters"), (cells, MAX_CELLS, "groups x scores")
    for count, most, what in sizes:
        if count > most:
            raise InputError(
                f"This calibration has {count:,} {what}, and the limit is {most:,}. Calibrate a part of "
                "it first, and hold those items fixed for the rest."
            )
    return design


def _answered(test: Responses) -> Responses:
    """Drops empty rows and columns, and sorts the items by id, so that the order of columns cannot matter."""
    columns = [column for column, count in enumerate(test.answered.values()) if count]
    columns.sort(key=test.item_ids.__getitem__)
    categories = test.categories.take(columns, axis=1)
    items = tuple(test.items[column] for column in columns)
    return Responses(items, categories[(categories != MISSING).any(axis=1)])


def _seed_and_fingerprint(design: Design, patterns: Sequence[Patterns], options: Options) -> tuple[int, str]:
    """Hashes all that defines the posterior. Limits and budgets stay out: changing them reseeds nothing."""
    stated = {
        "groups": {label: test.item_ids for label, test in design.groups.items()},
        "items": {item_id: [spec.model, *map(float, spec.scores)] for item_id, spec in design.specs.items()},
        "fixed": {item_id: item.vector.tolist() for item_id, item in design.fixed.items()},
        "parents": design.parents,
        "common_slope": float(design.arrays.common_slope),
        "priors": options.priors.model_dump(),
    }
    digest = hashlib.sha256(json.dumps(stated).encode())
    for categories, weight in patterns:
        digest.update(np.ascontiguousarray(categories).data)
        digest.update(weight.astype("<i8").data)
    fingerprint = digest.hexdigest()
    return int(fingerprint[:8], 16) if options.seed is None else options.seed, fingerprint


def _mode_fit(found: ModeOnGrid) -> Fit:
    parameters, mode = Parameters(found.posterior.design), found.mode
    gates = (
        Gate("convergence", math.nan, math.nan, "warn", _NOT_GATED),
        _mode_gate(mode.remaining),
        found.gate,
    )
    return parameters.as_fit(parameters.at(mode.point), parameters.covariance_at(mode), gates=gates)


def _sampled_fit(found: ModeOnGrid, options: Options, seed: int) -> Fit:
    from irt.inference.sampling import sample  # It loads ArviZ's diagnostics, which a mode does not need.

    posterior, mode = found.posterior, found.mode
    parameters = Parameters(posterior.design)
    run = sample(np.random.default_rng(seed), posterior, mode, options, bool(blocking([found.gate])))
    # The chains may have found their mass away from the mode that the grid was chosen for.
    gates = (*run.gates, check_grid(posterior, run.means.mean(axis=0), mode.root)[1])
    values, covariance = _moments(run.draws)
    if options.item_estimates == "map":
        stated = find_mode(replace(posterior, as_stated=True), mode.point, mode.root)
        values, gates = parameters.at(stated.point), (*gates, _mode_gate(stated.remaining))
    fit = parameters.as_fit(values, covariance, draws=run.draws, method=options.method, gates=gates)
    return replace(fit, diagnostics=run.diagnostics, attempts=run.attempts)


def _moments(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pooled = draws.reshape(-1, draws.shape[-1])
    return pooled.mean(axis=0), np.atleast_2d(np.cov(pooled, rowvar=False))


def _mode_gate(remaining: float) -> Gate:
    detail = f"The search stopped {remaining:.2g} SDs short of the mode."
    if not remaining <= TOLERANCE:
        detail += " Under a flat or U-shaped prior a parameter may have none: state a peaked one."
    return at_most("mode", remaining, TOLERANCE, detail)
