"""manifest.json: what every number of a release traces to."""

from datetime import datetime
from typing import Any

from programme.bank import versions_digest
from programme.edition import Calibration
from programme.provenance import software
from programme.publishing.tables import Tables
from programme.step import Step


def manifest(
    tables: Tables,
    step: Step,
    number: int,
    created: datetime,
    documents: dict[str, str],
    files: dict[str, str],
) -> dict[str, Any]:
    programme, edition = tables.programme, tables.edition
    assert edition.pin is not None
    return {
        "subject": step.subject,
        "release": number,
        "parent": step.parent,
        "purpose": step.purpose,
        "created": f"{created.isoformat(timespec='seconds')}Z",
        "scale": edition.pin._asdict(),
        "waves": [_wave(tables, wave) for wave in tables.waves],
        "bank": versions_digest(edition.versions.values()),
        "calibrations": [_calibration(calibration) for calibration in edition.calibrations],
        "waivers": [
            {
                "wave": wave,
                "gate": finding.gate.name,
                "finding": finding.gate.detail,
                "reason": finding.waiver,
            }
            for wave, finding in edition.findings(tables.waves)
            if finding.waiver
        ],
        "rules": programme.rules.on_results(),
        "documents": documents,
        "software": software(),
        "files": files,
    }


def _wave(tables: Tables, wave: str) -> dict[str, Any]:
    scored = tables.scores["theta"][tables.scores["wave"] == wave].notna()
    reasons = tables.set_aside["reason"][tables.set_aside["wave"] == wave]
    return {
        "wave": wave,
        "inputs": [
            {
                "delivery": receipt.id,
                "file": receipt.file,
                "sha256": receipt.sha256,
                "rows": receipt.rows[tables.edition.subject, wave],
                "correction": receipt.correction,
            }
            for receipt in tables.programme.store.deliveries.receipts()
            if receipt.id in tables.edition.results[wave].delivery_ids
        ],
        "scored": int(scored.sum()),
        "unscored": int((~scored).sum()),
        "set_aside": {reason: int(count) for reason, count in reasons.value_counts().items()},
    }


def _calibration(calibration: Calibration) -> dict[str, Any]:
    return {
        "id": calibration.id,
        "kind": calibration.kind,
        "wave": calibration.wave,
        "grades": calibration.grades,
        "deliveries": calibration.delivery_ids,
        "fits": [fit._asdict() for fit in calibration.fits],
        **calibration.provenance,
    }
