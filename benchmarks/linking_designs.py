"""Programmes whose items misbehave in known ways, and the library's path through them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irt.inference.options import Options
from irt.inference.result import Population
from irt.linking import LinkedWave, LinkingError, LinkRecord, link_wave
from irt.models.item import Item
from irt.responses import Responses
from irt.simulation import Simulation, draw_items, draw_responses

MODE = Options(method="map")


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
