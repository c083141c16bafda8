"""All that the tables of a release are made from. No wave is fitted or scored again."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from irt import checking, scoring
from irt.checking.attributes import one_spelling
from irt.files.text import fold
from irt.inference.result import Population
from irt.linking.error import Group, LinkingError
from irt.results.breakdowns import EVERYONE, PLACES, Breakdowns
from irt.results.edition import Edition
from irt.results.students import POSTERIOR, DescribedGroup
from irt.scoring.scale import levels, rounded
from irt.scoring.settings import PinnedScale

_RELIED_ON = "student_id wave grade theta theta_se scaled_score scaled_se level status answered delivery_id"


@dataclass(frozen=True, eq=False)
class Summary:
    """An edition with the rules that shape its tables."""

    edition: Edition
    scale: PinnedScale
    waves: Sequence[str]
    grades: Sequence[str]
    growth: bool = True
    """Whether ids follow students from wave to wave."""
    plausible_values: int = 0
    describe: Callable[[str], Mapping[str, DescribedGroup]] | None = None
    """Gives a wave's groups by grade. It may have to mark them again, so it is called only when needed."""
    latest_ids: Callable[[pd.Series, str], pd.Series] | None = None
    """If any ids changed, it gives the id that each student of a wave has in the end."""
    files: Mapping[int, str] = field(default_factory=dict)
    """The name of each delivery."""
    parent: "Summary | None" = None
    """That of the release which it was made from."""

    @cached_property
    def errors(self) -> LinkingError:
        return LinkingError(self.edition.link_records)

    def published(self, wave: str, name: str) -> pd.DataFrame:
        """Reads a wave's stored scores or conversions, and gives them the levels that the rules now name."""
        table = self.edition.waves[wave].tables[name].drop(columns="level", errors="ignore")
        score = table["scaled_score"].to_numpy(float, na_value=np.nan)
        if self.scale.levels:
            table["level"] = levels(score, table["grade"], self.scale.in_wave(wave, self.waves)).astype("str")
        return table.assign(scaled_score=rounded(score, self.scale))

    @cached_property
    def scores(self) -> pd.DataFrame:
        table = _or_empty(stacked((wave, self.published(wave, "scores")) for wave in self.waves))
        # Fresh and stored rows must have the same types, or a repaired Parquet file would differ.
        texts = table.columns.intersection(["student_id", "grade", "level", "status", "form"])
        return table.astype(dict.fromkeys(texts, "str") | {"answered": "int64"})

    @cached_property
    def persons(self) -> pd.Series:
        """For each score, an id that stays with its student."""
        ids, latest = self.scores["student_id"], self.latest_ids
        by_wave = ids.groupby(self.scores["wave"], sort=False)
        return pd.concat(latest(own, wave) for wave, own in by_wave) if latest and len(ids) else ids

    def ids_in(self, wave: str) -> pd.Series:
        """For each score, the id that its student had in this wave. Those who did not sit get one apart."""
        if self.latest_ids is None:
            return self.persons
        own = self.scores["student_id"].set_axis(self.persons)[(self.scores["wave"] == wave).to_numpy()]
        return self.persons.map(own[~own.index.duplicated()]).fillna("\n" + self.persons)

    @cached_property
    def identified(self) -> pd.DataFrame:
        """The scores with their `person`, without those who have two in one wave and so may be two people."""
        scores = self.scores.assign(person=self.persons)
        scored = scores[["person", "wave"]][scores["theta"].notna()]
        twice = scored["person"][scored.duplicated()]
        return scores[~scores["person"].isin(twice)] if len(twice) else scores

    @property
    def followed(self) -> pd.DataFrame:
        """The scores from which growth is measured."""
        return self.identified if self.growth and len(self.waves) > 1 else self.scores.iloc[:0]

    @cached_property
    def gains(self) -> pd.DataFrame:
        """Each student's growth, under the index of their later score."""
        return scoring.growth_table(self.followed, self.errors, self.scale, waves=self.waves)

    @cached_property
    def described(self) -> dict[Group, DescribedGroup]:
        """Every group, with its students numbered as in `scores`."""
        assert self.describe
        first = self.scores["wave"].drop_duplicates()
        return {
            (wave, grade): group.numbered_from(start)
            for start, wave in zip(first.index, first, strict=True)
            for grade, group in self.describe(wave).items()
        }

    @cached_property
    def populations(self) -> dict[Group, Population]:
        """Of all published students. Those of the edition are of the students that were calibrated."""
        return {key: group.population for key, group in self.described.items() if group.population}

    @cached_property
    def _about(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The students' labels, with `school` and `class` first, and their `figures`."""
        labels, figures = (
            pd.concat(
                [getattr(group, name) for group in self.described.values()] or [pd.DataFrame()]
            ).reindex(self.scores.index)
            for name in ("attributes", "figures")
        )
        figures = figures.reindex(columns=figures.columns.union(POSTERIOR, sort=False))
        places = [name for name in PLACES if name in labels]
        others = labels.columns.drop(places)
        labels = labels.fillna("").astype("str")
        # Only case and width are evened out in a place's name, since the classes 3.1 and 3.10 differ.
        labels = labels[places].apply(one_spelling, alike=fold).join(labels[others].apply(one_spelling))
        taken = {*self.scores, *figures, EVERYONE, "level", "weight"}
        labels = labels.rename(columns=lambda name: f"{name}_attribute" if name in taken else name)
        return labels.loc[:, (labels != "").any()], figures

    @property
    def attributes(self) -> list[str]:
        return [name for name in self._about[0] if name not in PLACES]

    @cached_property
    def students(self) -> pd.DataFrame:
        """The scores, with each student's school, class, attributes and `figures`, such as the name."""
        return pd.concat([self.scores, *self._about], axis=1)

    @cached_property
    def breakdowns(self) -> Breakdowns:
        return Breakdowns(self.students, self.attributes, self.waves, self.grades)

    @cached_property
    def fit_checks(self) -> dict[str, "checking.FitChecks"]:
        """By wave. A wave has several calibrations if a group came late."""
        checks = {}
        for wave in self.waves:
            texts = [c.fit_checks for c in self.edition.calibrations if c.wave == wave]
            if parts := [checking.FitChecks.from_json(text).tables() for text in texts if text]:
                joined = {name: pd.concat([p[name] for p in parts], ignore_index=True) for name in parts[0]}
                checks[wave] = checking.FitChecks((), **joined)
        return checks

    def of_waves(self, name: str) -> pd.DataFrame:
        return _or_empty(stacked((wave, self.edition.waves[wave].tables[name]) for wave in self.waves))

    def of_calibrations(self, name: str) -> pd.DataFrame:
        own = [c for wave in self.waves for c in self.edition.calibrations if c.wave == wave]
        return stacked((c.wave, c.tables.get(name, pd.DataFrame())) for c in own)


def _or_empty(table: pd.DataFrame) -> pd.DataFrame:
    """A table has the columns that the makers rely on even if every wave is withdrawn."""
    return table if len(table) else pd.DataFrame(columns=_RELIED_ON.split())


def stacked(frames: Iterable[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    """Makes one table from pairs of a wave and its rows."""
    parts = [frame.assign(wave=wave) for wave, frame in frames]
    parts = [part for part in parts if len(part)] or parts[:1]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
