"""Fits whose parameters are known, for comparing a statistic with its definition."""

import numpy as np
import pandas as pd

from irt.inference.result import Fit, Population
from irt.responses import MISSING, Responses
from irt.simulation import draw_items

MIXED = [("2pl", 2), ("3pl", 2), ("5pl", 2), ("gpcm", 3), ("grm", 4), ("ogive", 2)]


def known_fit(items, **populations):
    """Every item fixed, and each group given as (mean, sd)."""
    return Fit(
        items={item.item_id: item for item in items},
        fixed=frozenset(item.item_id for item in items),
        groups={label: Population(0, mean, sd, 0, 0) for label, (mean, sd) in populations.items()},
        covariance=pd.DataFrame(),
        draws=None,
        diagnostics=pd.DataFrame(),
        attempts=(),
        gates=(),
        log_likelihood=np.nan,
        common_slope=None,
        method="map",
        seed=0,
        fingerprint="",
    )


def mixed_items(rng, each=1, centre=0.0):
    return [
        item
        for model, categories in MIXED
        for item in draw_items(rng, [f"{model}-{k}" for k in range(each)], model, categories, centre)
    ]


def blanked(responses, blank):
    return Responses(responses.items, np.where(blank, np.int8(MISSING), responses.categories))


def posteriors(responses, items, mean=0.0, sd=1.0):
    """A fine grid and weights[student, node], by the definition and in float64."""
    theta = mean + sd * np.linspace(-7, 7, 561)
    weights = np.tile(np.exp(-(((theta - mean) / sd) ** 2) / 2), (len(responses), 1))
    for item in items:
        answers = responses.categories[:, responses.item_ids.index(item.item_id)]
        weights[answers != MISSING] *= item.probabilities(theta)[answers[answers != MISSING]]
    return theta, weights / weights.sum(axis=1, keepdims=True)
