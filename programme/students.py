"""Joins a wave's stored scores with who its students are, and with their marks.

Nothing of this is stored. It follows from the stored answers and the programme's files, so a new domain or
weight reaches every wave without a recalibration.
"""

from collections.abc import Mapping
from dataclasses import replace

from irt.files.text import keyword
from irt.marking.group import Group
from irt.results.edition import Edition
from irt.results.students import DescribedGroup, describe_group
from irt.threads import side_by_side
from programme.hashing import digest
from programme.programme import Programme
from programme.waves import remark


def describe(
    programme: Programme, edition: Edition, wave: str, groups: Mapping[str, Group] | None = None
) -> dict[str, DescribedGroup]:
    """Describes each grade of a scored wave. Giving its marked `groups` saves marking them again."""
    subject, scored = edition.subject, edition.waves[wave]
    fitted = {grade: edition.populations.get((wave, grade)) for grade in [*scored.groups, *scored.waiting]}
    key = digest(subject, wave, scored.delivery_ids, scored.groups, fitted)
    if key not in programme.described:
        if groups is None:
            deliveries = programme.deliveries(subject, wave, scored.delivery_ids)
            groups = remark(subject, wave, deliveries, programme.rules, programme.catalogue, scored).groups
        scores = scored.tables["scores"]

        def of_grade(grade: str) -> DescribedGroup:
            items = edition.items(scored.groups[grade].versions if grade in scored.groups else {})
            own = scores[scores["grade"] == grade]
            return describe_group(_known(programme, groups[grade]), own, items, fitted[grade])

        programme.described[key] = dict(zip(fitted, side_by_side(of_grade, list(fitted)), strict=True))
    return programme.described[key]


def _known(programme: Programme, group: Group) -> Group:
    """An attribute that is no longer listed stays in the store, but is not published."""
    listed = {keyword(name): name for name in programme.rules.attributes} | {
        "school": "school",
        "class": "class",
    }
    names = {name: listed[keyword(name)] for name in group.attributes if keyword(name) in listed}
    return replace(group, attributes=group.attributes[list(names)].rename(columns=names))
