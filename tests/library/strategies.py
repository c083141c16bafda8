"""Random tests of every family, for the property-based tests."""

import numpy as np
from hypothesis import strategies as st

from irt.models import FAMILIES
from irt.responses import MISSING, Responses
from irt.simulation import draw_items, draw_responses

seeds = st.integers(0, 2**32 - 1)
models = st.sampled_from(list(FAMILIES))


def items_of(rng, names):
    return [
        draw_items(rng, [f"I{number}"], name, rng.integers(2, 6) if FAMILIES[name].polytomous else 2)[0]
        for number, name in enumerate(names)
    ]


def answers_to(rng, items, students, blank=0.0, mean=0.0):
    responses = draw_responses(rng, items, rng.normal(mean, 1, students))
    hidden = rng.random(responses.categories.shape) < blank
    return Responses(responses.items, np.where(hidden, np.int8(MISSING), responses.categories))


def log_likelihood(responses, items, theta):
    """[student, theta], written out plainly."""
    total = np.zeros((len(responses), len(theta)))
    for spec, column in zip(responses.items, responses.categories.T, strict=True):
        total += np.where(column[:, None] == MISSING, 0, items[spec.item_id].log_probabilities(theta)[column])
    return total
