"""Students' posteriors of ability under a fit, on a grid and a chunk of students at a time."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from irt import patterns
from irt.errors import InputError
from irt.inference.result import Fit, Population
from irt.labels import natural_sorted
from irt.models.item import Item, log_probabilities
from irt.responses import MISSING, Responses

_REACH = 6.0
_WIDEST_SPACING = 0.4
_NARROWEST_SPACING = 0.01
_CHUNK_CELLS = 2**18
_BATCH_CELLS = 2**22
_MOST_DRAWS = 200
# Both floors keep float32 clear of overflow and of subnormal numbers, which are slow.
_LEAST_LOG_PROBABILITY = -27.0
_LEAST_LOG_POSTERIOR = -55.0


@dataclass(frozen=True, eq=False)
class Chunk:
    """A slice of a group's students, with the items that any of them answered. A cell is one category."""

    students: slice
    columns: np.ndarray
    """[item]: its place among the group's items."""
    cells: np.ndarray
    """[cell]: its place among the group's cells."""
    first_cell: np.ndarray
    """[item]: where its categories start among the chunk's cells."""
    categories: np.ndarray
    """int8[student, item]"""
    chosen: np.ndarray
    """float32[student, cell]: 1 for the answers given."""

    @cached_property
    def answered(self) -> np.ndarray:
        return (self.categories != MISSING).astype(np.float32)


@dataclass(frozen=True, eq=False)
class FittedGroup:
    """A group's answers beside its fit, with the students in an order that depends only on their answers."""

    label: str
    fit: Fit
    items: tuple[Item, ...]
    categories: np.ndarray
    rows: np.ndarray
    """[student]: the row of the responses that each came from. Rows without answers are left out."""
    booklets: np.ndarray
    """[student]: a rising number that is equal for students who answered the same items."""
    fineness: float
    """The number of grid nodes in the smallest posterior SD."""

    def __len__(self) -> int:
        return len(self.rows)

    def of_students(self, students: np.ndarray) -> Self:
        categories, rows, booklets = self.categories[students], self.rows[students], self.booklets[students]
        return replace(self, categories=categories, rows=rows, booklets=booklets)

    @property
    def population(self) -> Population:
        return self.fit.groups[self.label]

    @property
    def item_ids(self) -> list[str]:
        return [item.item_id for item in self.items]

    @cached_property
    def sizes(self) -> np.ndarray:
        """[item]: the number of categories."""
        return np.array([item.categories for item in self.items])

    @cached_property
    def first_cell(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def cell_category(self) -> np.ndarray:
        return np.concatenate([np.arange(size, dtype=np.int8) for size in self.sizes])

    @cached_property
    def takers(self) -> list[np.ndarray]:
        """For each item, the students who answered it."""
        return [np.flatnonzero(column != MISSING) for column in self.categories.T]

    @cached_property
    def nodes(self) -> np.ndarray:
        """The grid is in the group's standard units, so that it serves every draw of its mean and SD."""
        theta = self.population.mean + self.population.sd * np.linspace(-4, 4, 33)
        information = np.sort([item.information(theta) for item in self.items], axis=0)
        longest = np.count_nonzero(self.categories != MISSING, axis=1).max()
        precision = 1 + self.population.sd**2 * np.nan_to_num(information[-longest:]).sum(axis=0).max()
        spacing = np.clip(precision**-0.5, _NARROWEST_SPACING, _WIDEST_SPACING) / self.fineness
        return np.linspace(-_REACH, _REACH, 2 * int(np.ceil(_REACH / spacing)) + 1)

    @property
    def theta(self) -> np.ndarray:
        return self.population.mean + self.population.sd * self.nodes

    @cached_property
    def prior(self) -> np.ndarray:
        """[node]: the population's share at each node."""
        density = np.exp(-(self.nodes**2) / 2)
        return density / density.sum()

    @cached_property
    def log_table(self) -> np.ndarray:
        """float32[cell, node]: log-probabilities at the estimates."""
        return np.concatenate([_floored(item.log_probabilities(self.theta)) for item in self.items])

    def theta_draws(self, draws: np.ndarray) -> np.ndarray:
        """[draw, node]"""
        mean, sd = self.fit.group_draws(self.label)[:, draws, None]
        return mean + sd * self.nodes

    def log_table_batches(self, draws: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """float32[cell, draw, node] for a slice of `draws` at a time, which bounds the memory."""
        size = int(np.clip(_BATCH_CELLS // self.log_table.size, 1, _MOST_DRAWS))
        vectors = [self.fit.item_draws(item_id)[:, draws, None] for item_id in self.item_ids]
        for start in range(0, len(draws), size):
            batch = slice(start, start + size)
            theta = self.theta_draws(draws[batch])
            tables = [
                _floored(log_probabilities(item, vector[:, batch], theta))
                for item, vector in zip(self.items, vectors, strict=True)
            ]
            yield batch, np.concatenate(tables)

    def chunks(self, width: int = 0) -> Iterator[Chunk]:
        """Each fits the CPU's cache, even if the caller holds `width` further numbers for each student."""
        size = max(_CHUNK_CELLS // max(self.sizes.sum(), len(self.nodes), width), 256)
        for start in range(0, len(self), size):
            students = slice(start, start + size)
            used = self.categories[students].max(axis=0) != MISSING
            categories = self.categories[students][:, used]
            cells = np.flatnonzero(np.repeat(used, self.sizes))
            sizes = self.sizes[used]
            chosen = (np.repeat(categories, sizes, axis=1) == self.cell_category[cells]).astype(np.float32)
            yield Chunk(students, np.flatnonzero(used), cells, np.cumsum(sizes) - sizes, categories, chosen)

    def posterior(self, chunk: Chunk, log_table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the weights[student, ..., node] under `log_table`[cell, ..., node], and log P(answers)."""
        joint = np.tensordot(chunk.chosen, log_table[chunk.cells], 1)
        joint += np.log(self.prior).astype(np.float32)
        peak = joint.max(axis=-1, keepdims=True)
        joint -= peak
        weights = np.exp(np.maximum(joint, _LEAST_LOG_POSTERIOR, out=joint), out=joint)
        total = weights.sum(axis=-1, keepdims=True)
        weights /= total
        return weights, (peak + np.log(total))[..., 0]


def _floored(log_p: np.ndarray) -> np.ndarray:
    return np.maximum(log_p, _LEAST_LOG_PROBABILITY).astype(np.float32)


def fitted_groups(groups: Mapping[str, Responses], fit: Fit, fineness: float = 1) -> list[FittedGroup]:
    """Pairs each group with the fit. A group that answered none of the fit's items is left out."""
    found = []
    for label, responses in groups.items():
        if not (columns := fitted_columns(responses, fit.items)):
            continue
        if label not in fit.groups:
            raise InputError(f"The fit has no group {label}. Its groups are {', '.join(fit.groups)}.")
        specs = [responses.items[column] for column in columns]
        items = tuple(fit.items[spec.item_id] for spec in specs)
        for item, spec in zip(items, specs, strict=True):
            if item.categories != spec.categories:
                raise InputError(
                    f"Item {item.item_id} has {item.categories} scores in the fit and {spec.categories} "
                    f"in the responses of {label}."
                )
        categories = responses.categories.take(columns, axis=1)
        rows, booklets = _canonical_order(categories)
        found.append(FittedGroup(label, fit, items, categories[rows], rows, booklets, fineness))
    if not found:
        raise InputError("Nobody in these responses answered an item of the fit.")
    return found


def fitted_columns(responses: Responses, item_ids: Collection[str]) -> list[int]:
    """Finds the columns of those `item_ids` that somebody answered, in the natural order of the ids."""
    answered = responses.answered.items()
    columns = {key: column for column, (key, n) in enumerate(answered) if n and key in item_ids}
    return [columns[key] for key in natural_sorted(columns)]


def _canonical_order(categories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keeps booklets together, and gives a row the same random numbers wherever it stood in its file."""
    answered = categories != MISSING
    booklet = patterns.booklets(answered).inverse
    rows = np.lexsort((patterns.distinct_rows(categories).inverse, booklet, answered.argmax(axis=1)))
    rows = rows[answered.any(axis=1)[rows]]
    return rows, np.cumsum(np.diff(booklet[rows], prepend=booklet[rows[0]]) != 0)


def spread_draws(fit: Fit, count: int) -> np.ndarray:
    """Picks `count` draws evenly over all chains. They repeat if the fit has fewer, as a MAP fit does."""
    if count < 1:
        raise InputError(f"At least one draw is needed, not {count}.")
    available = 1 if fit.draws is None else fit.draws.shape[0] * fit.draws.shape[1]
    return (2 * np.arange(count) + 1) * available // (2 * count)


def draw_nodes(rng: np.random.Generator, weights: np.ndarray) -> np.ndarray:
    """Draws one node for each row of `weights`[student, node]."""
    below = np.cumsum(weights, axis=1)
    return np.count_nonzero(below[:, :-1] < rng.random((len(weights), 1), np.float32) * below[:, -1:], axis=1)
