"""How often the checks on keys, columns and codings block a sound test, and how often a faulty one.

python benchmarks/data_check_rates.py [keys] [routing] [papers] [shifts] [codings] [copies]

A test has 30 four-option items. Right answers follow a 3PL with slopes of lognormal(0.15, 0.4), so some items
are nearly flat. Wrong ones follow a nominal model whose slopes have the SD `lure`, so that some distractors
draw the abler students. Schools differ in mean ability (SD 0.5) and in each item's difficulty (SD 0.3).
"""

import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

from data_checks.batches import batches_of
from data_checks.copies import copy_gates
from data_checks.sources import source_gates
from irt.checking.keys import key_gates
from irt.gates import blocking
from irt.marking.group import NOT_PRESENTED, SCORED, Group
from irt.marking.item_table import Entry
from irt.marking.shifts import shifted_sheets
from irt.models.item import ItemSpec

ITEMS, OPTIONS = 30, "ABCD"


def draw_answers(rng, school_of, easy_to_hard=False, lure=0.4, below=0):
    """The options chosen [student, item], and the keys. The first school is weaker by `below` SDs."""
    students, schools = len(school_of), school_of.max() + 1
    theta = (rng.normal(0, 0.5, schools)[school_of] + rng.normal(0, 0.87, students))[:, None]
    theta[school_of == 0] -= below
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


def routing_rates(rng, students, modules, raw, replications):
    """The shares of routed tests blocked by the key check: sound, and with one file's key out of date.

    The first 12 items route. Each module has its share of the others, and is delivered as a file.
    """
    tally = np.zeros(2)
    for _ in range(replications):
        answers, keys = draw_answers(rng, np.zeros(students, int), lure=0)
        score = (answers == keys)[:, :12].sum(axis=1)
        module = np.searchsorted(np.quantile(score, np.arange(1, modules) / modules), score)
        unseen = (np.arange(ITEMS) >= 12) & (np.arange(ITEMS) % modules != module[:, None])
        for place in range(2):
            group = as_group(answers, keys, module, raw)
            group.outcomes[unseen] = NOT_PRESENTED
            tally[place] += bool(blocking(key_gates([group])))
            answers[module == modules - 1, 0] = (answers[module == modules - 1, 0] + 1) % len(OPTIONS)
    return tally / replications


def paper_rates(rng, size, below, raw, replications, others=600):
    """The shares of schools blocked by `other_paper`: sound, and having sat another paper."""
    school_of, tally = np.append(np.zeros(size, int), 1 + np.arange(others) % 6), np.zeros(2)
    for _ in range(replications):
        answers, keys = draw_answers(rng, school_of, below=below)
        other_answers, other_keys = draw_answers(rng, school_of[:size], below=below)
        for place in range(2):
            group = as_group(answers, keys, school_of, raw)
            blocks = blocking(source_gates(group, batches_of(group)[:1]))
            tally[place] += any(gate.name == "other_paper" for gate in blocks)
            # A scored file was marked with its own paper's keys.
            answers[:size] = other_answers + (0 if raw else keys - other_keys)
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
        tally[1] += "0" in _suspects(as_group(answers, keys, school_of, raw))
    return tally / replications


def _suspects(group):
    return {gate.scope.file for gate in blocking(source_gates(group, batches_of(group)))}


def as_numbered(values, keys, school_of):
    """The keys run from 1 to 4, and `values` from 0 to 9."""
    group = as_group(values - 1, keys, school_of)
    entries = tuple(Entry(f"M{item}", key=(str(key + 1),)) for item, key in enumerate(keys))
    return replace(group, entries=entries, given=np.asfortranarray(values), vocabulary=tuple("0123456789"))


def coding_rates(rng, size, items, shifted, replications, others=100):
    """The shares of files blocked: sound, sound with 0 for no answer, and with `shifted` sheets off by one.

    The file joins `others` sound sheets that never use 0. Its students omit a fifth of the items on average,
    some far more.
    """
    school_of = np.repeat([0, 1], [size, others])
    off = (np.arange(len(school_of)) < shifted)[:, None]
    tally = np.zeros(4)
    for _ in range(replications):
        answers, keys = draw_answers(rng, school_of)
        values = answers[:, :items] + 1
        omitted = rng.random(values.shape) < rng.beta(1, 4, (len(values), 1)) * (school_of == 0)[:, None]
        for place, own in enumerate((values, values * ~omitted, values - off, values + off)):
            tally[place] += shifted_sheets(as_numbered(own, keys[:items], school_of))[:size].any()
    return tally / replications


def copy_rates(rng, students, raw, replications):
    """The shares of sound tests blocked, and of those with one column pasted over another."""
    school_of, tally = np.zeros(students, int), np.zeros(2)
    for _ in range(replications):
        answers, keys = draw_answers(rng, school_of)
        for place in range(2):
            group = as_group(answers, keys, school_of, raw)
            tally[place] += bool(blocking(copy_gates(group, batches_of(group))))
            answers[:, 1], keys[1] = answers[:, 0], keys[0]
    return tally / replications


def keys_study(replications=200):
    rng = np.random.default_rng(0)
    print("lure  students  files  sound blocked  wrong key, raw  wrong key, scored")
    for lure, (students, schools) in product((0, 0.4), ((200, 1), (1000, 1), (1000, 20), (5000, 1))):
        sound, raw, scored = key_rates(rng, students, schools, lure, replications)
        print(f"{lure:4} {students:9} {schools:6} {sound:14.1%} {raw:15.1%} {scored:18.1%}", flush=True)


def routing_study(replications=100):
    rng = np.random.default_rng(0)
    print("students  modules  data     sound blocked  wrong key in one file")
    for students, modules, raw in product((600, 3000), (2, 3), (True, False)):
        sound, found = routing_rates(rng, students, modules, raw, replications)
        print(
            f"{students:8} {modules:8}  {'options' if raw else 'scores':8} {sound:13.1%} {found:22.1%}",
            flush=True,
        )


def papers_study(replications=200):
    rng = np.random.default_rng(0)
    print("data     school size  SDs below  sound blocked  other paper blocked")
    for raw, size, below in product((True, False), (15, 40, 200), (0, 1.5, 3)):
        sound, found = paper_rates(rng, size, below, raw, replications)
        print(
            f"{'options' if raw else 'scores':8} {size:11} {below:10} {sound:14.1%} {found:20.1%}", flush=True
        )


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


def codings_study(replications=500):
    rng = np.random.default_rng(0)
    print("items  file size  shifted sheets  sound blocked  with omissions  0 to 3 blocked  2 to 5 blocked")
    for items, (size, shifted) in product((30, 15), ((1, 1), (3, 3), (100, 100), (100, 1))):
        rates = coding_rates(rng, size, items, shifted, replications)
        print(f"{items:5} {size:10} {shifted:15}", *(f"{rate:15.1%}" for rate in rates), flush=True)


def copies_study(replications=200):
    rng = np.random.default_rng(0)
    print("students  data     sound blocked  copy blocked")
    for raw, students in product((True, False), (20, 50, 100, 1000)):
        sound, found = copy_rates(rng, students, raw, replications)
        print(f"{students:8}  {'options' if raw else 'scores':8} {sound:13.1%} {found:13.1%}", flush=True)


if __name__ == "__main__":
    studies = {
        name.removesuffix("_study"): study for name, study in globals().items() if name.endswith("_study")
    }
    for name in sys.argv[1:] or studies:
        studies[name]()
