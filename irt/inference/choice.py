"""`model: auto` gives each right-or-wrong item the 2PL or the 3PL. The wrong one would bend the scale."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from irt.gates import Gate
from irt.inference.guessing import SPREAD, Guessing, Mixture
from irt.inference.options import Options
from irt.inference.priors import ESTIMATED, Priors
from irt.models.item import Item, ItemSpec
from irt.responses import Responses

# Missing guessing costs more than allowing for it needlessly, so a Bayes factor of 3 is enough.
_ENOUGH = math.log(3)
# Other programs give a 3PL item that nobody guesses a c of about 0.
_LEAST_C = 0.03
# The 2PL fits an item this flat just as well, while its 3PL posterior has a second mode that chains stick in.
_FLAT = 0.45
_DEFAULTS = Options()


class ModelChoice(NamedTuple):
    tests: dict[str, Responses]
    """The tests, with each item under its chosen model."""
    options: Options
    """The options, with the prior on c that suits these tests."""
    gates: tuple[Gate, ...]
    """The evidence, in a gate named `model` that never blocks. There is none if nothing was to choose."""


def choose_models(
    tests: Mapping[str, Responses],
    bank: Mapping[str, Item] | None = None,
    *,
    stated: Collection[str] = (),
    options: Options = _DEFAULTS,
) -> ModelChoice:
    """Chooses the 2PL or the 3PL for each right-or-wrong item, from the answers.

    Args:
        tests: Each group's responses. They need not be connected.
        bank: Items that are calibrated already. They keep their models. If none of the right-or-wrong ones
            has guessing, no new item gets it. Otherwise they say how common and how large it is.
        stated: The ids of items that keep the model that `tests` give them.
        options: Those of the fits to come. A prior on c other than the default is kept.
    """
    banked = {key: item for key, item in (bank or {}).items() if item.categories == 2}
    binary = {spec.item_id for test in tests.values() for spec in test.items if spec.categories == 2}
    free = binary.difference(stated)
    answered = {key for test in tests.values() for key, count in test.answered.items() if count}
    new = sorted((free & answered) - banked.keys())
    logits = logit([item.c for item in banked.values() if item.c >= _LEAST_C])
    known = (
        Mixture((len(logits) + 0.5) / (len(banked) + 1), float(np.median(logits))) if len(logits) else None
    )

    guessed, gate = [], None
    if new and (known or not banked):
        guessing = Guessing(tests.values())
        log_evidence, items = guessing.with_guessing(known)
        likely = (items["probability"] > 0.5) & (items["slope"] > _FLAT)
        guessed = [key for key in new if likely[key]]
        if known:
            detail = f"The scale allows for guessing. {_counts(guessed, new, 'new right-or-wrong')}"
            gate = Gate("model", len(guessed), math.nan, "pass", detail)
        else:
            guessed, gate = _weighed(log_evidence - guessing.log_evidence_without(), guessed, new)

    models = dict.fromkeys(free, "2pl") | dict.fromkeys(guessed, "3pl")
    models |= {key: banked[key].model for key in free & banked.keys()}
    if (known or guessed) and options.priors.c == Priors().c:
        # Each prior is compiled anew, so the centre is rounded to one that the next wave will share.
        centre = f"{round(known.centre * 5) / 5:.1f}" if known else ESTIMATED
        priors = options.priors.model_copy(update={"c": f"logit-normal({centre}, {SPREAD})"})
        options = options.model_copy(update={"priors": priors})
    chosen = {label: _with_models(test, models) for label, test in tests.items()}
    return ModelChoice(chosen, options, (gate,) if gate else ())


def _weighed(log_factor: float, guessed: list[str], new: list[str]) -> tuple[list[str], Gate]:
    """The items that keep guessing, given the log Bayes factor for there being any at all."""
    leaning = log_factor > 0 and len(guessed) > len(new) / 2
    kept = guessed if log_factor >= _ENOUGH else []
    if kept:
        finding = "The answers show guessing"
    elif leaning:
        finding = "The answers hint at guessing, but are too few to tell"
    else:
        finding = "The answers show no guessing"
    detail = (
        f"{finding}: the log Bayes factor for it is {log_factor:z.1f}, and {_ENOUGH:.1f} is needed. "
        f"{_counts(kept, new, 'right-or-wrong')}"
    )
    if unsure := leaning and not kept:
        detail += " If they are multiple choice, set `model: 3pl`."
    return kept, Gate("model", log_factor, _ENOUGH, "warn" if unsure else "pass", detail)


def _counts(guessed: list[str], new: list[str], kind: str) -> str:
    if 0 < len(guessed) < len(new):
        return f"Of the {len(new)} {kind} items, {len(guessed)} follow the 3PL and the others the 2PL."
    return f"All {len(new)} {kind} items follow the {'3PL' if guessed else '2PL'}."


def _with_models(test: Responses, models: Mapping[str, str]) -> Responses:
    specs = (ItemSpec(spec.item_id, models.get(spec.item_id, spec.model), spec.scores) for spec in test.items)
    return replace(test, items=tuple(specs))
