"""The tables of a release. They come from stored scores and parameters, so no wave is scored again."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from irt import checking, scoring
from irt.gates import Gate, Scope, gates_table
from irt.linking.error import LinkingError
from irt.results.edition import Edition
from irt.scoring.scale import rounded
from irt.scoring.settings import PinnedScale
from irt.tables import items_table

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
    files: Mapping[int, str] = field(default_factory=dict)
    """The name of each delivery."""
    parent: Edition | None = None
    """The edition that it was made from."""

    @cached_property
    def errors(self) -> LinkingError:
        return LinkingError(self.edition.link_records)

    @cached_property
    def scores(self) -> pd.DataFrame:
        table = _with_whole_scores(self, self.of_waves("scores"))
        # Fresh and stored rows must have the same types, or a repaired Parquet file would differ.
        texts = table.columns.intersection(["student_id", "grade", "level", "status", "form"])
        return table.astype(dict.fromkeys(texts, "str") | {"answered": "int64"})

    @cached_property
    def identified(self) -> pd.DataFrame:
        """The scores without the ids that have two in one wave, since those may be two people."""
        scored = self.scores[["student_id", "wave"]][self.scores["theta"].notna()]
        twice = scored["student_id"][scored.duplicated()]
        return self.scores[~self.scores["student_id"].isin(twice)] if len(twice) else self.scores

    @property
    def followed(self) -> pd.DataFrame:
        """The scores from which growth is measured."""
        return self.identified if self.growth and len(self.waves) > 1 else self.scores.iloc[:0]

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
        """It has the columns that the makers rely on even if every wave is withdrawn."""
        table = stacked((wave, self.edition.waves[wave].tables[name]) for wave in self.waves)
        return table if len(table) else pd.DataFrame(columns=_RELIED_ON.split())

    def of_calibrations(self, name: str) -> pd.DataFrame:
        own = [c for wave in self.waves for c in self.edition.calibrations if c.wave == wave]
        return stacked((c.wave, c.tables.get(name, pd.DataFrame())) for c in own)


def stacked(frames: Iterable[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    """Makes one table from pairs of a wave and its rows."""
    parts = [frame.assign(wave=wave) for wave, frame in frames]
    parts = [part for part in parts if len(part)] or parts[:1]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def stored(name: str) -> Callable[[Summary], pd.DataFrame]:
    """For a table that is made when a wave is fitted, and kept with its calibration."""
    return lambda summary: summary.of_calibrations(name)


def _with_whole_scores(summary: Summary, table: pd.DataFrame) -> pd.DataFrame:
    """The store holds rounded scores as doubles, and has a column for levels even if the scale has none."""
    score = rounded(table["scaled_score"].to_numpy(float, na_value=np.nan), summary.scale)
    unused = [] if summary.scale.levels else ["level"]
    return table.assign(scaled_score=score).drop(columns=unused, errors="ignore")


def with_scaled(table: pd.DataFrame, scale: PinnedScale) -> pd.DataFrame:
    return table.assign(scaled=scale.mean + scale.points * table.get("theta", np.nan))


def scores(summary: Summary) -> pd.DataFrame:
    return summary.scores


def groups(summary: Summary) -> pd.DataFrame:
    """A group that was scored but not fitted has a row without a mean."""
    populations, waves, grades = summary.edition.populations, summary.waves, summary.grades
    sizes = {key: group.students for key, group in summary.edition.groups.items()}
    sizes |= {key: population.n for key, population in populations.items()}
    rows = [(wave, grade, sizes[wave, grade]) for wave in waves for grade in grades if (wave, grade) in sizes]
    fitted = scoring.groups_table(populations, summary.errors, summary.scale, waves=waves, grades=grades)
    fitted = fitted.drop(columns="n").astype({"wave": "str", "grade": "str"})
    return pd.DataFrame(rows, columns=["wave", "grade", "n"]).merge(fitted, how="left")


def trend(summary: Summary) -> pd.DataFrame:
    return scoring.trend_table(
        summary.edition.populations, summary.errors, summary.scale, waves=summary.waves, grades=summary.grades
    )


def growth(summary: Summary) -> pd.DataFrame:
    return scoring.growth_table(summary.followed, summary.errors, summary.scale, waves=summary.waves)


def matched_growth(summary: Summary) -> pd.DataFrame:
    return scoring.matched_growth_table(
        summary.followed, summary.errors, summary.scale, waves=summary.waves, grades=summary.grades
    )


def items(summary: Summary) -> pd.DataFrame:
    pairs = [(c.wave, version) for c in summary.edition.calibrations for version in c.versions]
    return items_table(version.item for _, version in pairs).assign(
        version=[version.number for _, version in pairs],
        wave=[wave for wave, _ in pairs],
        field_test=[int(version.field_test) for _, version in pairs],
    )


def tests(summary: Summary) -> pd.DataFrame:
    rows = [
        (wave, grade, *version)
        for wave in summary.waves
        for grade, group in summary.edition.waves[wave].groups.items()
        for version in group.versions.items()
    ]
    return pd.DataFrame(rows, columns=["wave", "grade", "item_id", "version"])


def item_fit(summary: Summary) -> pd.DataFrame:
    table = stacked((wave, checks.items) for wave, checks in summary.fit_checks.items())
    return table.rename(columns={"group": "grade"})


def plausible_values(summary: Summary) -> pd.DataFrame:
    return with_scaled(summary.of_calibrations("plausible_values"), summary.scale)


def raw_to_scale(summary: Summary) -> pd.DataFrame:
    return _with_whole_scores(summary, summary.of_waves("conversions"))


def set_aside(summary: Summary) -> pd.DataFrame:
    table = summary.of_waves("set_aside")
    return table.assign(file=table["delivery_id"].map(summary.files))


def gates(summary: Summary) -> pd.DataFrame:
    places = {wave: place for place, wave in enumerate(summary.waves)}
    current = [gate for gate in summary.edition.gates if gate.scope.wave in places]
    return scoped_gates(sorted(current, key=lambda gate: places[gate.scope.wave]))


def scoped_gates(gates: Sequence[Gate]) -> pd.DataFrame:
    rows = [(gate.stage, gate.waiver, *gate.scope) for gate in gates]
    return gates_table(gates).join(pd.DataFrame(rows, columns=["stage", "waiver", *Scope._fields]))
