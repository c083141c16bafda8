"""Writing what a step came to: the files of a release for review, or those of a block."""

import hashlib
import json
from pathlib import Path

from irt.files import write_csv
from irt.report import write_report
from programme.draft import WaveDraft
from programme.edition import Edition
from programme.hashing import folder_hashes
from programme.planning import inputs_digest, presentation
from programme.programme import Programme
from programme.publishing.differences import differences
from programme.publishing.folders import clear_block, remove, review_folder
from programme.publishing.manifest import manifest
from programme.publishing.reports import blocked_report, blocked_tables, release_report
from programme.publishing.tables import Tables
from programme.step import Step
from programme.store.blocks import Block
from programme.store.database import now
from programme.store.releases import Release

_TABLES = (
    "scores",
    "groups",
    "items",
    "intervals",
    "item_fit",
    "tests",
    "growth",
    "matched_growth",
    "trend",
    "anchors",
    "gates",
    "raw_to_scale",
    "set_aside",
)
_WHEN_ASKED_FOR = ("dif", "plausible_values", "predictive")
_MOST_CAUSES = 5


def changes_nothing(programme: Programme, step: Step, edition: Edition) -> bool:
    """A recalibration on the same inputs comes out the same."""
    live = programme.store.releases.standing(step.subject).live
    return (
        live is not None
        and live.presentation == presentation(programme, edition)
        and programme.store.releases.edition(step.subject, live.number).content == edition.content
    )


def prepare(tables: Tables, step: Step) -> Release:
    """Writes the release under review/ and stores it as the candidate. Nothing is live yet."""
    programme, edition, releases = tables.programme, tables.edition, tables.programme.store.releases
    releases.discard(step.subject)
    number, created = releases.standing(step.subject).next_number, now()
    documents = {name: hashlib.sha256(content).hexdigest() for name, content in programme.documents.items()}
    folder = review_folder(programme, step.subject, number)
    remove(folder)
    folder.mkdir(parents=True)
    try:
        _write_files(folder, tables, step, number)
        facts = manifest(tables, step, number, created, documents, folder_hashes(folder))
        (folder / "manifest.json").write_text(json.dumps(facts, indent=2, ensure_ascii=False) + "\n", "utf-8")
    except OSError:
        remove(folder)  # The disk may be full.
        raise
    digests = inputs_digest(programme, step), presentation(programme, edition)
    release = Release(number, step, *digests, documents, folder_hashes(folder), created)
    releases.prepare(release, edition, programme.documents)
    for wave in step.waves:
        clear_block(programme, step.subject, wave)
    return release


def _write_files(folder: Path, tables: Tables, step: Step, number: int) -> None:
    programme = tables.programme
    for name in (*_TABLES, *(name for name in _WHEN_ASKED_FOR if len(getattr(tables, name)))):
        write_csv(getattr(tables, name), folder / f"{name}.csv")
    tables.scores.to_parquet(folder / "scores.parquet", index=False)
    parent = programme.store.releases.edition(step.subject, step.parent)
    write_csv(differences(programme, parent, tables.edition), folder / "differences.csv")
    write_report(release_report(tables, step, number), folder / "report.html")


def record_block(draft: WaveDraft, step: Step) -> Block:
    """Writes the report and remembers the verdict, so that the same inputs are not fitted again."""
    programme, folder = draft.programme, draft.programme.blocked(draft.subject, draft.wave)
    message = _block_message(draft, step)
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in blocked_tables(draft).items():
        write_csv(table, folder / f"{name}.csv")
    write_report(blocked_report(draft, "\n".join(message)), folder / "report.html")
    live = f"Release {step.parent} is still live." if step.parent else "Nothing is published yet."
    message.append(f"See {folder / 'report.html'}. {live}")
    findings = tuple(draft.findings_so_far)
    block = Block(step, draft.wave, inputs_digest(programme, step), "\n".join(message), findings)
    programme.store.blocks.add(block)
    return block


def _block_message(draft: WaveDraft, step: Step) -> list[str]:
    blocks = [finding for finding in draft.findings_so_far if finding.blocks]
    names = list(dict.fromkeys(finding.gate.name for finding in blocks))
    lines = [f"Wave {draft.wave} of {step.subject} did not pass {', '.join(names)}."]
    # Other gates' details hold their figures.
    causes = (f.shown.sentence if f.stage == "convergence" else f.shown.detail for f in blocks[:_MOST_CAUSES])
    lines += [f"  {cause}" for cause in causes]
    if len(blocks) > _MOST_CAUSES:
        lines.append(f"  And {len(blocks) - _MOST_CAUSES} more findings.")
    if all(finding.waivable for finding in blocks):
        waive = draft.programme.command("waive", *names, "--reason", "WHY", subject=step.subject)
        lines.append(f"To publish all the same, use {waive} and run again.")
    return lines
