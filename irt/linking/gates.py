"""The gates on a link: enough anchors that agree, two methods that agree, and a believable trend."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
import scipy  # Its submodules load on first use.

from irt.connectivity import connectivity_gate
from irt.files.text import listing
from irt.gates import Gate, at_least, at_most
from irt.inference.result import Population
from irt.labels import grade_name
from irt.linking.constants import Link
from irt.linking.drift import Camps
from irt.linking.error import LinkingError, LinkRecord
from irt.linking.limits import LinkLimits
from irt.responses import Responses

# An item with fewer answers than this in a grade does not count as an anchor there.
MIN_ANCHOR_RESPONSES = 10
_MOST_NAMED = 20
_SAME_ITEMS = " Check that these ids name the same items as before, with the same wording and key."
# A trend blocks beyond this many errors of sampling the students. Three would ignore the other errors.
_SAMPLING_ERRORS = 4


def block_or_warn(block: Gate, warn: Gate) -> Gate:
    return warn if block.verdict == "pass" and warn.verdict != "pass" else block


def _dropped_in(anchors: pd.DataFrame) -> str:
    dropped = anchors.item_id[anchors.status == "dropped"].unique().tolist()
    return f" Dropped for drift: {listing(dropped, _MOST_NAMED)}." if dropped else ""


def anchor_counts(
    tests: Mapping[str, Responses], bank: Collection[str], reference: str | None
) -> dict[str, int]:
    """Returns for each grade the fewest items whose loss would cut it off from the bank or the reference.

    Counting shared items would pass two grades that share many with each other and one with the bank.
    This is a minimum cut, found as the maximum flow through items of capacity 1.
    """
    node = {grade: place for place, grade in enumerate(tests)}
    origin = len(node) if reference is None else node[reference]
    holders = defaultdict(list, {item_id: [origin] for item_id in bank})
    for grade, test in tests.items():
        for item_id, responses in test.answered.items():
            if responses >= MIN_ANCHOR_RESPONSES:
                holders[item_id].append(node[grade])
    edges, size = [], len(node) + 1
    for nodes in holders.values():
        edges += [(size, size + 1), *((own, size) for own in nodes), *((size + 1, own) for own in nodes)]
        size += 2
    ends = np.array(edges, np.int32).reshape(-1, 2).T
    graph = scipy.sparse.csr_array((np.ones(len(edges), np.int32), tuple(ends)), shape=(size, size))
    others = [grade for grade in tests if grade != reference]
    flows = {grade: scipy.sparse.csgraph.maximum_flow(graph, origin, node[grade]) for grade in others}
    return {grade: int(flow.flow_value) for grade, flow in flows.items()}


def connected_gate(tests: Mapping[str, Responses], bank: Collection[str], counts: Mapping[str, int]) -> Gate:
    """Requires two anchors after screening, since one can neither be checked nor give a linking error."""
    gate = connectivity_gate(tests, bank)
    if gate.verdict == "pass" and (hanging := [grade for grade, count in counts.items() if count < 2]):
        detail = (
            f"Fewer than two usable anchors hold grade {', '.join(hanging)}, so its link cannot be "
            f"checked. An anchor needs {MIN_ANCHOR_RESPONSES} answers in a grade. Share more items."
        )
        return at_most(gate.name, len(hanging), 0, detail)
    return gate


def anchor_count_gates(
    counts: Mapping[str, int], reference: str | None, anchors: pd.DataFrame, limits: LinkLimits
) -> list[Gate]:
    gates = []
    origin = "the bank" if reference is None else f"grade {reference}"
    routes = "directly or through other grades"
    for grade, count in counts.items():
        found = f"{grade_name(grade)} is tied to {origin} by {count} usable anchors, {routes}"
        dropped = _dropped_in(anchors[anchors.grade == grade])
        needed = f"{found}; {limits.min_anchors} are needed.{dropped}"
        if count < limits.min_anchors:
            needed += " Check that shared items have the same id in every paper and are not barred."
        advised = f"{found}; {limits.warn_anchors} or more give a steadier link.{dropped}"
        block = at_least("anchor_count", count, limits.min_anchors, needed)
        warn = at_least("anchor_count", count, limits.warn_anchors, advised, "warn")
        gates.append(block_or_warn(block, warn).about(grade=grade))
    return gates


def share_dropped_gates(anchors: pd.DataFrame, limits: LinkLimits) -> list[Gate]:
    gates = []
    for grade, own in anchors.groupby("grade", sort=False):
        dropped = int((own.status == "dropped").sum())
        share = dropped / len(own)
        detail = f"{grade_name(grade)} lost {dropped} of its {len(own)} anchors.{_dropped_in(own)}"
        if share > min(limits.warn_share_dropped, limits.max_share_dropped):
            detail += _SAME_ITEMS
        block = at_most("anchors_dropped", share, limits.max_share_dropped, detail)
        warn = at_most("anchors_dropped", share, limits.warn_share_dropped, detail, "warn")
        gates.append(block_or_warn(block, warn).about(grade=str(grade)))
    return gates


def spread_gate(grade: str, spread: float, screening: bool, limits: LinkLimits) -> Gate:
    """No anchor stands out when all of them changed, as when another paper has the same ids."""
    detail = f"{grade_name(grade)} has anchors that vary by {spread:.2f} logits beyond sampling error."
    if not spread <= limits.max_anchor_spread:
        detail += _SAME_ITEMS
    gate = at_most(
        "anchor_spread", spread, limits.max_anchor_spread, detail, "block" if screening else "warn"
    )
    return gate.about(grade=grade)


def camps_gate(grade: str, camps: Camps | None, screening: bool, limits: LinkLimits) -> Gate:
    """With `screening` off the user has chosen to keep every anchor, so it only warns."""
    limit = limits.max_camp_distance
    if camps is None or camps.distance <= limit:
        detail = f"{grade_name(grade)} has no camp of anchors that would give another link."
        return at_most("anchor_camps", camps.distance if camps else 0, limit, detail).about(grade=grade)
    detail = (
        f"{grade_name(grade)} has two camps of anchors, which give different links. "
        f"{listing(camps.easier, _MOST_NAMED)} have become {camps.jump:.1f} logits easier relative to "
        f"{listing(camps.harder, _MOST_NAMED)}. The answers cannot tell which camp changed, so the grade's "
        f"mean may be off by {camps.distance:.2f} SD. Find out which items were exposed, moved or marked "
        "differently, and give them the role no-anchor. Waive this gate only if the anchors that anchors.csv "
        "lists as kept are the sound ones."
    )
    gate = at_most("anchor_camps", camps.distance, limit, detail, "block" if screening else "warn")
    return gate.about(grade=grade)


def agreement_gate(grade: str, concurrent: Population, chained: Link, limits: LinkLimits) -> Gate:
    """Both links use the same anchors but weigh them differently, so they differ when the anchors misfit."""
    gaps = np.abs([concurrent.mean - chained.shift, concurrent.sd - chained.stretch])
    excess = np.max(gaps - 2 * np.array([concurrent.mean_se, concurrent.sd_se]), initial=0) / concurrent.sd
    detail = (
        f"{grade_name(grade)} has mean {concurrent.mean:.3f} and SD {concurrent.sd:.3f} by the concurrent "
        f"link, and {chained.shift:.3f} and {chained.stretch:.3f} by the chain of Stocking-Lord links."
    )
    if excess > min(limits.warn_link_disagreement, limits.max_link_disagreement):
        detail += " Look for anchors with large shifts, and give them the role no-anchor."
    return block_or_warn(
        at_most("link_agreement", excess, limits.max_link_disagreement, detail),
        at_most("link_agreement", excess, limits.warn_link_disagreement, detail, "warn"),
    ).about(grade=grade)


def position_gates(records: Sequence[LinkRecord], limits: LinkLimits) -> list[Gate]:
    """Compares the last record's papers with each grade's paper before. Items are harder late in a paper."""
    *earlier, record = records
    errors, gates = LinkingError(records), []
    last_sat = {grade: own.wave for own in earlier for grade in own.positions if own.wave != record.wave}
    for grade in filter(last_sat.__contains__, record.positions):
        change = errors.position_change((last_sat[grade], grade), (record.wave, grade))
        place, effect = ("later", "low") if change > 0 else ("earlier", "high")
        detail = (
            f"{grade_name(grade)} has its anchors {abs(change):.0%} of the paper {place} than in wave "
            f"{last_sat[grade]}."
        )
        if abs(change) > limits.warn_anchor_position:
            detail += (
                f" Items are harder late in a paper, so the mean of wave {record.wave} may be too {effect} "
                "beside that wave's, by more than the trend's interval shows. Keep anchors in their places."
            )
        gate = at_most("anchor_position", abs(change), limits.warn_anchor_position, detail, "warn")
        gates.append(gate.about(grade=grade, part=last_sat[grade]))
    return gates


def _advised(gate: Gate) -> Gate:
    advice = " If that is unexpected, check whether the anchors were exposed, moved or marked differently."
    return gate if gate.verdict == "pass" else gate._replace(detail=gate.detail + advice)


def _trend_gate(
    grade: str, ends: Mapping[str, Population], added: float, unit: float, limits: LinkLimits
) -> Gate:
    """The limit does not grow with the linking error, because leaked anchors inflate that error."""
    (earlier, before), (later, after) = ends.items()
    change = (after.mean - before.mean) / unit
    error = np.sqrt(before.sd**2 / before.n + after.sd**2 / after.n + added) / unit
    found = f"{grade_name(grade)} moved by {change:+.2f} SD from wave {earlier} to wave {later}."
    implausible = (
        f"{found} A cohort seldom differs so much from the last, but anchors that were exposed, moved or "
        "marked differently have this effect. Give any such items the role no-anchor. If the change is real, "
        "waive this gate, or raise `max_trend` where such changes are usual."
    )
    block = at_most("trend", abs(change), max(limits.max_trend, _SAMPLING_ERRORS * error), implausible)
    warn = _advised(at_most("trend", abs(change), limits.warn_trend, found, "warn"))
    return (warn if block.verdict == "pass" else block).about(wave=later, grade=grade, part=earlier)


def trend_gates(
    populations: Mapping[tuple[str, str], Population],
    wave: str,
    *,
    waves: Sequence[str],
    grades: Sequence[str],
    unit: float = 1,
    limits: LinkLimits = LinkLimits(),  # noqa: B008
    added: Callable[[tuple[str, str], tuple[str, str]], float] = lambda origin, target: 0,
) -> list[Gate]:
    """Flags implausible group means, which are the only sign that all anchors have moved together.

    Args:
        populations: Every group's distribution, by wave and grade.
        wave: The wave to check against its neighbours.
        waves, grades: All labels, in order.
        unit: The reference group's SD, in which `limits` are stated.
        added: The variance that schools and weights add to the change between two groups.
    """
    present = [grade for grade in grades if (wave, grade) in populations]
    gates = []
    for grade in present:
        history = [other for other in waves if (other, grade) in populations]
        place = history.index(wave)
        # A back-dated wave has a neighbour on each side.
        for pair in pairwise(history[max(place - 1, 0) : place + 2]):
            ends = {end: populations[end, grade] for end in pair}
            gates.append(_trend_gate(grade, ends, added((pair[0], grade), (pair[1], grade)), unit, limits))
    for lower, upper in pairwise(present):
        step = (populations[wave, upper].mean - populations[wave, lower].mean) / unit
        detail = f"Grade {upper} is {abs(step):.2f} SD {'below' if step < 0 else 'above'} grade {lower}."
        gates.append(
            _advised(at_least("grade_order", step, 0, detail, "warn")).about(grade=upper, part=lower)
        )
    return gates
