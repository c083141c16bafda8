"""The papers of a simulated programme, and how their items change over the years."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from string import ascii_uppercase

import numpy as np

from irt.models.item import Item
from irt.simulation.draws import draw_items
from irt.simulation.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Question:
    """An item with all that the simulator knows of it beyond its curve."""

    item: Item
    passage: int
    domain: int
    key: int | None
    """The number of the right option, or None if the item is marked by its score."""
    changes: np.ndarray
    """By wave, how many logits easier the item is than `item` says."""

    def row(self, scenario: Scenario) -> dict[str, str]:
        """Returns the item's row of items.csv."""
        keyed = self.key is not None
        return {
            "item_id": self.item.item_id,
            "scores": " ".join(map(str, range(self.item.categories))),
            "key": "" if self.key is None else ascii_uppercase[self.key],
            "options": " ".join(ascii_uppercase[: scenario.options * keyed]),
            "passage": f"P{self.passage:03}" if scenario.passage_size > 1 else "",
            "domain": f"D{self.domain + 1}" if scenario.domains else "",
        }


Passage = list[Question]


class Papers:
    """Writes each wave's papers. Where there are no passages, each item is a passage by itself."""

    def __init__(self, scenario: Scenario, rng: np.random.Generator, extra: np.random.Generator) -> None:
        self._scenario, self._rng, self._extra = scenario, rng, extra
        self._numbers = count()
        self._last: list[list[Passage]] = []

    def next_wave(self, year: int) -> list[list[Question]]:
        """Returns each grade's paper: the anchors to the grades below and above, then items of its own."""
        scenario = self._scenario
        size, anchors = scenario.items // scenario.passage_size, scenario.anchors // scenario.passage_size
        links = [
            [],
            *(list(self._new(anchors, level + 0.5, year)) for level in range(scenario.grades - 1)),
            [],
        ]
        papers = []
        for level in range(scenario.grades):
            shared = links[level] + links[level + 1]
            room = size - len(shared)
            # A grade's own items come last, and are reused first: they tie the years and not the grades.
            own = self._last[level][-room:] if self._last and room else []
            kept = [own[k] for k in sorted(self._rng.choice(len(own), anchors, replace=False))] if own else []
            papers.append([*shared, *kept, *self._new(room - len(kept), level, year)])
        self._last = papers
        orders = [self._extra.permutation(size) if scenario.shuffle else range(size) for _ in papers]
        return [
            [question for place in order for question in paper[place]]
            for paper, order in zip(papers, orders, strict=True)
        ]

    def _new(self, passages: int, level: float, year: int) -> Iterator[Passage]:
        scenario = self._scenario
        for _ in range(passages):
            shared = self._walk(scenario.passage_drift, year)
            numbers = [next(self._numbers) for _ in range(scenario.passage_size)]
            yield [
                self._question(number, level, shared + self._walk(scenario.drift, year)) for number in numbers
            ]

    def _walk(self, sd: float, year: int) -> np.ndarray:
        """Returns a random walk over the waves, which leaves zero after the item's first `year`."""
        waves = self._scenario.waves
        return np.cumsum(self._extra.normal(0, sd, waves) * (np.arange(waves) > year))

    def _question(self, number: int, level: float, changes: np.ndarray) -> Question:
        scenario = self._scenario
        is_open = int((number + 1) * scenario.open_share) > int(number * scenario.open_share)
        model, categories = scenario.model, scenario.categories
        if is_open and scenario.open_categories > 2:
            model, categories = "grm", scenario.open_categories
        (item,) = draw_items(self._rng, [f"M{number + 1:03}"], model, categories, level * scenario.growth)
        if scenario.guessing and not is_open:
            item = replace(item, model="3pl", c=scenario.guessing * self._extra.uniform(0.75, 1.25))
        key = int(self._extra.integers(scenario.options)) if scenario.options and not is_open else None
        passage = number // scenario.passage_size + 1
        return Question(item, passage, number % max(scenario.domains, 1), key, changes)
