"""Larger designs with the same number of responses: python -m benchmarks.scaling"""

import time

import jax
import numpy as np
from scipy.special import expit

from irt import ItemSpec, Options, Priors, Responses, calibrate
from irt.inference.design import design_of
from irt.inference.grid import nodes_for
from irt.inference.packing import pack, patterns_of
from irt.inference.posterior import Posterior
from irt.inference.start import start_of
from irt.simulation import draw_items, draw_responses

STUDENTS, LENGTH = 40_000, 40


def design(booklets=4, groups=1, bank=100):
    """Booklets are overlapping windows on the bank, and every group gets all of them."""
    rng = np.random.default_rng(0)
    items = draw_items(rng, [f"I{j:04}" for j in range(bank)])
    categories = np.full((STUDENTS, bank), -1, np.int8)
    for number, rows in enumerate(np.array_split(np.arange(STUDENTS), booklets)):
        own = (number * bank // booklets + np.arange(LENGTH)) % bank
        answers = draw_responses(rng, [items[j] for j in own], rng.normal(size=len(rows)))
        categories[np.ix_(rows, own)] = answers.categories
    tests = {str(group): Responses(tuple(items), categories[group::groups]) for group in range(groups)}
    return design_of(tests, {}, None, None, Priors())


def costs(design):
    """Seconds to compile, and for one gradient of four chains."""
    jax.clear_caches()
    patterns = [patterns_of(test) for test in design.groups.values()]
    start = start_of(design, patterns)
    posterior = Posterior(design, pack(design, patterns), nodes_for(15), 4)
    points = posterior.repeated(start.vector[design.free_slots])
    seconds = []
    for _ in range(20):
        began = time.perf_counter()
        posterior.exact(points)
        seconds.append(time.perf_counter() - began)
    return np.array([seconds[0], np.median(seconds)])


def adaptive(bank, students=3000, length=30, reach=0.7):
    """An item's chance falls by a factor of e for each `reach` between it and the running estimate."""
    rng = np.random.default_rng(0)
    items = draw_items(rng, [f"I{j:04}" for j in range(bank)])
    answers = draw_responses(rng, items, rng.normal(size=students)).categories
    difficulties, rows = np.array([item.b[0] for item in items]), np.arange(students)
    given, estimates = np.zeros(answers.shape, bool), np.zeros(students)
    for count in range(length):
        distance = abs(difficulties - estimates[:, None]) - reach * rng.gumbel(size=answers.shape)
        chosen = np.where(given, np.inf, distance).argmin(axis=1)
        given[rows, chosen] = True
        estimates += 4 * (answers[rows, chosen] - expit(estimates - difficulties[chosen])) / (count + 4)
    return {"all": Responses(tuple(ItemSpec(item.item_id) for item in items), np.where(given, answers, -1))}


def calibration_seconds(tests):
    """The whole gated posterior, once its programs are compiled."""
    calibrate(tests, options=Options(sampler={"draws": 10, "max_draws": 10}))
    began = time.perf_counter()
    fit = calibrate(tests)
    assert fit.promotable, fit.gates
    return time.perf_counter() - began


if __name__ == "__main__":
    jax.config.update("jax_enable_compilation_cache", False)
    jax.config.update("jax_enable_x64", True)
    costs(design())
    for name, few, many in (
        ("booklets, 4 to 40", {}, {"booklets": 40}),
        ("groups, 2 to 20", {"groups": 2}, {"groups": 20}),
        ("bank, 100 to 1,000", {"booklets": 40}, {"booklets": 40, "bank": 1000}),
    ):
        compiling, gradient = costs(design(**many)) / costs(design(**few))
        print(f"{name}: {gradient:.1f} times the time a gradient, {compiling:.1f} times the compile time")
    small, large = (calibration_seconds(adaptive(bank)) for bank in (300, 1500))
    print(f"adaptive bank, 300 to 1,500: {large / small:.1f} times the time, {small:.1f} s and {large:.1f} s")
