"""Makes each table of a release from its `Summary`."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import pandas as pd

from irt import scoring
from irt.gates import Gate, Scope, gates_table
from irt.results import summaries
from irt.results.classification import classification_table
from irt.results.domains import domains_table, student_domains_table
from irt.results.imputation import conditioned_values, factors_of, values_table
from irt.results.students import POSTERIOR
from irt.results.summary import Summary, stacked
from irt.scoring.population import Likelihoods
from irt.scoring.progress import beyond_intake
from irt.scoring.settings import PinnedScale
from irt.tables import items_table


def stored(name: str) -> Callable[[Summary], pd.DataFrame]:
    """For a table that is made when a wave is fitted, and kept with its calibration."""
    return lambda summary: summary.of_calibrations(name)


def with_scaled(table: pd.DataFrame, scale: PinnedScale) -> pd.DataFrame:
    return table.assign(scaled=scale.mean + scale.points * table.get("theta", np.nan))


def scores(summary: Summary) -> pd.DataFrame:
    return summary.students


def _of_groups(table: Callable[..., pd.DataFrame], summary: Summary) -> pd.DataFrame:
    order = {"waves": summary.waves, "grades": summary.grades}
    return table(summary.populations, summary.errors, summary.scale, **order, students=summary.students)


def _not_reached(summary: Summary, table: pd.DataFrame, wave: str) -> np.ndarray:
    groups = zip(table[wave], table["grade"], strict=True)
    return summary.scale.points * np.array([summary.described[group].not_reached for group in groups])


def groups(summary: Summary) -> pd.DataFrame:
    """A group that was scored but not fitted has a row without a mean."""
    sizes = {key: group.students for key, group in summary.edition.groups.items()}
    sizes |= {key: population.n for key, population in summary.populations.items()}
    rows = [(*key, sizes[key]) for key in product(summary.waves, summary.grades) if key in sizes]
    fitted = _of_groups(scoring.groups_table, summary).drop(columns="n")
    fitted["not_reached"] = _not_reached(summary, fitted, "wave")
    fitted = fitted.astype({"wave": "str", "grade": "str"})
    return pd.DataFrame(rows, columns=["wave", "grade", "n"]).merge(fitted, how="left")


def trend(summary: Summary) -> pd.DataFrame:
    table = _of_groups(scoring.trend_table, summary)
    before, after = (_not_reached(summary, table, wave) for wave in ("from_wave", "to_wave"))
    ends = zip(table["grade"], table["from_wave"], table["to_wave"], strict=True)
    moved = [summary.errors.position_change((start, grade), (end, grade)) for grade, start, end in ends]
    return table.assign(not_reached=before - after, anchor_position=np.array(moved, float))


def growth(summary: Summary) -> pd.DataFrame:
    return summary.gains.reset_index(drop=True)


def _followed(summary: Summary) -> pd.DataFrame:
    return summary.followed.join(summary.students.filter(["school", "weight", *POSTERIOR]))


def matched_growth(summary: Summary) -> pd.DataFrame:
    return scoring.matched_growth_table(
        _followed(summary), summary.errors, summary.scale, waves=summary.waves, grades=summary.grades
    )


def results(summary: Summary) -> pd.DataFrame:
    # Growth beyond intake compares a set of students with the others, so everyone together has none.
    divided = len(summary.breakdowns.each) > 1
    beyond = summary.scale.points * beyond_intake(_followed(summary), summary.waves) if divided else np.nan
    gains = summary.gains.assign(beyond_intake=beyond)
    return summaries.results_table(summary.breakdowns, gains, summary.errors, summary.scale)


def levels(summary: Summary) -> pd.DataFrame:
    return summaries.levels_table(summary.breakdowns, summary.errors, summary.scale)


def gaps(summary: Summary) -> pd.DataFrame:
    return summaries.gaps_table(summary.breakdowns)


def _points(summary: Summary, waves: Sequence[str]) -> pd.DataFrame:
    own = [group.points for (wave, _), group in summary.described.items() if wave in waves]
    return pd.concat(own, ignore_index=True) if own else pd.DataFrame(columns=["student", "domain"])


def domains(summary: Summary) -> pd.DataFrame:
    return domains_table(summary.breakdowns, _points(summary, summary.waves))


def student_domains(summary: Summary, wave: str) -> pd.DataFrame:
    """Gives each student's strengths and weaknesses in one wave. They are for pages, and in no release."""
    return student_domains_table(summary.students, _points(summary, [wave]))


def classification(summary: Summary) -> pd.DataFrame:
    return classification_table(summary.students, summary.scale, summary.waves)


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


def item_statistics(summary: Summary) -> pd.DataFrame:
    groups = summary.described.items()
    return stacked((wave, group.item_statistics.assign(grade=grade)) for (wave, grade), group in groups)


def item_fit(summary: Summary) -> pd.DataFrame:
    table = stacked((wave, checks.items) for wave, checks in summary.fit_checks.items())
    return table.rename(columns={"group": "grade"})


def plausible_values(summary: Summary) -> pd.DataFrame:
    """A group's seed is its name. All groups share the draws of the linking error, as they share anchors."""
    draws, tables = summary.plausible_values, []
    for group, population in summary.populations.items() if draws else ():
        own = summary.students.loc[summary.described[group].figures.index].dropna(subset=POSTERIOR)
        mean, variance = own[POSTERIOR].to_numpy().T
        likelihoods = Likelihoods.behind(mean, variance, population)
        rng = np.random.default_rng(list("\n".join(group).encode()))
        theta = conditioned_values(likelihoods, population, factors_of(own, summary.attributes), draws, rng)
        moves = summary.errors.moves(group)
        shift, stretch = moves.T @ np.random.default_rng(0).normal(size=(len(moves), draws))
        table = values_table(own["student_id"], theta + shift + stretch * theta)
        tables.append((group[0], table.assign(grade=group[1])))
    return with_scaled(stacked(tables), summary.scale)


def raw_to_scale(summary: Summary) -> pd.DataFrame:
    return stacked((wave, summary.published(wave, "conversions")) for wave in summary.waves)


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
