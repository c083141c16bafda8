"""How often the key check and the shifted-columns check block a sound test, and how often a faulty one.

python benchmarks/data_check_rates.py [keys] [shifts]

A test has 30 four-option items. Right answers follow a 3PL with slopes of lognormal(0.15, 0.4), so some items
are nearly flat. Wrong ones follow a nominal model whose slopes have the SD `lure`, so that some distractors
draw the abler students. Schools differ in mean ability (SD 0.5) and in each item's difficulty (SD 0.3).
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

from data_checks.batches import batches_of
from data_checks.checks import STRONG_EVIDENCE
from data_checks.sources import compare_sources
from irt.checking.keys import key_gates
from irt.files.group import SCORED, Group
from irt.files.item_table import Entry
from irt.gates import blocking
from irt.models.item import ItemSpec

ITEMS, OPTIONS = 30, "ABCD"


def draw_answers(rng, school_of, easy_to_hard=False, lure=0.4):
    """The options chosen [student, item], and the keys."""
    students, schools = len(school_of), school_of.max() + 1
    theta = (rng.normal(0, 0.5, schools)[school_of] + rng.normal(0, 0.87, students))[:, None]
    difficulty = rng.normal(0, 1, ITEMS)
    difficulty = np.sort(difficulty) if easy_to_hard else difficulty
    taught = rng.normal(0, 0.3, (schools, ITEMS))[school_of]
    guessing = rng.uniform(0.1, 0.25, ITEMS)
    known = expit(rng.lognormal(0.15, 0.4, ITEMS) * (theta - difficulty - taught))
    right = rng.random((students, ITEMS)) < guessing + (1 - guessing) * known
    appeal = rng.normal(0, 0.7, (ITEMS, 3)) + theta[..., None] * rng.normal(0, lure, (ITEMS, 3))
    distractor = (appeal + rng.gumbel(size=appeal.shape)).argmax(axis=2)
    keys = rng.integers(0, len(OPTIONS), ITEMS)
    return np.where(right, keys, (keys + 1 + distractor) % len(OPTIONS)), keys


def as_group(answers, keys, school_of, raw=True):
    """Each school is a file. Unless `raw`, the files hold only right and wrong."""
    outcomes = np.asfortranarray(answers == keys, np.int8)
    entries = tuple(Entry(f"M{item}", key=(OPTIONS[key],) * raw) for item, key in enumerate(keys))
    students = pd.DataFrame({"file": school_of, "batch": school_of, "form": ""})
    return Group(
        "main",
        "2026",
        "all",
        students.assign(answered=ITEMS, status=SCORED, calibrated=True),
        pd.DataFrame(index=students.index),
        entries,
        tuple(ItemSpec(entry.item_id) for entry in entries),
        outcomes,
        np.asfortranarray(answers if raw else outcomes, np.uint8),
        tuple(OPTIONS if raw else "01"),
        (np.arange(ITEMS),) * (school_of.max() + 1),
    )


def key_rates(rng, students, schools, lure, replications):
    """The shares of sound tests blocked, and of single wrong keys blocked from raw and from scored data."""
    school_of = np.arange(students) % schools
    tally = np.zeros(3)
    for _ in range(replications):
        answers, keys = draw_answers(rng, school_of, lure=lure)
        tally[0] += bool(blocking(key_gates([as_group(answers, keys, school_of)])))
        keys[0] = (keys[0] + rng.integers(1, len(OPTIONS))) % len(OPTIONS)
        for place, raw in ((1, True), (2, False)):
            blocks = blocking(key_gates([as_group(answers, keys, school_of, raw)]))
            tally[place] += any("item M0:" in gate.detail for gate in blocks)
    return tally / replications


def shift_rates(rng, size, raw, easy_to_hard, replications, schools=10):
    """The shares of sound waves blocked, and of waves with one school shifted in which it is named."""
    school_of = np.arange(size * schools) % schools
    tally = np.zeros(2)
    for _ in range(replications):
        answers, keys = draw_answers(rng, school_of, easy_to_hard)
        tally[0] += bool(_suspects(as_group(answers, keys, school_of, raw)))
        own = school_of == 0
        # A scored file moves its marks, and a raw one its options.
        moved = np.roll(answers[own] - (0 if raw else keys), 1, axis=1)
        answers[own] = moved + (0 if raw else keys)
        tally[1] += "grade all, file 0" in _suspects(as_group(answers, keys, school_of, raw))
    return tally / replications


def _suspects(group):
    comparisons = compare_sources(group, batches_of(group))
    return {own.about for own in comparisons if max(own.shifted_columns, own.other_paper) > STRONG_EVIDENCE}


def keys_study(replications=200):
    rng = np.random.default_rng(0)
    print("lure  students  files  sound blocked  wrong key, raw  wrong key, scored")
    for lure, (students, schools) in product((0, 0.4), ((200, 1), (1000, 1), (1000, 20), (5000, 1))):
        sound, raw, scored = key_rates(rng, students, schools, lure, replications)
        print(f"{lure:4} {students:9} {schools:6} {sound:14.1%} {raw:15.1%} {scored:18.1%}", flush=True)


def shifts_study(replications=100):
    rng = np.random.default_rng(0)
    print("school size  data                  sound blocked  shift named")
    for raw, ordered, name in (
        (True, False, "options"),
        (False, False, "scores"),
        (False, True, "scores, easy to hard"),
    ):
        for size in (30, 100, 500):
            sound, found = shift_rates(rng, size, raw, ordered, replications)
            print(f"{size:11}  {name:20} {sound:14.1%} {found:12.1%}", flush=True)


if __name__ == "__main__":
    studies = {"keys": keys_study, "shifts": shifts_study}
    for name in sys.argv[1:] or studies:
        studies[name]()
