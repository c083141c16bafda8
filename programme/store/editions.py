"""Calibrations, scored waves and their gates, to rows and back."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from irt.gates import Gate, Scope
from irt.inference.result import Population
from irt.models.item import Item
from irt.results.edition import Calibration, Edition, FitRecord, ScoredGroup, ScoredWave, Version
from programme.store.database import Connection, Database, insert, owned, select

_OF_ITEM = ("item_id", "model", "slope", "c", "d", "e", "n")
_OF_GATE = ("gate", "value", "limit", "verdict", "detail", *Scope._fields, "stage", "waiver")
# The tables that `Calibration.tables` and `ScoredWave.tables` hold, by their key.
_FURTHER_TABLES = {
    "calibration_id": "anchors diagnostics attempts dif intervals predictive",
    "result_id": "scores set_aside conversions",
}
_MOST_ROWS_TOGETHER, _MOST_ROWS_KEPT = 2_000, 100_000


def _by_owner(connection: Connection, table: str, key: str, owners: Collection[str]) -> dict[str, pa.Table]:
    """One query serves all the owners, since a programme has some for each wave. Rows stay in order."""
    query = f"FROM {table} WHERE {key} IN (SELECT unnest(?::VARCHAR[])) ORDER BY rowid"
    rows = select(connection, query, [*owners])
    return {owner: rows.filter(pc.equal(rows[key], owner)).drop_columns(key) for owner in owners}


class _Shelf:
    """The further tables of the calibrations, or of the scored waves, that were loaded together.

    A table is read when it is first asked for, for all owners whose rows are few. A large one is not kept.
    """

    def __init__(self, database: Database, key: str, owners: Collection[str]) -> None:
        self._database, self.key, self._owners = database, key, owners
        self._small: dict[str, dict[str, pa.Table]] = {}

    def rows(self, name: str, owner: str) -> pa.Table:
        key = self.key
        if name not in self._small:
            with self._database.reading() as connection:
                query = f"SELECT {key} FROM {name} GROUP BY ALL HAVING count(*) > {_MOST_ROWS_TOGETHER}"
                large = {own for (own,) in connection.execute(query).fetchall()}
                self._small[name] = _by_owner(connection, name, key, set(self._owners) - large)
        if owner in self._small[name]:
            return self._small[name][owner]
        with self._database.reading() as connection:
            rows = select(connection, f"SELECT * EXCLUDE ({key}) FROM {name} WHERE {key} = ?", owner)
        if len(rows) <= _MOST_ROWS_KEPT:
            self._small[name][owner] = rows
        return rows


class StoredTables(Mapping[str, pd.DataFrame]):
    """The further tables of one calibration or scored wave."""

    def __init__(self, shelf: _Shelf, owner: str) -> None:
        self._shelf, self._owner, self._names = shelf, owner, _FURTHER_TABLES[shelf.key].split()

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._names:
            raise KeyError(name)
        return self._shelf.rows(name, self._owner).to_pandas(use_threads=False)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def save_gates(connection: Connection, owner_id: str, gates: Iterable[Gate]) -> None:
    rows = [(*gate[:5], *gate.scope, gate.stage, gate.waiver) for gate in gates]
    insert(connection, "gates", pd.DataFrame(rows, columns=_OF_GATE), owner_id=owner_id)


def load_gates(connection: Connection, owner_id: str) -> tuple[Gate, ...]:
    return _gates(owned(connection, "gates", "owner_id", owner_id))


def _gates(table: pa.Table) -> tuple[Gate, ...]:
    # NumPy reads a number that is null as NaN.
    rows = zip(*(table[name].to_numpy().tolist() for name in _OF_GATE), strict=True)
    return tuple(Gate._make([*row[:5], Scope(*row[5:-2]), *row[-2:]]) for row in rows)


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


def save_edition(connection: Connection, edition: Edition) -> None:
    """Adds the calibrations and scored waves that the store lacks."""
    query = "SELECT calibration_id FROM calibrations UNION ALL SELECT result_id FROM results"
    stored = {key for (key,) in connection.execute(query).fetchall()}
    for key, calibration in {own.id: own for own in edition.calibrations}.items():
        if key not in stored:
            _save_calibration(connection, calibration)
    for scored in edition.waves.values():
        if scored.id not in stored:
            _save_scored_wave(connection, scored)


def _save_calibration(connection: Connection, calibration: Calibration) -> None:
    owner = {"calibration_id": calibration.id}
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


def load_calibrations(
    connection: Connection, database: Database, ids: Collection[str]
) -> Iterator[Calibration]:
    names = ("calibrations", "item_versions", "populations", "fits")
    tables = {name: _by_owner(connection, name, "calibration_id", ids) for name in names}
    gates, shelf = _by_owner(connection, "gates", "owner_id", ids), _Shelf(database, "calibration_id", ids)
    for key in ids:
        (row,), versions, populations, fits = (tables[name][key].to_pylist() for name in names)
        row |= {"grades": tuple(row["grades"]), "delivery_ids": tuple(row["delivery_ids"])}
        yield Calibration(
            **row | {"provenance": json.loads(row["provenance"])},
            id=key,
            versions=tuple(map(version_of, versions)),
            populations={fitted.pop("grade"): Population(**fitted) for fitted in populations},
            fits=tuple(FitRecord(**fit) for fit in fits),
            gates=_gates(gates[key]),
            tables=StoredTables(shelf, key),
        )


def _save_scored_wave(connection: Connection, scored: ScoredWave) -> None:
    owner = {"result_id": scored.id}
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


def load_scored_waves(
    connection: Connection, database: Database, ids: Collection[str]
) -> Iterator[ScoredWave]:
    results, groups = (_by_owner(connection, name, "result_id", ids) for name in ("results", "result_groups"))
    gates, shelf = _by_owner(connection, "gates", "owner_id", ids), _Shelf(database, "result_id", ids)
    for key in ids:
        (row,) = results[key].to_pylist()
        yield ScoredWave(
            **row | {"delivery_ids": tuple(row["delivery_ids"]), "scoring": json.loads(row["scoring"])},
            id=key,
            groups={group["grade"]: _scored_group(group) for group in groups[key].to_pylist()},
            gates=_gates(gates[key]),
            tables=StoredTables(shelf, key),
        )


def _scored_group(row: dict[str, Any]) -> ScoredGroup:
    versions = dict(zip(row["item_ids"], row["versions"], strict=True))
    return ScoredGroup(row["settled"], row["students"], versions, tuple(row["field_test"]))
