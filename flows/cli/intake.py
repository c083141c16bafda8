"""The commands that look at response files without fitting them: `init` and `check`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from flows.cli.arguments import Folder, Grade, Subject, Wave
from flows.cli.options import Columns, Ignore
from irt.errors import Blocked
from irt.gates import blocking

Encoding = Annotated[
    str | None, typer.Option(help="The encoding of files that are not UTF-8, such as cp932.")
]
_LINES_SHOWN = 100


def init(
    folder: Folder,
    # `--from a.csv b.csv` leaves b.csv as an argument, since an option takes one value.
    more_files: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="FILE")] = None,
    files: Annotated[
        list[Path] | None,
        typer.Option("--from", metavar="FILE...", help="Response files to draft the programme from."),
    ] = None,
    column: Columns = None,
    ignore: Ignore = None,
    encoding: Encoding = None,
    wave: Wave = None,
    grade: Grade = None,
    subject: Subject = None,
) -> None:
    """Start a programme, or add the new layouts and items of some files to an existing one."""
    from irt.files.layout import codec_name, merged_settings
    from irt.files.reading import parse_columns
    from programme.intake.drafting import draft_programme, open_problems, write_draft
    from programme.intake.sources import add_sources, draft_sources, shared_settings, sources_text
    from programme.programme import disk_errors
    from programme.rules import RULES_FILE, Rules, inline, load_rules, rules_text

    paths, rules_file = [*(files or ()), *(more_files or ())], folder / RULES_FILE
    is_new = not rules_file.exists()
    options = {
        "columns": parse_columns(column),
        "ignore": tuple(ignore or ()),
        "encoding": encoding and codec_name(encoding),
    }
    stated: dict[str, Any] = {name: value for name, value in options.items() if value}
    rules = Rules() if is_new else load_rules(folder)
    draft = draft_programme(folder, paths, rules.merged(stated), wave, grade, subject)
    _print_report(draft.report)
    with disk_errors():
        (folder / "inbox").mkdir(parents=True, exist_ok=True)
        if is_new:
            settings = merged_settings(stated, shared_settings(draft.layouts))
            settings |= {"codes": {"not_presented": list(draft.absences)}} if draft.absences else {}
            rules_file.write_text(rules_text(**settings), encoding="utf-8")
            print(
                f"Wrote {rules_file}.",
                *(f"  {name}: {inline(value)}" for name, value in settings.items() if value),
                sep="\n",
            )
        elif rules.merged(stated) != rules:
            draft.layouts = {path: merged_settings(stated, own) for path, own in draft.layouts.items()}
        if sources := draft_sources(draft.layouts, rules.sources):
            done = f"Added to `sources:` in {rules_file}:" if add_sources(rules_file, sources) else ""
            print(
                done or f"Add these lines to `sources:` in {rules_file}:",
                sources_text(sources),
                sep="\n",
                end="",
            )
        advice = [*write_draft(folder, draft, load_rules(folder)), *draft.advice()]
    if paths or draft.items:
        print(
            f"Added {len(draft.items)} items to {folder / 'items.csv'}. Review them before `vertiscale run`."
        )
    else:
        print(f"List the items in {folder / 'items.csv'}, or draft them by adding --from FILE.")
    for line in advice:
        print(line)
    if paths and (problems := open_problems(folder, paths, wave, grade, subject)):
        print(f"Still to settle before `vertiscale run`:\n{problems}")


def _print_report(lines: list[str]) -> None:
    for line in lines[:_LINES_SHOWN]:
        print(line)
    if len(lines) > _LINES_SHOWN:
        print(f"And {len(lines) - _LINES_SHOWN:,} more lines. Give fewer files to see them.")


def check(
    folder: Folder,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Response files.")],
    wave: Wave = None,
    grade: Grade = None,
    subject: Subject = None,
    correction: Annotated[bool, typer.Option("--correction", help="Check the files as corrections.")] = False,
    encoding: Encoding = None,
) -> None:
    """Say how response files are read and run the data checks, without storing or fitting anything."""
    from irt.gatekeeper import Gatekeeper
    from programme.ingest import read_files, trial_waves
    from programme.intake.deliveries import describe
    from programme.programme import Programme
    from programme.refusals import as_one
    from programme.request import Request

    programme = Programme.open(folder)
    blocks = []
    request = Request(
        tuple(map(str, files)), wave, correction, subject=subject, encoding=encoding, grade=grade
    )
    arrivals, refusals = read_files(programme, request)
    if refusals:
        raise as_one(refusals)
    _print_report([line for _, answers in arrivals.deliveries for line in describe(answers)])
    for work in trial_waves(programme, arrivals, refusals, also_stored=True):
        keeper = Gatekeeper(work.wave, programme.store.blocks.waivers(work.subject))
        gates = [gate.shown for gate in keeper.judged(work.checked()).gates]
        sizes = ", ".join(
            f"grade {grade} has {len(group):,} students" for grade, group in work.groups.items()
        )
        print(f"Subject {work.subject}, wave {work.wave}: {sizes}.")
        for gate in gates:
            if gate.verdict != "pass":
                print(f"  {gate.verdict:5}  {gate.name}  {gate.detail}")
        print(f"  {sum(gate.verdict == 'pass' for gate in gates)} checks passed.")
        blocks += blocking(gates)
    if refusals:
        raise as_one(refusals)
    if blocks:
        names = ", ".join(dict.fromkeys(gate.name for gate in blocks))
        raise Blocked(f"`vertiscale run` would stop at {names}. Nothing was stored.", blocks)
    print("Nothing in the data blocks. Nothing was stored.")


COMMANDS = [init, check]
