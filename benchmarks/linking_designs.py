"""Programmes whose items misbehave in known ways, and the library's path through them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from irt.inference.options import Options
from irt.inference.result import Population
from irt.linking import LinkedWave, LinkingError, LinkRecord, link_wave
from irt.models.item import Item, ItemSpec
from irt.responses import Responses
from irt.simulation import Simulation, draw_items, draw_responses

MODE = Options(method="map")
BOOKLETS = 14


def easier(item: Item, logits: float) -> Item:
    return replace(item, intercepts=tuple(intercept + logits for intercept in item.intercepts))


def disturbed(
    simulation: Simulation,
    seed: int,
    *,
    leaked: int = 0,
    logits: ArrayLike = 1,
    wobble: float = 0,
    walk: bool = False,
) -> tuple[Simulation, list[str]]:
    """The same students' answers when items change, and the ids of the leaked ones.

    From year two, `leaked` of the highest grade's anchors to year one are `logits` easier. Each year every
    item is off by N(0, `wobble`) logits: from its own value, or with `walk` from last year's.
    """
    rng = np.random.default_rng([seed, 1])
    waves, highest = list(simulation.groups.wave.unique()), simulation.groups.grade.iloc[-1]
    first, second = (set(simulation.tests[wave, highest].item_ids) for wave in waves[:2])
    leaks = rng.permutation(sorted(first & second))[:leaked].tolist()
    steps = rng.normal(0, wobble, (len(waves), len(simulation.items)))
    offsets = pd.DataFrame(steps.cumsum(axis=0) if walk else steps, waves, list(simulation.items))
    offsets.loc[waves[1:], leaks] += logits
    tests = {}
    for (wave, grade), students in simulation.abilities.groupby(["wave", "grade"], sort=False):
        paper = [
            easier(simulation.items[key], offsets.at[wave, key])
            for key in simulation.tests[wave, grade].item_ids
        ]
        tests[wave, grade] = draw_responses(rng, paper, students.theta.to_numpy())
    return replace(simulation, tests=tests), leaks


def unequal_chain(
    seed: int, sizes: tuple[int, ...]
) -> tuple[dict[str, Responses], dict[str, Item], np.ndarray]:
    """Grades 0.5 SD apart that share 10 of 30 items; a bank of the first one's true items; the true means."""
    rng = np.random.default_rng(seed)
    means = 0.3 + 0.5 * np.arange(len(sizes))
    tests, papers = {}, [draw_items(rng, [f"I{k}" for k in range(10)], centre=means[0])]
    for place, (size, mean) in enumerate(zip(sizes, means, strict=True), 1):
        papers.append(papers[-1][-10:] + draw_items(rng, [f"I{place}-{k}" for k in range(20)], centre=mean))
        tests[f"G{place}"] = draw_responses(rng, papers[-1], rng.normal(mean, 1, size))
    return tests, {item.item_id: item for item in papers[1]}, means


@dataclass
class History:
    """What a programme keeps between waves."""

    bank: dict[str, Item] = field(default_factory=dict)
    waves: dict[str, LinkedWave] = field(default_factory=dict)

    def add(
        self, wave: str, tests: Mapping[str, Responses], options: Options = MODE, **settings: Any
    ) -> LinkedWave:
        self.waves[wave] = linked = link_wave(
            wave, tests, self.bank, records=self.records, options=options, **settings
        )
        self.bank = self.bank | linked.newest
        return linked

    @property
    def populations(self) -> dict[tuple[str, str], Population]:
        return {
            (wave, grade): group
            for wave, own in self.waves.items()
            for grade, group in own.fit.groups.items()
        }

    @property
    def records(self) -> list[LinkRecord]:
        return [linked.record for linked in self.waves.values()]

    @property
    def errors(self) -> LinkingError:
        return LinkingError(self.records)


def by_wave(simulation: Simulation) -> dict[str, dict[str, Responses]]:
    waves: dict[str, dict[str, Responses]] = {}
    for (wave, grade), test in simulation.tests.items():
        waves.setdefault(wave, {})[grade] = test
    return waves


def history_of(simulation: Simulation, options: Options = MODE, **settings: Any) -> History:
    history = History()
    for wave, tests in by_wave(simulation).items():
        history.add(wave, tests, options, **settings)
    return history


def ring_of_booklets(folder: Path) -> tuple[Responses, np.ndarray]:
    """Reads TIMSS answers and each student's booklet, from 0 to 13. Neighbouring booklets share a block."""
    table = pd.read_csv(folder / "responses.csv").drop(columns="student_id")
    booklet = table.pop("booklet").to_numpy() - 1
    return Responses(tuple(map(ItemSpec, table)), table.fillna(-1).to_numpy("int8")), booklet


def with_position_effect(folder: Path, logits: float, seed: int) -> tuple[Responses, np.ndarray]:
    """Simulates that design and its items, with a block `logits` harder in a booklet's second half."""
    real, booklet = ring_of_booklets(folder)
    rng = np.random.default_rng([seed, 3])
    theta, columns = rng.standard_normal(len(real)), []
    parameters = pd.read_csv(folder / "reference_2pl_items.csv", index_col=0).loc[real.item_ids]
    for a, b, seen in zip(parameters.a, parameters.b, real.categories.T >= 0, strict=True):
        second_half = np.isin((booklet + 1) % BOOKLETS, booklet[seen])
        right = rng.random(len(real)) < expit(a * (theta - b) - logits * (second_half - 0.5))
        columns.append(np.where(seen, right, -1))
    return Responses(real.items, np.array(columns, np.int8).T), booklet


def cut(responses: Responses, booklet: np.ndarray, k: int) -> list[Responses]:
    """Booklets k + 1 to k + 7 and the rest are two waves whose true change is zero."""
    first = (booklet - k) % BOOKLETS < BOOKLETS // 2
    halves = [responses.of_students(rows) for rows in (first, ~first)]
    return [half.of_items({key for key, count in half.answered.items() if count}) for half in halves]
