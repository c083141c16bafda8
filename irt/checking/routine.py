"""The checks that every wave runs: one pass over the students, and small tables without ids."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd
from pandas.io.json import ujson_loads
from scipy.special import bdtrc

from irt.checking.items import ItemFit, with_p_values
from irt.checking.limits import FitLimits
from irt.checking.pairs import PairFit
from irt.checking.persons import PersonFit
from irt.checking.raw_scores import raw_scores
from irt.checking.sample import Sample, sample
from irt.checking.tables import by_group
from irt.checking.verdicts import PERSON_LEVEL, flagged, verdicts
from irt.errors import InputError
from irt.gates import Gate, Scope
from irt.inference.result import Fit
from irt.responses import MISSING, Responses
from irt.scoring.posterior import FittedGroup, fitted_groups, spread_draws

_DRAWS = 200
_LEAST_SAMPLE = 1000
_TYPES = {"integer": int, "number": float, "boolean": bool}


@dataclass(frozen=True, eq=False)
class FitChecks:
    """Warnings, and the tables behind them. Each table starts with the column `group`."""

    gates: tuple[Gate, ...]
    groups: pd.DataFrame
    items: pd.DataFrame
    curves: pd.DataFrame
    raw_scores: pd.DataFrame
    pairs: pd.DataFrame
    information: pd.DataFrame

    def tables(self) -> dict[str, pd.DataFrame]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "gates"}

    def to_json(self) -> str:
        tables = {
            name: table.to_json(orient="table", index=False, double_precision=15)
            for name, table in self.tables().items()
        }
        return json.dumps({"gates": self.gates, **tables})

    @classmethod
    def from_json(cls, text: str) -> Self:
        parts = json.loads(text)
        # Gates that were stored before they had a scope have five fields.
        gates = tuple(Gate(*gate[:5], *map(Scope._make, gate[5:6])) for gate in parts.pop("gates"))
        return cls(gates, **{name: _table_from(part) for name, part in parts.items()})


def _table_from(text: str) -> pd.DataFrame:
    """Reads what `pandas.read_json` would, ten times faster. A release reads six tables of every wave."""
    table = ujson_loads(text)
    types = {field["name"]: _TYPES.get(field["type"]) for field in table["schema"]["fields"]}
    columns = {name: [row[name] for row in table["data"]] for name in types}
    return pd.DataFrame(
        {
            name: np.array(cells, types[name])
            if types[name]
            else pd.Series(cells, dtype=None if cells else "str")
            for name, cells in columns.items()
        }
    )


def check_fit(
    groups: Mapping[str, Responses],
    fit: Fit,
    limits: FitLimits | None = None,
    *,
    item_names: Mapping[str, str] | None = None,
    worst_pairs: int = 20,
    most_students: int = 30_000,
) -> FitChecks:
    """Checks item fit, local dependence, person fit, raw scores and reliability of `groups` under `fit`.

    `limits` say when misfit warns, `item_names` maps the ids in the fit to those to show, and `worst_pairs`
    is the number of pairs listed for each group. A group above `most_students` is checked on a sample.
    """
    if most_students < _LEAST_SAMPLE:
        raise InputError(f"most_students must be at least {_LEAST_SAMPLE}, not {most_students}.")
    limits = limits or FitLimits()
    rng = np.random.default_rng(fit.seed)
    samples = {label: sample(given, fit.items, most_students, fit.seed) for label, given in groups.items()}
    fitted = fitted_groups({label: chosen.responses for label, chosen in samples.items()}, fit)
    parts = {group.label: _tables(group, groups[group.label], samples[group.label], rng) for group in fitted}
    tables = {
        name: by_group({label: parts[label][name] for label in parts}) for name in next(iter(parts.values()))
    }
    tables["items"] = with_p_values(tables["items"], fit.fixed)
    for table in tables.values():
        for column in table.columns.intersection(["item_id", "item_1", "item_2"]):
            table[column] = table[column].map(item_names or {}).astype("str").fillna(table[column])
    items, pairs = tables["items"], tables["pairs"]
    items["flagged"] = flagged(items["rmsd"], limits.max_item_rmsd, items["p"], limits.misfit_level)
    pairs["flagged"] = flagged(
        pairs["correlation"], limits.max_pair_correlation, pairs["p"], limits.misfit_level
    )
    gates = verdicts(tables["groups"], items, pairs, limits)
    worst = pairs.sort_values(["flagged", "p", "correlation"], ascending=[False, True, False])
    tables["pairs"] = worst.groupby("group").head(worst_pairs).reset_index(drop=True)
    return FitChecks(gates, **tables)


def _tables(
    group: FittedGroup, everybody: Responses, chosen: Sample, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    items, pairs, persons = ItemFit(group), PairFit(group, rng), PersonFit(group)
    for chunk in group.chunks():
        weights, _ = group.posterior(chunk, group.log_table)
        for check in (items, pairs, persons):
            check.add(chunk, weights)
    at_random = chosen.at_random[group.rows]
    scores = raw_scores(group.of_students(at_random), spread_draws(group.fit, _DRAWS), rng)
    counts = {"n": chosen.of, "n_checked": int(at_random.sum())}
    answers = _answers(group, everybody)
    return {
        "groups": pd.DataFrame([{**counts, **_summary(persons, at_random), **scores.summary()}]),
        "items": answers.join(items.table()),
        "curves": items.curves(),
        "raw_scores": scores.table(),
        "pairs": pairs.table(),
        "information": _information(group, answers["n"].to_numpy() / chosen.of),
    }


def _answers(group: FittedGroup, everybody: Responses) -> pd.DataFrame:
    columns = pd.Index(everybody.item_ids).get_indexer(group.item_ids)
    n = np.array([everybody.answered[item_id] for item_id in group.item_ids])
    total = everybody.categories.sum(axis=0)[columns] - MISSING * (len(everybody) - n)
    return pd.DataFrame({"item_id": group.item_ids, "n": n, "proportion": total / n / (group.sizes - 1)})


def _summary(persons: PersonFit, students: np.ndarray) -> dict[str, float]:
    p = persons.table()["p"][students].dropna()
    misfitting = int((p < PERSON_LEVEL).sum())
    spread, error = persons.eap[students].var(), persons.variance[students].mean()
    return {
        "reliability": spread / (spread + error),
        "mean_se": persons.group.population.sd * np.sqrt(error),
        "misfitting_share": misfitting / max(len(p), 1),
        "misfitting_p": bdtrc(misfitting - 1, len(p), PERSON_LEVEL),
    }


def _information(group: FittedGroup, shares: np.ndarray) -> pd.DataFrame:
    """The information of the average student's test. An item counts by the share that answered it."""
    standard, population = np.linspace(-4, 4, 81), group.population
    theta = population.mean + population.sd * standard
    information = shares @ np.array([item.information(theta) for item in group.items])
    density = np.exp(-(standard**2) / 2) / (population.sd * np.sqrt(2 * np.pi))
    se = np.maximum(information, 1e-12) ** -0.5
    return pd.DataFrame({"theta": theta, "information": information, "se": se, "density": density})
