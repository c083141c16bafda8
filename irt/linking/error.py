"""The linking error of any contrast between groups, computed from one small record for each wave.

A jackknife replicate leaves one anchor out of every wave's link. That changes each group's scale a little,
from theta to theta + shift + stretch * theta. The pair (shift, stretch) is called the group's move.

A second jackknife leaves out whole testlets, whose items move together. With few testlets it can come out
too small by chance, so each contrast takes whichever of the two gives the larger error.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AliasChoices, Field
from scipy.special import stdtrit

from irt.inference.result import Population
from irt.settings import Settings

Group = tuple[str, str]
"""A wave and a grade."""
Pair = tuple[float, float]
CONFIDENCE = 0.95


class LinkRecord(Settings):
    """What one linked fit adds to the programme's jackknife and to later screening. Lists follow `grades`."""

    wave: str
    grades: tuple[str, ...]
    reference: str | None
    """The reference grade if this fit set the scale, and otherwise None."""
    moves: dict[str, list[Pair]]
    """By anchor: each group's move without it, scaled so that the squares add up to the variance."""
    testlet_moves: dict[str, list[Pair]] = Field(default_factory=dict)
    """The same by testlet, where an anchor outside any counts as one. It is empty if there are none."""
    sensitivities: dict[str, list[tuple[Pair, Pair]]] = Field(
        validation_alias=AliasChoices("sensitivities", "pulls")  # Stores of formats 1 and 2 use the second.
    )
    """By bank anchor: the derivative of each group's move with respect to the anchor's own."""
    sources: dict[str, dict[str, float]]
    """By item calibrated here: each grade's share of the responses behind its newest version."""
    own_errors: dict[str, list[list[float]]] = Field(default_factory=dict)
    """By item calibrated here: its newest version's covariance, given the groups' means and SDs."""
    positions: dict[str, dict[str, float]] = Field(default_factory=dict)
    """By grade and item, where known: its place on the paper, from 0 at the start to 1 at the end."""


def _replicates(record: LinkRecord) -> dict[tuple[bool, str], list[Pair]]:
    """Returns the moves of both jackknives, keyed by whether a whole testlet is left out, and by its name."""
    both = {False: record.moves, True: record.testlet_moves or record.moves}
    return {(whole, name): move for whole, moves in both.items() for name, move in moves.items()}


class Contrast(NamedTuple):
    change: float
    se: float
    """The standard error from sampling and linking together."""
    link_se: float
    df: float

    @property
    def margin(self) -> float:
        """Half the width of the t interval."""
        return float(stdtrit(self.df, (1 + CONFIDENCE) / 2) * self.se)


class LinkingError:
    """The jackknife over a whole programme. `records` holds each `LinkedWave.record`, oldest first.

    A group inherits the moves of the groups that calibrated its bank anchors. Links that two groups share
    therefore cancel in their contrast, and so does the error of bank items that both are tied to.
    """

    def __init__(self, records: Iterable[LinkRecord]) -> None:
        records = list(records)
        replicates = dict.fromkeys(key for record in records for key in _replicates(record))
        self._rows = {key: row for row, key in enumerate(replicates)}
        of_testlets = np.array([whole for whole, _ in replicates], bool)
        self._jackknives = ~of_testlets, of_testlets
        self._moves: dict[Group, np.ndarray] = {}
        self._sources: dict[str, dict[Group, float]] = {}
        self._calibrated_at: dict[str, float] = {}
        self._displacements: dict[Group, float] = {}
        self.reference: Group | None = None
        for record in records:
            self._add(record)
            self._add_positions(record)

    def _add(self, record: LinkRecord) -> None:
        moves = np.zeros((len(record.grades), len(self._rows), 2))
        inherited: dict[Group, np.ndarray] = defaultdict(lambda: np.zeros((len(record.grades), 2, 2)))
        for key, move in _replicates(record).items():
            moves[:, self._rows[key]] = move
        for item_id, sensitivity in record.sensitivities.items():
            for source, share in self._sources.get(item_id, {}).items():
                inherited[source] += share * np.array(sensitivity)
        for source, total in inherited.items():
            moves += self._moves[source] @ total.transpose(0, 2, 1)
        self._moves |= {(record.wave, grade): move for grade, move in zip(record.grades, moves, strict=True)}
        for item_id, shares in record.sources.items():
            self._sources[item_id] = {(record.wave, grade): share for grade, share in shares.items()}
        if record.reference is not None:
            self.reference = (record.wave, record.reference)

    def _add_positions(self, record: LinkRecord) -> None:
        """A group is displaced by as much as its anchors have moved, and passes that on to its new items."""
        calibrated_at: dict[str, float] = {}
        for grade, positions in record.positions.items():
            anchors = positions.keys() & self._calibrated_at.keys() - record.sources.keys()
            changes = [positions[key] - self._calibrated_at[key] for key in sorted(anchors)]
            self._displacements[record.wave, grade] = moved = float(np.mean(changes)) if changes else 0.0
            calibrated_at |= {key: positions[key] - moved for key in positions.keys() & record.sources.keys()}
        self._calibrated_at |= calibrated_at

    def position_change(self, origin: Group, target: Group) -> float:
        """Returns how much later the anchors sit for `target` than for `origin`, as a share of the paper.

        It is NaN unless both groups' positions are known. No jackknife sees an error that all anchors share.
        """
        return self._displacements.get(target, np.nan) - self._displacements.get(origin, np.nan)

    def moves(self, group: Group) -> np.ndarray:
        """Returns the `group`'s moves as [replicate, (shift, stretch)], in the same order for every group."""
        variances = np.sum([moves[:, 0] ** 2 for moves in self._moves.values()], axis=0)
        larger = max(self._jackknives, key=lambda rows: np.sum(variances * rows))
        return self._moves.get(group, np.zeros((len(self._rows), 2)))[larger]

    def _bases(self, origin: Group | None, target: Group) -> list[np.ndarray]:
        """For each jackknife [replicate, 3]: a contrast moves by this times (1, theta_from, theta_to)."""
        # The bank's own scale stands in for a group that was only scored, and for None.
        still = np.zeros((len(self._rows), 2))
        old, new = self._moves.get(origin, still) if origin else still, self._moves.get(target, still)
        basis = np.column_stack([new[:, 0] - old[:, 0], -old[:, 1], new[:, 1]])
        return [basis[rows] for rows in self._jackknives]

    def link_se(
        self, origin: Group | None, target: Group, theta_from: ArrayLike, theta_to: ArrayLike
    ) -> np.ndarray:
        """Returns the linking error of each `theta_to` in `target` less its `theta_from` in `origin`."""
        thetas = np.array(np.broadcast_arrays(1.0, theta_from, theta_to))
        roots = (np.linalg.qr(basis, mode="r") for basis in self._bases(origin, target))
        return np.maximum(*(np.linalg.norm(root @ thetas, axis=0) for root in roots))

    def contrast(
        self,
        origin: Group | None,
        target: Group,
        theta_from: float,
        theta_to: float,
        sampling_variance: float,
    ) -> Contrast:
        """As `link_se` for one pair, with a `sampling_variance` added for error that is not the link's."""
        squares = max(
            ((own @ [1, theta_from, theta_to]) ** 2 for own in self._bases(origin, target)), key=np.sum
        )
        variance = float(squares.sum())
        total, df = variance + sampling_variance, np.inf
        if variance > 0:
            # With k equally good anchors, the squared shares of the variance add up to 3 / (k + 2).
            effective = 3 / np.sum((squares / variance) ** 2) - 2
            df = max(min(effective, np.count_nonzero(squares) - 1), 1) * (total / variance) ** 2
        return Contrast(theta_to - theta_from, float(np.sqrt(total)), float(np.sqrt(variance)), float(df))

    def between_means(
        self, populations: Mapping[Group, Population], origin: Group | None, target: Group
    ) -> Contrast:
        """Returns the `target` group's mean less the `origin` group's, or less zero if `origin` is None.

        The noise in students' answers reaches a mean through the anchors' estimates, where the jackknife has
        already seen it. Adding the fits' `mean_se` would count it twice, so only the error of sampling the
        students from `populations` is added.
        """
        ends = [populations[group] for group in (origin, target) if group]
        sampling = 0.0 if origin == target else sum(group.sd**2 / group.n for group in ends)
        return self.contrast(origin, target, ends[0].mean if origin else 0.0, ends[-1].mean, sampling)
