"""Data with known truth: items, responses, and programmes of several grades over several years."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from irt.errors import InputError
from irt.models.item import Item, ItemSpec
from irt.responses import Responses

FIRST_GRADE, FIRST_YEAR = 3, 2024
YEAR_TO_YEAR_CORRELATION = 0.85


def draw_items(
    rng: np.random.Generator, ids: Sequence[str], model: str = "2pl", categories: int = 2, centre: float = 0.0
) -> list[Item]:
    """Items of ordinary quality, for students whose mean ability is `centre`."""
    return [
        _draw_item(rng, ItemSpec(id_, model, tuple(map(float, range(categories)))), centre) for id_ in ids
    ]


def _draw_item(rng: np.random.Generator, spec: ItemSpec, centre: float) -> Item:
    slope = {"free": rng.lognormal(0.15, 0.25), "common": 1.2, "unit": 1.0}[spec.family.slope]
    steps = np.cumsum(rng.uniform(0.5, 1.1, spec.categories - 1))
    difficulties = centre + rng.normal(0, 0.9 if spec.categories == 2 else 0.6) + steps - steps.mean()
    shape: dict[str, Any] = {
        "c": rng.uniform(0.1, 0.3),
        "d": rng.uniform(0.9, 0.98),
        "e": rng.lognormal(0, 0.2),
    }
    return Item(
        spec.item_id,
        spec.model,
        spec.scores,
        slope=slope,
        intercepts=tuple((-slope * difficulties).tolist()),
        **{name: shape[name] for name in spec.family.shape},
    )


def draw_categories(rng: np.random.Generator, probabilities: np.ndarray) -> np.ndarray:
    """One category for each column of probabilities[category, ...]."""
    below = np.cumsum(probabilities[:-1], axis=0)
    return (rng.random(below.shape[1:]) > below).sum(axis=0, dtype=np.int8)


def draw_responses(rng: np.random.Generator, items: Sequence[Item], theta: np.ndarray) -> Responses:
    columns = [draw_categories(rng, item.probabilities(theta)) for item in items]
    specs = tuple(ItemSpec(item.item_id, item.model, item.scores) for item in items)
    return Responses(specs, np.stack(columns, axis=1))


@dataclass(frozen=True, eq=False)
class Simulation:
    items: dict[str, Item]
    tests: dict[tuple[str, str], Responses]
    """By wave and grade."""
    abilities: pd.DataFrame
    """student_id, wave, grade, theta, in the order of the tests' rows."""
    groups: pd.DataFrame
    """wave, grade, mean, sd of the populations that the students were drawn from."""

    def frame(self, wave: str | None = None, grade: str | None = None) -> pd.DataFrame:
        """Wide responses: student_id, wave, grade, then a column an item, empty where not presented."""
        students = self.abilities.drop(columns="theta").groupby(["wave", "grade"], sort=False)
        parts = []
        for key, test in self.tests.items():
            if wave in (None, key[0]) and grade in (None, key[1]):
                who = students.get_group(key)
                answers = pd.DataFrame(
                    test.categories, index=who.index, columns=test.item_ids, dtype="Int8", copy=True
                )
                parts.append(who.join(answers))
        return pd.concat(parts, ignore_index=True)


def simulate(
    *,
    grades: int = 3,
    waves: int = 3,
    students: int = 500,
    items: int = 30,
    anchors: int = 10,
    model: str = "2pl",
    categories: int = 2,
    growth: float = 0.5,
    trend: float = 0.0,
    seed: int = 0,
) -> Simulation:
    """Cohorts of `students` that move up a grade each wave and keep their ids.

    Neighbouring grades are `growth` SDs apart and each wave is `trend` better than the last. A paper shares
    `anchors` items with each neighbouring grade's paper, and as many with its own grade's previous paper.
    """
    if min(grades, waves, students, items) < 1 or not 0 <= anchors * min(grades - 1, 2) <= items:
        raise InputError("Counts must be positive, and a paper needs room for the anchors of its neighbours.")
    rng = np.random.default_rng(seed)
    ids = (f"M{number:03}" for number in count(1))

    def new_items(number: int, level: float) -> list[Item]:
        return draw_items(rng, [next(ids) for _ in range(number)], model, categories, level * growth)

    bank, tests, abilities, groups = {}, {}, [], []
    papers: list[list[Item]] = []
    standing: dict[int, np.ndarray] = {}
    for year in range(waves):
        papers = _papers(rng, papers, grades, items, anchors, new_items)
        for level, paper in enumerate(papers):
            wave, grade, cohort = str(FIRST_YEAR + year), f"G{FIRST_GRADE + level}", year - level
            standing[cohort] = _next_standing(rng, standing.get(cohort), students)
            mean = level * growth + year * trend
            theta = mean + standing[cohort]
            names = [f"S{FIRST_YEAR + cohort - FIRST_GRADE}-{number:04}" for number in range(1, students + 1)]
            bank.update({item.item_id: item for item in paper})
            tests[wave, grade] = draw_responses(rng, paper, theta)
            abilities.append(
                pd.DataFrame({"student_id": names, "wave": wave, "grade": grade, "theta": theta})
            )
            groups.append({"wave": wave, "grade": grade, "mean": mean, "sd": 1.0})
    return Simulation(bank, tests, pd.concat(abilities, ignore_index=True), pd.DataFrame(groups))


def _next_standing(rng: np.random.Generator, last: np.ndarray | None, students: int) -> np.ndarray:
    fresh = rng.standard_normal(students)
    if last is None:
        return fresh
    return YEAR_TO_YEAR_CORRELATION * last + np.sqrt(1 - YEAR_TO_YEAR_CORRELATION**2) * fresh


def _papers(
    rng: np.random.Generator,
    previous: list[list[Item]],
    grades: int,
    items: int,
    anchors: int,
    new_items: Callable[[int, float], list[Item]],
) -> list[list[Item]]:
    """Each grade's paper: the links below and above it, then items of its own."""
    links = [[], *(new_items(anchors, level + 0.5) for level in range(grades - 1)), []]
    papers = []
    for level in range(grades):
        shared = links[level] + links[level + 1]
        room = items - len(shared)
        if previous and room < anchors:
            raise InputError(
                f"{items} items leave no room for {anchors} anchors to the previous wave as well."
            )
        # A grade's own items come last, and are reused first: they tie the years without tying the grades.
        own = previous[level][-room:] if previous and room else []
        kept = [own[place] for place in sorted(rng.choice(len(own), anchors, replace=False))] if own else []
        papers.append(shared + kept + new_items(room - len(kept), level))
    return papers
