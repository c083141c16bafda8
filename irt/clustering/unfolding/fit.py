"""Unfolding biclustering from answers to memberships."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace

import jax
import numpy as np
import pandas as pd

import irt.inference.compiling  # noqa: F401  It sets up the cache of compiled programs.
from irt.clustering.solution import Solution, Unfolded, falling_fields, mean_profiles, representatives
from irt.clustering.unfolding import start
from irt.clustering.unfolding.alignment import field_memberships
from irt.clustering.unfolding.model import Problem, class_memberships, disc, prepare
from irt.clustering.unfolding.modes import MAX_GRID_ERROR, LocalMode, grid_error
from irt.clustering.unfolding.posterior import MapPosterior, sample
from irt.gates import Gate, at_least, at_most, blocking
from irt.inference.options import MIN_CHAINS
from irt.models.family import Array

log = logging.getLogger("vertiscale")

MAX_FITTED_STUDENTS = 2500
MOST_CLASSES, MOST_FIELDS = 6, 8
"""Sizes up to these are tried when the user names no number."""
FIELD_ODDS = 20
"""The Bayes factor that one more field must earn, or a stray item would often get its own."""
RIVAL_MARGIN = 4.0
"""A mode with at least exp(-4), or 2%, of the best one's mass gets a chain."""
LEAST_CERTAINTY = 0.7
PLACING_DRAWS = 100
CHUNK = 2000


def unfold(
    scores: np.ndarray,
    item_ids: Sequence[str],
    classes: int | None,
    fields: int | None,
    seed: int | None = None,
) -> Solution:
    """`scores` is float[student, item] with NaN for no answer. Every row and column holds an answer."""
    fitted = scores[representatives(scores, MAX_FITTED_STUDENTS)]
    mean, sd = float(np.nanmean(fitted)), float(np.nanstd(fitted))
    values = (fitted - mean) / sd
    if seed is None:
        seed = int.from_bytes(hashlib.sha256(np.nan_to_num(fitted, nan=-1).tobytes()).digest()[:4])
    rng = np.random.default_rng(seed)
    with jax.enable_x64(True):
        log.info("Unfolding: looking for the best map")
        plain = start.plain_maps(values, rng)
        candidates = _candidates(plain[0], classes, fields, rng)
        classes, fields = classes or _best(candidates, "classes"), fields or _best(candidates, "fields")
        search = start.search(values, plain, classes, fields, rng)
        rivals = _rivals(search)
        posterior, attempts = sample(rivals, item_ids, rng)
        problem = rivals[0].problem
        members, student_points = _place((scores - mean) / sd, posterior, problem)
        gates = [*posterior.gates, _grid_gate(problem, posterior), *_mode_gates(search, posterior)]
    if not blocking(gates):
        gates.append(certainty_gate(members))
    items = field_memberships(posterior.draws.labels, fields)
    items = items[:, falling_fields(items, scores)]
    maps = posterior.aligned.maps
    unfolded = Unfolded(
        student_points=student_points * sd,
        item_points=maps.points.mean(axis=0) * sd,
        mode_points=_by_mode(maps.points, posterior.chain_modes) * sd,
        mode_centres=_by_mode(maps.class_centres, posterior.chain_modes) * sd,
        peaks=_peaks(search, len(rivals)),
        diagnostics=posterior.diagnostics,
        attempts=attempts,
        seed=seed,
    )
    statistics = {
        "fitted_students": len(fitted),
        "peak": mean + sd * maps.peak.mean(),
        **{name: sd * getattr(maps, name).mean() for name in ("noise", "class_spread", "field_spread")},
    }
    sampled = f"The map was fitted to {len(fitted):,} of the students, and the rest were then placed on it."
    notes = [sampled] if len(fitted) < len(scores) else []
    profiles = mean_profiles(scores, members, items)
    return Solution(members, items, profiles, statistics, gates, candidates, unfolded, notes)


def _candidates(
    plain: LocalMode, classes: int | None, fields: int | None, rng: np.random.Generator
) -> pd.DataFrame:
    """Scores each size on the plain map: classes by BIC, and fields by their marginal likelihood."""
    rows = []
    students = len(plain.problem.answers.design)
    for count in range(1, MOST_CLASSES + 1) if classes is None else ():
        deviance = -2 * start.class_mixture(plain, count, rng).log_likelihood
        rows.append({"classes": count, "criterion": deviance + 3 * count * np.log(students)})
    for count in range(1, min(MOST_FIELDS, len(plain.points)) + 1) if fields is None else ():
        evidence = start.field_evidence(plain.points, count) - count * np.log(FIELD_ODDS)
        rows.append({"fields": count, "criterion": -2 * evidence})
    table = pd.DataFrame(rows, columns=["classes", "fields", "criterion"])
    return table.astype({"classes": "Int64", "fields": "Int64", "criterion": float})


def _best(candidates: pd.DataFrame, what: str) -> int:
    return int(candidates.dropna(subset=what).set_index(what)["criterion"].idxmin())


def _rivals(search: start.Search) -> list[LocalMode]:
    """Returns the modes that get a chain. They share one grid, so that all chains sample the same density."""
    close = search.modes[: np.sum(search.log_masses >= search.log_masses[0] - RIVAL_MARGIN)][:MIN_CHAINS]
    grid = disc(max(len(mode.problem.grid) for mode in close))
    return [mode._replace(problem=replace(mode.problem, grid=jax.device_put(grid))) for mode in close]


def _peaks(search: start.Search, rivals: int) -> pd.DataFrame:
    numbers = np.arange(1, len(search.modes) + 1)
    masses = search.log_masses - search.log_masses[0]
    return pd.DataFrame({"peak": numbers, "log_mass": masses, "sampled": numbers <= rivals})


def _by_mode(draws: np.ndarray, chain_modes: np.ndarray) -> np.ndarray:
    modes = np.repeat(chain_modes, len(draws) // len(chain_modes))
    return np.array([draws[modes == mode].mean(axis=0) for mode in np.unique(modes)])


def _spaced(posterior: MapPosterior, count: int) -> np.ndarray:
    return np.linspace(0, len(posterior.draws.vectors) - 1, count).astype(int)


@jax.jit
def _placed(vector: Array, problem: Problem) -> tuple[Array, ...]:
    return class_memberships(problem.unpack(vector), problem.answers, problem.grid)


def _place(values: np.ndarray, posterior: MapPosterior, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Every student's memberships and point, averaged over draws."""
    members, points = np.zeros((len(values), problem.classes)), np.zeros((len(values), 2))
    answers = prepare(values)
    for first in range(0, len(values), CHUNK):
        rows = slice(first, first + CHUNK)
        chunk = jax.device_put(replace(problem, answers=answers._replace(design=answers.design[rows])))
        for draw in _spaced(posterior, PLACING_DRAWS):
            shares, expected = jax.device_get(_placed(posterior.draws.vectors[draw], chunk))
            members[rows] += shares[:, posterior.aligned.orders[draw]]
            points[rows] += expected @ posterior.aligned.turns[draw]
    return members / members.sum(axis=1, keepdims=True), points / PLACING_DRAWS


def _grid_gate(problem: Problem, posterior: MapPosterior) -> Gate:
    error = grid_error(problem, posterior.draws.vectors[_spaced(posterior, 60)])
    detail = f"How far a finer grid than these {len(problem.grid)} nodes could move an estimate, in SDs."
    return at_most("grid", error, MAX_GRID_ERROR, detail)


def certainty_gate(members: np.ndarray) -> Gate:
    certainty = members.max(axis=1).mean()
    detail = f"About {certainty:.0%} of the students are expected to be in the class given."
    if certainty < LEAST_CERTAINTY:
        detail += " The classes overlap too much to be told to students. Try another number of classes."
    return at_least("class_certainty", certainty, LEAST_CERTAINTY, detail, otherwise="warn")


def _mode_gates(search: start.Search, posterior: MapPosterior) -> list[Gate]:
    modes = posterior.chain_modes.max() + 1
    several = (
        f"The posterior has several modes: the chains settled on {modes} different maps, and the answers do "
        "not decide between them. Longer chains will not help. Try another number of classes."
    )
    found = f"{search.finds} of {search.starts} starts reached the highest peak"
    rare = ", so the posterior has many peaks and a higher one may have been missed. Try fewer classes."
    return [
        at_most("modes", modes, 1, several if modes > 1 else "No two chains settled on different maps."),
        at_least(
            "search",
            search.finds,
            start.ENOUGH_FINDS,
            found + (rare if search.finds < start.ENOUGH_FINDS else "."),
            otherwise="warn",
        ),
    ]
