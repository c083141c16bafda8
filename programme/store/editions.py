"""Calibrations, results and their gates, to rows and back."""

import json
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from irt.gates import Gate
from irt.inference.result import Population
from irt.models.item import Item
from programme.edition import Calibration, FitRecord, Result, ScoredGroup, Version
from programme.findings import Finding
from programme.store.database import Connection, insert, owned

_FRAMES = ("anchors", "diagnostics", "attempts", "dif", "intervals")


def save_findings(connection: Connection, owner_id: str, findings: Iterable[Finding]) -> None:
    columns = ["stage", "fit", "waiver", "gate", "value", "limit", "verdict", "detail"]
    rows = [(finding.stage, finding.fit, finding.waiver, *finding.gate[:5]) for finding in findings]
    insert(connection, "gates", pd.DataFrame(rows, columns=columns), owner_id=owner_id)


def load_findings(connection: Connection, owner_id: str) -> tuple[Finding, ...]:
    rows = owned(connection, "gates", "owner_id", owner_id).to_pandas().itertuples(index=False)
    return tuple(Finding(stage, Gate(*gate), fit, waiver) for stage, fit, *gate, waiver in rows)


def _version_row(version: Version) -> dict[str, Any]:
    row = {field.name: getattr(version.item, field.name) for field in fields(Item)}
    row["covariance"] = None if version.item.covariance is None else version.item.covariance.tolist()
    return {**row, "version": version.number, "field_test": version.field_test}


def version_of(row: dict[str, Any]) -> Version:
    values = {field.name: row[field.name] for field in fields(Item)}
    values |= {"scores": tuple(row["scores"]), "intercepts": tuple(row["intercepts"])}
    values["covariance"] = None if row["covariance"] is None else np.array(row["covariance"], float)
    return Version(Item(**values), row["version"], row["field_test"])


def save_calibration(connection: Connection, calibration: Calibration) -> None:
    owner = {"calibration_id": calibration.id}
    if len(owned(connection, "calibrations", "calibration_id", calibration.id)):
        return
    row = {name: getattr(calibration, name) for name in ("kind", "wave", "grades", "delivery_ids")}
    row |= {"link_record": calibration.link_record, "fit_checks": calibration.fit_checks}
    insert(connection, "calibrations", [row], provenance=json.dumps(calibration.provenance), **owner)
    insert(connection, "fits", (fit._asdict() for fit in calibration.fits), **owner)
    insert(connection, "item_versions", map(_version_row, calibration.versions), **owner)
    populations = ({"grade": grade, **fitted._asdict()} for grade, fitted in calibration.populations.items())
    insert(connection, "populations", populations, **owner)
    for table in _FRAMES:
        insert(connection, table, getattr(calibration, table), **owner)
    for table, rows in (calibration.of_students or {}).items():
        insert(connection, table, rows, **owner)
    save_findings(connection, calibration.id, calibration.findings)


def load_calibration(connection: Connection, calibration_id: str) -> Calibration:
    def rows(table: str) -> list[dict[str, Any]]:
        return owned(connection, table, "calibration_id", calibration_id).to_pylist()

    (row,) = rows("calibrations")
    row |= {"grades": tuple(row["grades"]), "delivery_ids": tuple(row["delivery_ids"])}
    row |= {
        table: owned(connection, table, "calibration_id", calibration_id).to_pandas() for table in _FRAMES
    }
    row["provenance"] = json.loads(row["provenance"])
    return Calibration(
        id=calibration_id,
        versions=tuple(map(version_of, rows("item_versions"))),
        populations={
            fitted["grade"]: Population._make(fitted[name] for name in Population._fields)
            for fitted in rows("populations")
        },
        fits=tuple(FitRecord(**fit) for fit in rows("fits")),
        findings=load_findings(connection, calibration_id),
        **row,
    )


def save_markings(connection: Connection, result_id: str, markings: Iterable[str]) -> None:
    for marking in markings:
        connection.execute("INSERT OR IGNORE INTO markings VALUES (?, ?)", [result_id, marking])


def save_result(connection: Connection, result: Result) -> None:
    owner = {"result_id": result.id}
    save_markings(connection, result.id, result.markings)
    if result.rows is None or len(owned(connection, "results", "result_id", result.id)):
        return
    row = {"wave": result.wave, "delivery_ids": result.delivery_ids, "scoring": json.dumps(result.scoring)}
    insert(connection, "results", [row], **owner)
    groups = (
        {
            **group._asdict(),
            "grade": grade,
            "item_ids": [*group.versions],
            "versions": [*group.versions.values()],
        }
        for grade, group in result.groups.items()
    )
    insert(connection, "result_groups", groups, **owner)
    insert(connection, "scores", result.rows.scores, **owner)
    insert(connection, "set_aside", result.rows.set_aside, **owner)
    insert(connection, "conversions", result.conversions, **owner)
    save_findings(connection, result.id, result.findings)


def load_result(connection: Connection, result_id: str) -> Result:
    def rows(table: str) -> list[dict[str, Any]]:
        return owned(connection, table, "result_id", result_id).to_pylist()

    (row,) = rows("results")
    groups = {
        group["grade"]: ScoredGroup(
            group["settled"],
            group["students"],
            group["digest"],
            dict(zip(group["item_ids"], group["versions"], strict=True)),
            tuple(group["field_test"]),
        )
        for group in rows("result_groups")
    }
    return Result(
        id=result_id,
        wave=row["wave"],
        delivery_ids=tuple(row["delivery_ids"]),
        groups=groups,
        scoring=json.loads(row["scoring"]),
        markings=frozenset(known["marking"] for known in rows("markings")),
        findings=load_findings(connection, result_id),
        conversions=owned(connection, "conversions", "result_id", result_id).to_pandas(),
    )
