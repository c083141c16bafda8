"""Every published table, declared once. `fit`, releases and docs/tables.md all take them from here."""

from collections.abc import Callable, Sequence
from fnmatch import filter as matching
from typing import NamedTuple

import pandas as pd

from irt.results import of_fit, of_release
from irt.results.differences import differences
from irt.results.of_fit import Fitted
from irt.results.of_release import stored
from irt.results.summary import Summary

ATTRIBUTES = "ATTRIBUTE?"


class PublishedTable(NamedTuple):
    name: str
    row: str
    """What each row describes."""
    columns: dict[str, str]
    """The meaning of each column, or of several whose names a key lists.

    A column whose name ends in `?` appears only where it applies, and `*` matches the rest of a name.
    ATTRIBUTES stands for a column for each attribute.
    """
    of_release: Callable[[Summary], pd.DataFrame] | None = None
    of_fit: Callable[[Fitted], pd.DataFrame] | None = None
    stored: bool = False
    """Whether a programme makes it with `of_fit` when a wave is fitted, and keeps it in the store."""
    when: str = ""
    """What it takes for the table to have rows. Without any, such a table is not written."""

    def shaped(self, frame: pd.DataFrame, fill: bool = True, attributes: Sequence[str] = ()) -> pd.DataFrame:
        """Returns the declared columns in order. With `fill`, those that the frame lacks are added empty."""
        names: list[str] = []
        for name in " ".join(self.columns).split():
            names += attributes if name == ATTRIBUTES else []
            optional = name.endswith("?") or not fill
            names += matching(frame.columns, name.removesuffix("?")) if optional else [name]
        return frame.reindex(columns=names)

    def of(self, summary: Summary) -> pd.DataFrame:
        assert self.of_release
        attributes = summary.attributes if ATTRIBUTES in self.columns else ()
        return self.shaped(self.of_release(summary), attributes=attributes)


_GROUP = {"wave grade": "The group"}
_SCORE = {
    "theta theta_se": "The ability and its standard error",
    "scaled_score scaled_se": "The same in scaled points",
    "level?": "The level, if the scale has `levels`",
}
_CONTRAST = {
    "link_se": "The part of that error which is due to the choice of anchors",
    "df low high": "The degrees of freedom, and the 95% t interval",
    "verdict": "`higher` or `lower` if that interval excludes 0, and otherwise `no clear change`",
}
_EACH_SET = "group as a whole, and each of its schools, classes and values of an attribute"
_SET = {
    **_GROUP,
    "by value": "`all`, `school`, `class` or an attribute, and which one",
    "n school": "The number of its scored students, and the school of a school or a class",
}

_TABLES = [
    PublishedTable(
        "scores",
        "student and wave",
        {
            "student_id wave grade": "The student and their group",
            **_SCORE,
            "status": "`scored`, or the reason why the scores are empty",
            "form answered": "The student's booklet, and the number of items that they answered",
            "school? class?": "Their school, and their class within it",
            ATTRIBUTES: "Each attribute. One that is named like another column gains `_attribute`",
            "weight?": "Their sampling weight",
        },
        of_release.scores,
    ),
    PublishedTable(
        "groups",
        "group",
        {
            "wave grade n": "The group and its number of students",
            "mean sd": "Its latent distribution, which is free of measurement error",
            "mean_se sd_se": "Their errors, taking the bank and the anchors as right",
            "link_se": "The linking error of its distance from the reference group",
            "total_se": "The whole error of that distance. Use this one: the other two overlap",
            "scaled_mean scaled_sd scaled_mean_se scaled_sd_se scaled_link_se scaled_total_se": "In points",
            "df": "The degrees of freedom for a t interval on `total_se`",
            "not_reached": "The points that the mean loses because unreached items count as wrong",
        },
        of_release.groups,
    ),
    PublishedTable(
        "trend",
        "grade and pair of waves",
        {
            "grade from_wave to_wave n_from n_to": "The two groups, which are different students",
            "change change_se": "The later mean less the earlier in scaled points, and its whole error",
            **_CONTRAST,
            "not_reached": "The part of `change` that comes from students who ran out of time",
            "anchor_position": "How much later the anchors sat than before, as a share of the paper. "
            "Blank unless forms.csv listed both papers",
        },
        of_release.trend,
    ),
    PublishedTable(
        "growth",
        "student's score and their next one",
        {
            "student_id from_wave to_wave from_grade to_grade": "The student and their two groups",
            "gain gain_se": "The later scaled score less the earlier, and its whole error",
            "link_se": "The linking error at the student's own level",
            "verdict": "`higher` or `lower` if the 95% interval excludes 0, and otherwise `no clear change`",
            "percentile": "The later score's rank, from 1 to 99, among those with the same earlier score",
        },
        of_release.growth,
    ),
    PublishedTable(
        "matched_growth",
        "pair of groups that ten or more students went between",
        {
            "from_wave from_grade to_wave to_grade n": "The two groups, and the number of students in both",
            "gain gain_se": "Their mean gain in scaled points, with a paired error plus linking error",
            **_CONTRAST,
        },
        of_release.matched_growth,
    ),
    PublishedTable(
        "results",
        _EACH_SET,
        {
            **_SET,
            "mean mean_se": "The weighted mean of `scaled_score`, and its error",
            "low high sd": "Its 95% interval, and the SD of the scores",
            "difference difference_se": "The mean less everyone's in the group, and its error",
            "difference_verdict": "`above`, `below` or `no clear difference`",
            "from_wave change change_se": "The mean less that of the same grade's previous wave",
            "change_verdict": "`higher`, `lower` or `no clear change`",
            "first_wave total_change total_change_se total_change_verdict": "The same since the first wave",
            "n_matched gain": "The students who have an earlier score, and their mean gain since it",
            "growth growth_se": "Their gain beyond what their earlier ability predicts",
            "growth_verdict": "`above`, `below` or `no clear difference`",
            "median_percentile": "The median of their growth percentiles",
        },
        of_release.results,
    ),
    PublishedTable(
        "levels",
        f"{_EACH_SET}, and level",
        {
            **_SET,
            "level share share_se": "The level, the weighted share of the students at it, and its error",
            "at_or_above at_or_above_se low high": "The share at or above it, its error and its 95% interval",
            "from_wave change change_se change_verdict": "The change in `at_or_above` since the last wave",
        },
        of_release.levels,
        when="`scale.levels`",
    ),
    PublishedTable(
        "gaps",
        "group and value of an attribute, but the commonest",
        {
            "wave grade by value n": "The group, the attribute, the value and its scored students",
            "reference reference_n": "The attribute's commonest value, and its scored students",
            "gap gap_se low high": "The value's mean less the reference's, its error and its 95% interval",
            "verdict": "`above` or `below` if that interval excludes 0, and otherwise `no clear difference`",
        },
        of_release.gaps,
        when="`attributes`",
    ),
    PublishedTable(
        "domains",
        f"{_EACH_SET}, and domain",
        {
            **_SET,
            "domain earned expected": "The share of its points that they earned, and the share predicted",
            "difference difference_se": "The first less the second, and its error",
            "verdict": "`weaker`, `stronger` or `as expected`, allowing for the number of comparisons",
        },
        of_release.domains,
        when="a `domain` in `items.csv`",
    ),
    PublishedTable(
        "classification",
        "group and cut",
        {
            "wave grade n": "The group and its scored students",
            "level": "The level whose cut is meant, or `all` for all levels together",
            "accuracy": "The share of students whose level is their true one",
            "consistency": "The share who would get the same level at a second sitting",
        },
        of_release.classification,
        when="`scale.levels`",
    ),
    PublishedTable(
        "items",
        "item version",
        {
            "item_id version model scores": "The item, its version, its family and the scores it can give",
            "n": "The number of responses that it was calibrated on",
            "a a_se b b_se b[0-9]*?": "The slope, and the difficulty or the steps `b1`, `b2` and so on",
            "c c_se d d_se e e_se": "The lower and upper asymptotes and the asymmetry",
            "wave field_test": "The wave that calibrated it, and whether it was a field test there",
            "fixed? gated?": "From `fit`: whether it was held fixed, and whether the fit was gated",
        },
        of_release.items,
    ),
    PublishedTable(
        "intervals",
        "parameter of a calibrated item version",
        {
            "item_id version parameter": "The parameter",
            "estimate low high": "Its estimate and its 95% highest-density interval",
        },
        stored("intervals"),
    ),
    PublishedTable(
        "item_statistics",
        "group, item and answer to it",
        {
            "wave grade item_id n": "The group, the item, and the scored students who were given it",
            "proportion item_rest": "Its mean share of the points, and its correlation with the other items",
            "answer": "An option, or a score if the item has no key, or `(other)` or `(blank)`",
            "correct share": "Whether that answer earns full points, and the share of students who gave it",
        },
        of_release.item_statistics,
    ),
    PublishedTable(
        "item_fit",
        "group and item",
        {
            "wave grade item_id n": "The group, the item and the number of its answers",
            "proportion": "The mean score, as a share of the item's range",
            "rmsd infit outfit": "How far the answers depart from the item's curve",
            "p flagged": "The test of that misfit, and whether it is both large and significant",
            "n_checked mean_deviation chi_square df": "The answers checked, their mean gap, and the test",
        },
        of_release.item_fit,
        of_fit.item_fit,
    ),
    PublishedTable(
        "person_fit",
        "student",
        {
            "grade student_id answered": "The student, and the number of items that they answered",
            "lz p": "A negative lz with a small p marks answers that the student's ability does not explain",
        },
        of_fit=of_fit.person_fit,
    ),
    PublishedTable(
        "tests",
        "group and item",
        {**_GROUP, "item_id version": "An item version that counts in its scores"},
        of_release.tests,
    ),
    PublishedTable(
        "anchors",
        "group and anchor",
        {
            "wave grade item_id": "The group and the anchor",
            "shift": "How much its difficulty moved, in logits",
            "status": "`kept` or `dropped`",
            "against": "What it was compared with: `bank`, or another grade of the wave",
            "gap p_value": "The RMS gap between its two curves, and the test of their difference",
        },
        stored("anchors"),
    ),
    PublishedTable(
        "gates",
        "finding",
        {
            "wave gate": "The wave, and the gate's name",
            "value limit verdict": "What it measured, its limit, and `pass`, `warn` or `block`",
            "detail": "What was found, and what to do",
            "stage waiver": "The stage that measured it, and the reason given if it was waived",
            "grade item file part": "Its scope, where `part` is a form, a school, a fit or an earlier wave",
        },
        of_release.gates,
    ),
    PublishedTable(
        "raw_to_scale",
        "booklet and raw score",
        {
            "wave grade booklet raw_score": "The booklet and the raw score, for marking by hand",
            **_SCORE,
            "items": "The booklet's items",
        },
        of_release.raw_to_scale,
    ),
    PublishedTable(
        "set_aside",
        "delivered row that counts in no score",
        {
            "student_id wave grade": "The student and their group",
            "reason": "`duplicate`, `corrected` or `other attempt`",
            "file delivery_id row": "Where the row is",
        },
        of_release.set_aside,
    ),
    PublishedTable(
        "differences",
        "student who differs from the release that this one was made from. A new wave is left out",
        {
            "student_id wave change": "The student, and whether they were `added`, `removed` or `changed`",
            "old_grade new_grade old_theta new_theta old_scaled_score new_scaled_score": "Before and after",
            "old_level new_level old_status new_status": "Before and after",
        },
        lambda summary: differences(summary.parent, summary),
    ),
    PublishedTable(
        "dif",
        "group, value of an attribute and item",
        {
            "wave grade attribute item_id": "The group, the attribute and the item",
            "reference focal n_reference n_focal": "The commonest value, the one compared, and their counts",
            "delta p category": "Mantel-Haenszel's delta, its test, and the ETS class from A to C",
            "flagged": "Whether it is large, and significant among all the comparisons of its wave",
        },
        stored("dif"),
        of_fit.dif,
        stored=True,
        when="`attributes`",
    ),
    PublishedTable(
        "plausible_values",
        "student of a calibrated group, and draw",
        {
            "student_id wave grade draw": "The student, their group, and the draw's number",
            "theta scaled": "A draw of their ability, and the same in scaled points",
        },
        of_release.plausible_values,
        of_fit.plausible_values,
        when="`plausible_values`",
    ),
    PublishedTable(
        "predictive",
        "Bayesian p-value",
        {
            **_GROUP,
            "statistic item_id other_item_id student_id": "The statistic, and any items or student it is of",
            "observed expected low high": "Its value, and the mean and central 95% of its replicates",
            "p": "The share of replicates above the observed value",
        },
        stored("predictive"),
        of_fit.predictive,
        stored=True,
        when="`predictive_draws`",
    ),
]
TABLES = {table.name: table for table in _TABLES}


def release_tables(summary: Summary) -> dict[str, pd.DataFrame]:
    """Makes every table that a release of this edition holds."""
    made = {table.name: table.of(summary) for table in _TABLES if table.of_release}
    return {name: frame for name, frame in made.items() if len(frame) or not TABLES[name].when}


def fit_table(name: str, fitted: Fitted) -> pd.DataFrame:
    table = TABLES[name]
    assert table.of_fit
    return table.shaped(table.of_fit(fitted)).drop(columns="wave", errors="ignore")
