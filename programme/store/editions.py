"""Calibrations, scored waves and their gates, to rows and back."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from irt.gates import Gate, Scope
from irt.inference.result import Population
from irt.models.item import Item
from irt.results.edition import Calibration, FitRecord, ScoredGroup, ScoredWave, Version
from programme.store.database import Connection, Database, insert, owned, select

_OF_ITEM = ("item_id", "model", "slope", "c", "d", "e", "n")
_OF_GATE = ("gate", "value", "limit", "verdict", "detail", *Scope._fields, "stage", "waiver")
# The tables that `Calibration.tables` and `ScoredWave.tables` hold, by their key.
_FURTHER_TABLES = {
    "calibration_id": "anchors diagnostics attempts dif intervals predictive",
    "result_id": "scores set_aside conversions",
}
_MOST_ROWS_KEPT = 20_000


class StoredTables(Mapping[str, pd.DataFrame]):
    """The further tables of one calibration or scored wave.

    A large one is read only when it is asked for, and is not kept in memory.
    """

    def __init__(self, connection: Connection, database: Database, key: str, owner: str) -> None:
        self._database, self._key, self._owner = database, key, owner
        self._tables: dict[str, pa.Table | None] = {}
        for name in _FURTHER_TABLES[key].split():
            rows = select(connection, f"FROM {name} WHERE {key} = ? LIMIT {_MOST_ROWS_KEPT}", owner)
            self._tables[name] = rows if len(rows) < _MOST_ROWS_KEPT else None

    def __getitem__(self, name: str) -> pd.DataFrame:
        if (rows := self._tables[name]) is None:
            with self._database.reading() as connection:
                rows = select(connection, f"FROM {name} WHERE {self._key} = ?", self._owner)
        return rows.drop_columns(self._key).to_pandas()

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


def save_gates(connection: Connection, owner_id: str, gates: Iterable[Gate]) -> None:
    rows = [(*gate[:5], *gate.scope, gate.stage, gate.waiver) for gate in gates]
    insert(connection, "gates", pd.DataFrame(rows, columns=_OF_GATE), owner_id=owner_id)


def load_gates(connection: Connection, owner_id: str) -> tuple[Gate, ...]:
    rows = (
        owned(connection, "gates", "owner_id", owner_id).select(_OF_GATE).to_pandas().itertuples(index=False)
    )
    return tuple(Gate._make([*row[:5], Scope(*row[5:-2]), row.stage, row.waiver]) for row in rows)


def _version_row(version: Version) -> dict[str, Any]:
    item = version.item
    row = {name: getattr(item, name) for name in (*_OF_ITEM, "scores", "intercepts")}
    covariance = None if item.covariance is None else item.covariance.tolist()
    return row | {"covariance": covariance, "version": version.number, "field_test": version.field_test}


def version_of(row: dict[str, Any]) -> Version:
    item = Item(
        **{name: row[name] for name in _OF_ITEM},
        scores=tuple(row["scores"]),
        intercepts=tuple(row["intercepts"]),
        covariance=None if row["covariance"] is None else np.array(row["covariance"], float),
    )
    return Version(item, row["version"], row["field_test"])


def save_calibration(connection: Connection, calibration: Calibration) -> None:
    owner = {"calibration_id": calibration.id}
    if len(owned(connection, "calibrations", "calibration_id", calibration.id)):
        return
    names = ("kind", "wave", "grades", "delivery_ids", "link_record", "fit_checks")
    row = {name: getattr(calibration, name) for name in names}
    insert(connection, "calibrations", [row], provenance=json.dumps(calibration.provenance), **owner)
    insert(connection, "fits", (fit._asdict() for fit in calibration.fits), **owner)
    insert(connection, "item_versions", map(_version_row, calibration.versions), **owner)
    populations = ({"grade": grade, **fitted._asdict()} for grade, fitted in calibration.populations.items())
    insert(connection, "populations", populations, **owner)
    for name, table in calibration.tables.items():
        insert(connection, name, table, **owner)
    save_gates(connection, calibration.id, calibration.gates)


def load_calibration(connection: Connection, database: Database, calibration_id: str) -> Calibration:
    def rows(table: str) -> list[dict[str, Any]]:
        return owned(connection, table, "calibration_id", calibration_id).to_pylist()

    (row,) = rows("calibrations")
    row |= {"grades": tuple(row["grades"]), "delivery_ids": tuple(row["delivery_ids"])}
    return Calibration(
        **row | {"provenance": json.loads(row["provenance"])},
        id=calibration_id,
        versions=tuple(map(version_of, rows("item_versions"))),
        populations={fitted.pop("grade"): Population(**fitted) for fitted in rows("populations")},
        fits=tuple(FitRecord(**fit) for fit in rows("fits")),
        gates=load_gates(connection, calibration_id),
        tables=StoredTables(connection, database, "calibration_id", calibration_id),
    )


def save_scored_wave(connection: Connection, scored: ScoredWave) -> None:
    owner = {"result_id": scored.id}
    if len(owned(connection, "results", "result_id", scored.id)):
        return
    row = {"wave": scored.wave, "delivery_ids": scored.delivery_ids, "expectations": scored.expectations}
    insert(connection, "results", [row], scoring=json.dumps(scored.scoring), **owner)
    groups = (
        group._asdict()
        | {"grade": grade, "item_ids": [*group.versions], "versions": [*group.versions.values()]}
        for grade, group in scored.groups.items()
    )
    insert(connection, "result_groups", groups, **owner)
    for name, table in scored.tables.items():
        insert(connection, name, table, **owner)
    save_gates(connection, scored.id, scored.gates)


def load_scored_wave(connection: Connection, database: Database, result_id: str) -> ScoredWave:
    (row,) = owned(connection, "results", "result_id", result_id).to_pylist()
    groups = {
        group["grade"]: ScoredGroup(
            group["settled"],
            group["students"],
            dict(zip(group["item_ids"], group["versions"], strict=True)),
            tuple(group["field_test"]),
        )
        for group in owned(connection, "result_groups", "result_id", result_id).to_pylist()
    }
    return ScoredWave(
        **row | {"delivery_ids": tuple(row["delivery_ids"]), "scoring": json.loads(row["scoring"])},
        id=result_id,
        groups=groups,
        gates=load_gates(connection, result_id),
        tables=StoredTables(connection, database, "result_id", result_id),
    )
