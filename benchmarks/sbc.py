"""Simulation-based calibration (Talts and others, 2018): python -m benchmarks.sbc [REPLICATIONS] [DESIGN...]

Truth is drawn from the default priors, written out again here in NumPy. If the posterior is right,
the truth's rank among the draws is uniform, for each parameter and for the log-likelihood.
"""

import sys
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, log_softmax, logsumexp

from irt import Item, Options, Priors, calibrate
from irt.inference import calibration
from irt.inference.packing import patterns_of
from irt.models import FAMILIES
from irt.models.item import log_probabilities
from irt.simulation import draw_responses

LEVEL = 0.01
STUDENTS, ITEMS = 200, 6
CENTRED = "3pl, estimated centre"
DESIGNS = {"2pl": 2, "3pl": 2, CENTRED: 2, "5pl": 2, "grm": 4, "gpcm": 3, "two groups": 2}
FAULT = "2pl, every student counted twice"
# One short run of each chain, of which every fourth draw is ranked.
SAMPLER, THIN = {"draws": 96, "max_draws": 96}, 4
NODES = np.linspace(-5, 5, 31)


def true_items(rng, model, categories, centre, ids, c_centre=-1.4):
    for item_id in ids:
        intercepts = rng.normal(0, 2.5, categories - 1)
        shape = {
            "c": expit(rng.normal(c_centre, 0.5)),
            "d": expit(rng.normal(3, 0.5)),
            "e": rng.lognormal(0, 0.25),
        }
        yield Item(
            item_id,
            model,
            tuple(range(categories)),
            slope=rng.lognormal(centre, 0.6),
            intercepts=tuple(np.sort(intercepts)[::-1] if model == "grm" else intercepts),
            **{name: shape[name] for name in FAMILIES[model].shape},
        )


def log_likelihood(groups, vectors, populations):
    """For vectors[item][parameter, draw] and populations[group][2, draw]."""
    total = 0
    for label, responses in groups.items():
        mean, sd = populations[label][..., None]
        joint = log_softmax(-(NODES**2) / 2)
        patterns = patterns_of(responses)
        for spec, answers in zip(responses.items, patterns.categories.T, strict=True):
            joint = (
                joint + log_probabilities(spec, vectors[spec.item_id][..., None], mean + sd * NODES)[answers]
            )
        total += patterns.weight @ logsumexp(joint, axis=-1)
    return total


def ranks(design, seed):
    """The truth's place among the draws, between 0 and 1, for each quantity."""
    rng = np.random.default_rng([seed, *design.encode()])
    model = "2pl" if design == "two groups" else design.partition(",")[0]
    centre = rng.normal(0.1, 0.75)
    c_centre, priors = -1.4, Priors()
    if design == CENTRED:
        c_centre, priors = rng.normal(-1.4, 1), Priors(c="logit-normal(estimated, 0.5)")
    ids = (f"I{j}" for j in range(ITEMS))
    items = list(true_items(rng, model, DESIGNS.get(design, 2), centre, ids, c_centre))
    truth = {"first": (0, 1)}
    if design == "two groups":
        truth["second"] = (rng.normal(0, 2), rng.lognormal(0, 0.4))
    papers = {"first": items}
    if design == "two groups":
        # The second group's own items have their priors in its units.
        own = [item.rescaled(*truth["second"][::-1]) for item in true_items(rng, model, 2, centre, "JK")]
        papers["second"], items = items[2:] + own, items + own
    groups = {
        label: draw_responses(rng, papers[label], rng.normal(*truth[label], STUDENTS)) for label in truth
    }
    with patch.object(calibration, "patterns_of", counted_twice) if design == FAULT else nullcontext():
        fit = calibrate(groups, options=Options(sampler=SAMPLER, priors=priors))

    vectors = {item.item_id: np.c_[item.vector, fit.item_draws(item.item_id)[:, ::THIN]] for item in items}
    populations = {label: np.c_[truth[label], fit.group_draws(label)[:, ::THIN]] for label in truth}
    values = {"log-likelihood": log_likelihood(groups, vectors, populations)}
    for item in items:
        names = item.parameter_names
        values |= {
            f"{name}[{item.item_id}]": row for name, row in zip(names, vectors[item.item_id], strict=True)
        }
    if "second" in truth:
        values |= dict(zip(("mean", "sd"), populations["second"], strict=True))
    return {name: ((row[1:] < row[0]).sum() + rng.random()) / len(row) for name, row in values.items()}


def counted_twice(responses):
    patterns = patterns_of(responses)
    return patterns._replace(weight=2 * patterns.weight)


def study(design, replications):
    """Kolmogorov-Smirnov on the ranks, for bias, and on the folded ranks, for a wrong spread."""
    table = pd.DataFrame(ranks(design, seed) for seed in range(replications))
    p = [
        stats.kstest(own, "uniform").pvalue for _, rank in table.items() for own in (rank, abs(2 * rank - 1))
    ]
    return {
        "quantities": table.shape[1],
        "adjusted p": min(1, min(p) * len(p)),
        "90% interval covers": (abs(table - 0.5) < 0.45).to_numpy().mean(),
    }


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for name in sys.argv[2:] or [*DESIGNS, FAULT]:
        result = study(name, count)
        figures = ", ".join(f"{key} {value:.3g}" for key, value in result.items())
        print(f"{name}: {figures}: {'passes' if result['adjusted p'] > LEVEL else 'fails'}", flush=True)
