"""The tests of one wave that are to be put on the scale, with all that decides how."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from irt.connectivity import separate_papers
from irt.gates import Gate, of_stage
from irt.inference.options import Options
from irt.inference.result import Fit
from irt.linking.constants import Link
from irt.linking.error import LinkRecord
from irt.linking.limits import LinkLimits
from irt.linking.screening import operational_test
from irt.models.item import Item
from irt.responses import Responses

STANDARD = Link(1.0, 0.0)


@dataclass(frozen=True, eq=False)
class LinkJob:
    """It names no student, so it can go to any worker."""

    wave: str
    tests: Mapping[str, Responses]
    """By grade."""
    bank: Mapping[str, Item] = field(default_factory=dict)
    """If it is empty, these tests build the scale."""
    records: Sequence[LinkRecord] = ()
    """Of the links that made the bank, oldest first."""
    barred: Collection[str] = ()
    """Items that are calibrated afresh in each grade, and so anchor nothing."""
    passages: Mapping[str, str] = field(default_factory=dict)
    """The passage of each item that has one. Its items are taken to move together."""
    positions: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By grade and item, where known: its place on the paper, from 0 at the start to 1 at the end."""
    field_test: Collection[str] = ()
    """Items that are calibrated afterwards, with the scale held fixed."""
    screening: bool = True
    """Whether anchors that have drifted are dropped."""
    reference: str | None = None
    """The grade that sets the scale if the bank is empty. By default it is the first."""
    origin: Link = STANDARD
    """The SD and the mean at which that grade is held."""
    common_slope: float | None = None
    options: Options = field(default_factory=Options)
    limits: LinkLimits = field(default_factory=LinkLimits)
    late: bool = False
    """Whether the students joined a published group, and answered items that the bank lacks."""
    gates: tuple[Gate, ...] = ()

    @property
    def reference_grade(self) -> str | None:
        return None if self.bank else self.reference or next(iter(self.tests))

    def operational(self, grade: str) -> Responses:
        """The test that is fitted by itself and screened. A separate paper joins it in the linked fit."""
        test = operational_test(self.tests[grade], self.bank, self.field_test)
        apart = separate_papers(test, self.bank.keys() - set(self.barred)) if self.bank else []
        return test.of_items(set(test.item_ids).difference(apart)) if apart else test

    def named(self, name: str, fit: Fit) -> Fit:
        """Returns the fit with its name in the scope of its gates."""
        part = f"{self.wave} {'late ' * self.late}{name}"
        return replace(fit, gates=of_stage("convergence", fit.gates, part=part))

    def at_origin(self, fit: Fit) -> Fit:
        """Moves a fit that holds the reference grade at N(0, 1) to the origin."""
        if self.origin == STANDARD or self.reference_grade not in fit.groups:
            return fit
        # Rasch items cannot be stretched, so the scale's unit changes in their place.
        if any(item.family.slope == "unit" for item in fit.items.values()):
            unit = fit.groups[self.reference_grade].sd / self.origin.stretch
            return fit.rescaled(1.0, self.origin.shift * unit)
        return fit.rescaled(*self.origin)


def by_name(fits: Collection[Fit]) -> dict[str, Fit]:
    """Keys the fits of a job by the names that `LinkJob.named` gave them."""
    return {fit.gates[0].scope.part: fit for fit in fits}
