"""manifest.json, which says what every number of a release traces to."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from irt.results.edition import Calibration, Edition
from programme.hashing import digest, folder_hashes
from programme.programme import Programme
from programme.provenance import software
from programme.store.releases import Release

MANIFEST = "manifest.json"


def write_manifest(
    folder: Path, programme: Programme, release: Release, edition: Edition, tables: dict[str, pd.DataFrame]
) -> None:
    """The folder must hold the release's other files, and nothing else."""
    assert edition.pin is not None
    manifest = {
        "programme": programme.name,
        "subject": release.subject,
        "release": release.number,
        "parent": release.step.parent,
        "purpose": release.step.purpose,
        "created": f"{release.created.isoformat(timespec='seconds')}Z",
        "scale": edition.pin._asdict(),
        "waves": [
            _wave(programme, edition, wave, tables) for wave in programme.rules.wave_order(edition.waves)
        ],
        "bank": digest(list(edition.versions.values())),
        "calibrations": [_calibration(calibration) for calibration in edition.calibrations],
        "waivers": [
            {"wave": gate.scope.wave, "gate": gate.name, "finding": gate.detail, "reason": gate.waiver}
            for gate in edition.gates
            if gate.waiver
        ],
        "rules": programme.rules.on_results(),
        "documents": release.documents,
        "software": software(),
        "files": folder_hashes(folder),
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2, ensure_ascii=False) + "\n", "utf-8")


def _wave(
    programme: Programme, edition: Edition, wave: str, tables: dict[str, pd.DataFrame]
) -> dict[str, Any]:
    scored = tables["scores"]["theta"][tables["scores"]["wave"] == wave].notna()
    reasons = tables["set_aside"]["reason"][tables["set_aside"]["wave"] == wave]
    return {
        "wave": wave,
        "inputs": [
            {
                "delivery": receipt.id,
                "file": receipt.file,
                "sha256": receipt.sha256,
                "rows": receipt.rows[edition.subject, wave],
                "correction": receipt.correction,
            }
            for receipt in programme.store.deliveries.receipts()
            if receipt.id in edition.waves[wave].delivery_ids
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
