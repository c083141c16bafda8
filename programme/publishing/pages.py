"""The files that are made from a release on request: students' pages, and schools' pages and workbooks.

They hold names, so they are kept outside the release.
"""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from irt.files.paths import safe_name
from irt.files.text import label
from irt.report import ResultTables, SchoolReports, StudentPages
from irt.report.student_rows import waves_up_to
from irt.results.of_release import student_domains
from irt.results.summary import Summary
from irt.results.tables import TABLES
from programme.programme import Programme
from programme.publishing.reports import title_of
from programme.store.releases import Release

log = logging.getLogger("vertiscale")


@dataclass(frozen=True)
class Pages:
    """One wave of a release. By default it is the last, in the programme's language."""

    programme: Programme
    release: Release
    asked_wave: str | None = None
    language: str | None = None

    @cached_property
    def _summary(self) -> Summary:
        programme, release = self.programme, self.release
        edition = programme.store.releases.edition(release.subject, release.number)
        then = programme.as_of(release)
        old, new = (
            own.rules.scale.model_dump(include={"levels", "cuts", "cuts_from"}) for own in (then, programme)
        )
        if old != new:
            log.warning(
                "These pages show the levels of release %d, which differ from those now in programme.yaml. "
                "%s publishes the new ones.",
                release.number,
                programme.command("run", subject=release.subject),
            )
        return then.summary(edition)

    @cached_property
    def wave(self) -> str:
        return waves_up_to(
            self.asked_wave and label(self.asked_wave), self._summary.scores, self._summary.waves
        )[-1]

    def folder(self, kind: str) -> Path:
        subject, number = safe_name(self.release.subject), str(self.release.number)
        return self.programme.folder / kind / subject / number / safe_name(self.wave)

    def _followed(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Puts each student's rows under the id that they have in this wave."""
        return rows.assign(student_id=self._summary.ids_in(self.wave)[rows.index])

    def _shared(self) -> dict[str, Any]:
        return {
            "growth": self._followed(self._summary.gains),
            "scale": self._summary.scale,
            "wave": self.wave,
            "waves": self._summary.waves,
            "topics": student_domains(self._summary, self.wave),
            "title": title_of(self.programme, self.release.subject),
            "release": self.release.number,
            "language": self.language or self.programme.rules.report.language,
        }

    def of_students(self) -> StudentPages:
        summary = self._summary
        if left_out := len(summary.scores) - len(summary.identified):
            log.info("%d scores get no page, since their ids occur in two grades of one wave", left_out)
        return StudentPages(self._followed(summary.students.loc[summary.identified.index]), **self._shared())

    def of_schools(self) -> SchoolReports:
        reports = SchoolReports(
            self._followed(self._summary.students),
            matched_growth=TABLES["matched_growth"].of(self._summary),
            tables=ResultTables(*(TABLES[name].of(self._summary) for name in ResultTables._fields)),
            min_group_size=self.programme.rules.report.min_group_size,
            **self._shared(),
        )
        if reports.left_out:
            log.warning(
                "%d students have no school, and are in no workbook. Give them one in roster.csv.",
                reports.left_out,
            )
        return reports
