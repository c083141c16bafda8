"""Joins a wave's stored scores with who its students are, and with their marks.

Nothing of this is in the store. It follows from the stored answers and the programme's files, so a new domain
or weight reaches every wave without a recalibration.
"""

import logging
from collections.abc import Mapping
from dataclasses import replace

from irt.files.text import keyword
from irt.marking.group import Group
from irt.results.edition import Edition
from irt.results.students import DescribedGroup, describe_group
from irt.threads import side_by_side
from programme.cache import cached
from programme.hashing import digest
from programme.programme import Programme
from programme.waves import WORTH_TELLING, remark

log = logging.getLogger("vertiscale")


def describe(
    programme: Programme,
    edition: Edition,
    wave: str,
    groups: Mapping[str, Group] | None = None,
    use_cache: bool = False,
) -> dict[str, DescribedGroup]:
    """Describes each grade of a scored wave. Its marked `groups`, or the cache, save marking it again."""
    scored = edition.waves[wave]
    fitted = {grade: edition.populations.get((wave, grade)) for grade in [*scored.groups, *scored.waiting]}
    key = digest(edition.subject, wave, scored.delivery_ids, scored.groups, fitted)
    if key not in programme.described:
        found = cached(programme, edition, wave) if use_cache else None
        programme.described[key] = found or _described(programme, edition, wave, groups)
    return programme.described[key]


def _described(
    programme: Programme, edition: Edition, wave: str, marked: Mapping[str, Group] | None
) -> dict[str, DescribedGroup]:
    groups = _marked_again(programme, edition, wave) if marked is None else marked
    scored = edition.waves[wave]
    scores, grades = scored.tables["scores"], list(dict.fromkeys([*scored.groups, *scored.waiting]))

    def of_grade(grade: str) -> DescribedGroup:
        return describe_group(
            _known(programme, groups[grade]),
            scores[scores["grade"] == grade],
            edition.items(scored.groups[grade].versions if grade in scored.groups else {}),
            edition.populations.get((wave, grade)),
        )

    return dict(zip(grades, side_by_side(of_grade, grades), strict=True))


def _marked_again(programme: Programme, edition: Edition, wave: str) -> dict[str, Group]:
    subject, scored = edition.subject, edition.waves[wave]
    if sum(group.students for group in scored.groups.values()) >= WORTH_TELLING:
        log.info("%s %s: marking its stored answers again", subject, wave)
    deliveries = programme.deliveries(subject, wave, scored.delivery_ids)
    return remark(subject, wave, deliveries, programme.rules, programme.catalogue, scored).groups


def _known(programme: Programme, group: Group) -> Group:
    """An attribute that is no longer listed stays in the store, but is not published."""
    listed = {keyword(name): name for name in programme.rules.attributes} | {
        "school": "school",
        "class": "class",
    }
    names = {name: listed[keyword(name)] for name in group.attributes if keyword(name) in listed}
    return replace(group, attributes=group.attributes[list(names)].rename(columns=names))
