"""Writes what a step came to: the files of a release for review, or those of a block."""

import json
from pathlib import Path

import pandas as pd

from irt.files import write_csv
from irt.gatekeeper import Gatekeeper
from irt.gates import blocking
from irt.report import write_report
from irt.results.edition import Edition
from irt.results.tables import release_tables
from programme import cache
from programme.hashing import folder_hashes
from programme.planning import inputs_digest, presented_otherwise
from programme.programme import Programme
from programme.publishing.folders import clear_block, remove, review_folder
from programme.publishing.manifest import write_manifest
from programme.publishing.reports import blocked_report, blocked_tables, release_report
from programme.step import Step
from programme.store.blocks import Block
from programme.store.database import now
from programme.store.releases import Release
from programme.students import describe

_MOST_CAUSES = 5


def changes_nothing(programme: Programme, edition: Edition) -> bool:
    """A recalibration on the same inputs comes out the same."""
    live = programme.store.releases.live_edition(edition.subject)
    return live.content == edition.content and not presented_otherwise(programme, edition)


def prepare(programme: Programme, step: Step, edition: Edition) -> tuple[Release, dict[str, pd.DataFrame]]:
    """Writes the release under review/ and stores it as the candidate. Returns it with its tables."""
    releases = programme.store.releases
    releases.discard(step.subject)
    release = Release(releases.standing(step.subject).next_number, step, programme.document_hashes, {}, now())
    folder = review_folder(programme, step.subject, release.number)
    remove(folder)
    folder.mkdir(parents=True)
    try:
        tables = write_files(folder, programme, release, edition)
        write_manifest(folder, programme, release, edition, tables)
    except OSError:
        remove(folder)  # The disk may be full.
        raise
    release = release._replace(files=folder_hashes(folder))
    releases.prepare(release, edition, programme.documents)
    for wave in step.waves:
        clear_block(programme, step.subject, wave)
    # The step's own waves are the likeliest to change again.
    resting = edition.waves.keys() - set(step.waves)
    cache.renew(programme, edition, {wave: describe(programme, edition, wave) for wave in resting})
    return release, tables


def write_files(
    folder: Path, programme: Programme, release: Release, edition: Edition
) -> dict[str, pd.DataFrame]:
    """Writes all the files of a release but its manifest, and returns its tables."""
    summary = programme.summary(edition, release.step.parent)
    tables = release_tables(summary)
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    tables["scores"].to_parquet(folder / "scores.parquet", index=False)
    suites = {wave: json.loads(edition.waves[wave].expectations or "[]") for wave in summary.waves}
    (folder / "expectations.json").write_text(
        json.dumps(suites, indent=1, ensure_ascii=False) + "\n", "utf-8"
    )
    write_report(release_report(programme, release, summary, tables), folder / "report.html")
    return tables


def record_block(programme: Programme, step: Step, require: Gatekeeper) -> Block:
    """Writes the report and remembers the verdict, so that the same inputs are not fitted again."""
    folder, lines = programme.blocked(step.subject, require.wave), _block_message(programme, step, require)
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in blocked_tables(require).items():
        write_csv(table, folder / f"{name}.csv")
    write_report(blocked_report(programme, step, require, "\n".join(lines)), folder / "report.html")
    live = f"Release {step.parent} is still live." if step.parent else "Nothing is published yet."
    message = "\n".join([*lines, f"See {folder / 'report.html'}. {live}"])
    block = Block(step, require.wave, inputs_digest(programme, step), message, require.gates)
    programme.store.blocks.add(block)
    return block


def _block_message(programme: Programme, step: Step, require: Gatekeeper) -> list[str]:
    blocks = [gate.shown for gate in blocking(require.gates)]
    names = list(dict.fromkeys(gate.name for gate in blocks))
    lines = [f"Wave {require.wave} of {step.subject} did not pass {', '.join(names)}."]
    # The details of other gates hold their figures already.
    lines += [f"  {g.sentence if g.stage == 'convergence' else g.detail}" for g in blocks[:_MOST_CAUSES]]
    if len(blocks) > _MOST_CAUSES:
        lines.append(f"  And {len(blocks) - _MOST_CAUSES} more findings.")
    if all(gate.waivable for gate in blocks):
        waive = programme.command("waive", *names, "--reason", "WHY", subject=step.subject)
        lines.append(f"To publish all the same, use {waive} and run again.")
    return lines
