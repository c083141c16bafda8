"""The tables of a release, from stored scores and parameters: no wave is marked or scored again."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import pandas as pd

from irt import checking
from irt.linking.error import LinkingError
from irt.scoring import groups_table, growth_table, matched_growth_table, trend_table
from irt.scoring.scale import rounded
from irt.scoring.settings import PinnedScale
from irt.side_tables import DIF_COLUMNS, PREDICTIVE_COLUMNS
from irt.tables import items_table
from programme.edition import Calibration, Edition
from programme.findings import findings_table
from programme.programme import Programme

_SCORE = ["theta", "theta_se", "scaled_score", "scaled_se"]
ANCHOR_COLUMNS = ["wave", "grade", "item_id", "shift", "status", "against", "gap", "p_value"]


def scale_of(programme: Programme, edition: Edition) -> PinnedScale:
    assert edition.pin is not None
    return programme.rules.scale.pinned(edition.pin.unit)


def _score_columns(scale: PinnedScale) -> list[str]:
    return [*_SCORE, "level"] if scale.levels else _SCORE


def stacked(frames: dict[str, pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    """One table from a frame for each wave."""
    parts = [frame.assign(wave=wave).reindex(columns=columns) for wave, frame in frames.items() if len(frame)]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)


def _whole_scores(table: pd.DataFrame, scale: PinnedScale) -> pd.DataFrame:
    """The store holds rounded scores as doubles."""
    return table.assign(scaled_score=rounded(table["scaled_score"].to_numpy(float, na_value=np.nan), scale))


def all_scores(programme: Programme, edition: Edition) -> pd.DataFrame:
    scale = scale_of(programme, edition)
    waves = programme.rules.wave_order(edition.results)
    frames = {wave: programme.store.students.scores(edition.results[wave]) for wave in waves}
    columns = ["student_id", "wave", "grade", *_score_columns(scale), "status", "form", "answered"]
    scores = _whole_scores(stacked(frames, columns), scale)
    return scores.astype(
        {name: "str" for name in ("student_id", "level", "status", "form") if name in columns}
    )


def identified(scores: pd.DataFrame) -> pd.DataFrame:
    """Without the ids that have two scores in one wave, which may be two people."""
    scored = scores[["student_id", "wave"]][scores["theta"].notna()]
    twice = scored["student_id"][scored.duplicated()]
    return scores[~scores["student_id"].isin(twice)] if len(twice) else scores


class Tables:
    def __init__(self, programme: Programme, edition: Edition) -> None:
        self.programme, self.edition = programme, edition
        self.scale = scale_of(programme, edition)
        self.waves = programme.rules.wave_order(edition.results)
        self.grades = programme.rules.grade_order(
            grade for _, grade in [*edition.groups, *edition.populations]
        )
        self.errors = LinkingError(edition.link_records)

    @cached_property
    def scores(self) -> pd.DataFrame:
        return all_scores(self.programme, self.edition)

    @cached_property
    def _followed(self) -> pd.DataFrame:
        follows = self.programme.rules.growth and len(self.waves) > 1
        return identified(self.scores) if follows else self.scores.iloc[:0]

    @cached_property
    def growth(self) -> pd.DataFrame:
        return growth_table(self._followed, self.errors, self.scale, waves=self.waves)

    @cached_property
    def matched_growth(self) -> pd.DataFrame:
        return matched_growth_table(
            self._followed, self.errors, self.scale, waves=self.waves, grades=self.grades
        )

    @cached_property
    def trend(self) -> pd.DataFrame:
        return trend_table(
            self.edition.populations, self.errors, self.scale, waves=self.waves, grades=self.grades
        )

    @cached_property
    def groups(self) -> pd.DataFrame:
        """A group that was only scored has a row without a mean."""
        sizes = {key: group.students for key, group in self.edition.groups.items()}
        sizes |= {key: population.n for key, population in self.edition.populations.items()}
        rows = [
            (wave, grade, sizes[wave, grade])
            for wave in self.waves
            for grade in self.grades
            if (wave, grade) in sizes
        ]
        fitted = groups_table(
            self.edition.populations, self.errors, self.scale, waves=self.waves, grades=self.grades
        )
        fitted = fitted.drop(columns="n").astype({"wave": "str", "grade": "str"})
        return pd.DataFrame(rows, columns=["wave", "grade", "n"]).merge(fitted, how="left")

    @cached_property
    def items(self) -> pd.DataFrame:
        pairs = [(c.wave, version) for c in self.edition.calibrations for version in c.versions]
        table = items_table(version.item for _, version in pairs)
        table.insert(1, "version", [version.number for _, version in pairs])
        return table.assign(
            wave=[wave for wave, _ in pairs], field_test=[int(v.field_test) for _, v in pairs]
        )

    @cached_property
    def tests(self) -> pd.DataFrame:
        rows = [
            (wave, grade, *version)
            for wave in self.waves
            for grade, group in self.edition.results[wave].groups.items()
            for version in group.versions.items()
        ]
        return pd.DataFrame(rows, columns=["wave", "grade", "item_id", "version"])

    def _of_calibrations(self, part: Callable[[Calibration], pd.DataFrame]) -> dict[str, pd.DataFrame]:
        """By wave. A wave has several calibrations when a group or an item came late."""
        parts = [(calibration.wave, part(calibration)) for calibration in self.edition.calibrations]
        frames = {wave: [frame for own, frame in parts if own == wave and len(frame)] for wave in self.waves}
        return {wave: pd.concat(own, ignore_index=True) for wave, own in frames.items() if own}

    @cached_property
    def anchors(self) -> pd.DataFrame:
        return stacked(self._of_calibrations(lambda calibration: calibration.anchors), ANCHOR_COLUMNS)

    @cached_property
    def dif(self) -> pd.DataFrame:
        return stacked(self._of_calibrations(lambda calibration: calibration.dif), ["wave", *DIF_COLUMNS])

    @cached_property
    def plausible_values(self) -> pd.DataFrame:
        table = self._of_students("plausible_values", ["student_id", "wave", "grade", "draw", "theta"])
        return table.assign(scaled=self.scale.mean + self.scale.points * table["theta"])

    @cached_property
    def predictive(self) -> pd.DataFrame:
        return self._of_students("predictive", ["wave", *PREDICTIVE_COLUMNS])

    def _of_students(self, table: str, columns: list[str]) -> pd.DataFrame:
        read = partial(self.programme.store.students.of_calibration, table)
        return stacked(self._of_calibrations(read), columns)

    @cached_property
    def intervals(self) -> pd.DataFrame:
        columns = ["item_id", "version", "parameter", "estimate", "low", "high"]
        return stacked(self._of_calibrations(lambda calibration: calibration.intervals), columns)

    @cached_property
    def fit_checks(self) -> dict[str, "checking.FitChecks"]:
        checks = {}
        for wave in self.waves:
            texts = [c.fit_checks for c in self.edition.calibrations if c.wave == wave]
            if parts := [checking.FitChecks.from_json(text).tables() for text in texts if text]:
                joined = {
                    name: pd.concat([part[name] for part in parts], ignore_index=True) for name in parts[0]
                }
                checks[wave] = checking.FitChecks((), **joined)
        return checks

    @cached_property
    def item_fit(self) -> pd.DataFrame:
        frames = {
            wave: checks.items.rename(columns={"group": "grade"}) for wave, checks in self.fit_checks.items()
        }
        return stacked(
            frames, ["wave", "grade", "item_id", "n", "proportion", "rmsd", "infit", "outfit", "p", "flagged"]
        )

    @cached_property
    def gates(self) -> pd.DataFrame:
        return findings_table(self.edition.findings(self.waves))

    @cached_property
    def raw_to_scale(self) -> pd.DataFrame:
        frames = {wave: self.edition.results[wave].conversions for wave in self.waves}
        columns = ["wave", "grade", "booklet", "raw_score", *_score_columns(self.scale), "items"]
        return _whole_scores(stacked(frames, columns), self.scale)

    @cached_property
    def set_aside(self) -> pd.DataFrame:
        files = {receipt.id: receipt.file for receipt in self.programme.store.deliveries.receipts()}
        frames = {
            wave: self.programme.store.students.set_aside(self.edition.results[wave]) for wave in self.waves
        }
        table = stacked(frames, ["student_id", "wave", "grade", "reason", "delivery_id", "row"])
        table.insert(4, "file", table["delivery_id"].map(files))
        return table
