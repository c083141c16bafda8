"""Students' printable pages, from a release."""

import logging
from collections.abc import Sequence
from pathlib import Path

from irt.files.paths import safe_name
from irt.files.text import label
from irt.report import StudentPages
from programme.intake.catalogue import DEFAULT_SUBJECT
from programme.programme import Programme
from programme.publishing.tables import Tables, identified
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
    tables = Tables(programme.as_of(release), programme.store.releases.edition(subject, release.number))
    scores = identified(tables.scores)
    if left_out := len(tables.scores) - len(scores):
        log.info("%d scores get no page, since their ids occur in two grades of one wave", left_out)
    pages = StudentPages(
        scores,
        tables.growth,
        tables.scale,
        wave and label(wave),
        waves=tables.waves,
        title="" if subject == DEFAULT_SUBJECT else subject,
        release=release.number,
        language=language or programme.rules.report.language,
    )
    out = out or programme.folder / "cards" / safe_name(subject) / str(release.number) / safe_name(pages.wave)
    return pages.write(out, student_ids, per_file or (1 if student_ids else _PAGES_A_FILE))
