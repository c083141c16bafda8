"""Students' printable pages, from a release."""

import logging
from collections.abc import Sequence
from pathlib import Path

from irt.files.paths import safe_name
from irt.files.text import label
from irt.report import StudentPages
from irt.results.tables import TABLES
from programme.intake.catalogue import DEFAULT_SUBJECT
from programme.programme import Programme
from programme.store.releases import Release

_PAGES_A_FILE = 200

log = logging.getLogger("vertiscale")


def write_cards(
    programme: Programme,
    release: Release,
    student_ids: Sequence[str] | None,
    wave: str | None,
    out: Path | None,
    language: str | None,
    per_file: int | None,
) -> list[Path]:
    subject = release.subject
    summary = programme.as_of(release).summary(programme.store.releases.edition(subject, release.number))
    scores = TABLES["scores"].shaped(summary.identified)
    if left_out := len(summary.scores) - len(scores):
        log.info("%d scores get no page, since their ids occur in two grades of one wave", left_out)
    pages = StudentPages(
        scores,
        TABLES["growth"].of(summary),
        summary.scale,
        wave and label(wave),
        waves=summary.waves,
        title="" if subject == DEFAULT_SUBJECT else subject,
        release=release.number,
        language=language or programme.rules.report.language,
    )
    out = out or programme.folder / "cards" / safe_name(subject) / str(release.number) / safe_name(pages.wave)
    return pages.write(out, student_ids, per_file or (1 if student_ids else _PAGES_A_FILE))
