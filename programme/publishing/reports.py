"""What goes into report.html, for a release and for a blocked wave."""

from collections.abc import Iterable

import pandas as pd

from irt.report import Report, convergence_tables
from programme.draft import WaveDraft
from programme.findings import findings_table
from programme.intake.catalogue import DEFAULT_SUBJECT
from programme.provenance import software
from programme.publishing.tables import ANCHOR_COLUMNS, Tables, stacked
from programme.step import Step


def _title(subject: str, text: str) -> str:
    return text[0].upper() + text[1:] if subject == DEFAULT_SUBJECT else f"{subject}, {text}"


def _joined(frames: Iterable[pd.DataFrame]) -> pd.DataFrame | None:
    frames = [frame for frame in frames if len(frame)]
    return pd.concat(frames, ignore_index=True) if frames else None


def release_report(tables: Tables, step: Step, number: int) -> Report:
    edition, of_data = tables.edition, tables.gates["stage"] == "data"
    return Report(
        title=_title(step.subject, f"release {number}"),
        status="passed",
        gates=tables.gates[~of_data],
        findings=tables.gates[of_data],
        groups=tables.groups,
        trend=tables.trend,
        matched_growth=tables.matched_growth,
        growth=tables.growth,
        scores=tables.scores,
        anchors=tables.anchors,
        items=tables.items,
        tests={key: edition.items(group.versions) for key, group in edition.groups.items()},
        checks=tables.fit_checks,
        diagnostics=_joined(calibration.diagnostics for calibration in edition.calibrations),
        attempts=_joined(calibration.attempts for calibration in edition.calibrations),
        scale=tables.scale,
        dif=tables.dif,
        provenance={
            "Made for": step.purpose,
            "Vertiscale": software()["vertiscale"],
            "Inputs, rules and seeds": "manifest.json",
        },
        min_group_size=tables.programme.rules.report.min_group_size,
    )


def blocked_tables(draft: WaveDraft) -> dict[str, pd.DataFrame]:
    return {
        "gates": findings_table((draft.wave, finding) for finding in draft.findings_so_far),
        "anchors": stacked({draft.wave: draft.anchors}, ANCHOR_COLUMNS),
    }


def blocked_report(draft: WaveDraft, message: str) -> Report:
    tables = blocked_tables(draft)
    of_data = tables["gates"]["stage"] == "data"
    diagnostics, attempts = convergence_tables(draft.fits)
    return Report(
        title=_title(draft.subject, f"wave {draft.wave}"),
        status="blocked",
        message=message,
        gates=tables["gates"][~of_data],
        findings=tables["gates"][of_data],
        anchors=tables["anchors"],
        diagnostics=diagnostics,
        attempts=attempts,
        provenance={"Vertiscale": software()["vertiscale"]},
        min_group_size=draft.programme.rules.report.min_group_size,
    )
