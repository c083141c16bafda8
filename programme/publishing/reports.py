"""What goes into report.html, for a release and for a blocked wave."""

from typing import Any

import pandas as pd

from irt.gatekeeper import Gatekeeper
from irt.inference.result import Fit
from irt.linking.job import by_name
from irt.linking.screening import Anchors
from irt.report import Report, convergence_tables
from irt.results.of_release import scoped_gates
from irt.results.summary import Summary, stacked
from irt.results.tables import TABLES
from programme.intake.catalogue import DEFAULT_SUBJECT
from programme.programme import Programme
from programme.provenance import software
from programme.step import Step
from programme.store.database import now
from programme.store.releases import Release

_SHOWN = (
    *("groups", "trend", "matched_growth", "growth", "scores", "classification"),
    *("anchors", "items", "item_statistics", "dif"),
)


def release_report(
    programme: Programme, release: Release, summary: Summary, tables: dict[str, pd.DataFrame]
) -> Report:
    edition = summary.edition
    parts = _common(programme, release.subject, f"release {release.number}", tables["gates"])
    parts |= {name: tables.get(name) for name in _SHOWN}
    parts |= {name: _without_wave(summary.of_calibrations(name)) for name in ("diagnostics", "attempts")}
    return Report(
        **parts,
        status="passed",
        date=f"{release.created:%Y-%m-%d}",
        tests={
            (wave, grade): edition.items(group.versions)
            for wave in summary.waves
            for grade, group in edition.waves[wave].groups.items()
        },
        checks=summary.fit_checks,
        scale=summary.scale,
        provenance={
            "Made for": release.step.purpose,
            "Vertiscale": software()["vertiscale"],
            "Inputs, rules and seeds": "manifest.json",
        },
    )


def blocked_tables(require: Gatekeeper) -> dict[str, pd.DataFrame]:
    anchors = stacked((require.wave, value.table) for value in require.seen if isinstance(value, Anchors))
    return {
        "gates": TABLES["gates"].shaped(scoped_gates(require.gates)),
        "anchors": TABLES["anchors"].shaped(anchors),
    }


def blocked_report(programme: Programme, step: Step, require: Gatekeeper, message: str) -> Report:
    from irt.linking import LinkedWave  # It loads JAX, which `vertiscale repair` does without.

    tables, fits = blocked_tables(require), [value for value in require.seen if isinstance(value, Fit)]
    fits += [fit for value in require.seen if isinstance(value, LinkedWave) for fit in value.fits]
    diagnostics, attempts = convergence_tables(by_name(fits))
    return Report(
        **_common(programme, step.subject, f"wave {require.wave}", tables["gates"]),
        status="blocked",
        date=f"{now():%Y-%m-%d}",
        message=message,
        anchors=tables["anchors"],
        diagnostics=diagnostics,
        attempts=attempts,
        provenance={"Vertiscale": software()["vertiscale"]},
    )


def title_of(programme: Programme, subject: str) -> str:
    name = programme.rules.report.title or programme.name
    return name if subject == DEFAULT_SUBJECT else f"{name} · {subject}"


def _common(programme: Programme, subject: str, title: str, gates: pd.DataFrame) -> dict[str, Any]:
    of_data = gates["stage"] == "data"
    return {
        "title": f"{title_of(programme, subject)}: {title}",
        "gates": gates[~of_data],
        "findings": gates[of_data],
        "min_group_size": programme.rules.report.min_group_size,
    }


def _without_wave(table: pd.DataFrame) -> pd.DataFrame | None:
    return table.drop(columns="wave") if len(table) else None
