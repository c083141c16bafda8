"""The commands that look at response files without fitting them: `init` and `check`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from flows.cli.arguments import Folder, Wave
from flows.cli.options import Columns, Ignore
from irt.errors import Blocked, InputError
from irt.gates import blocking

Encoding = Annotated[str | None, typer.Option(help="Of the response files, such as cp932.")]


def init(
    folder: Folder,
    # `--from a.csv b.csv` leaves b.csv as an argument, since an option takes one value.
    more_files: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="FILE")] = None,
    files: Annotated[
        list[Path] | None,
        typer.Option("--from", metavar="FILE...", help="Response files to draft items.csv from."),
    ] = None,
    column: Columns = None,
    ignore: Ignore = None,
    encoding: Encoding = None,
    wave: Wave = None,
) -> None:
    """Start a programme, or add the new items in some files to an existing one."""
    from irt.files.reading import Reading, codec_name, parse_columns
    from irt.files.text import listing
    from programme.intake import draft_items, write_draft
    from programme.rules import load_rules, rules_text

    rules_file = folder / "programme.yaml"
    is_new = not rules_file.exists()
    rules = Reading() if is_new else load_rules(folder)
    settings: dict[str, Any] = {
        "columns": {**rules.columns, **parse_columns(column)},
        "ignore": tuple(dict.fromkeys((*rules.ignore, *(ignore or ())))),
        "encoding": encoding or rules.encoding,
    }
    codec_name(settings["encoding"])
    draft = draft_items(
        folder, [*(files or ()), *(more_files or ())], rules.model_copy(update=settings), wave
    )
    settings["ignore"] += tuple(draft.left_out)
    settings["attributes"] = (*rules.attributes, *draft.attributes)
    changed = {name: value for name, value in settings.items() if value != getattr(rules, name)}
    try:
        (folder / "inbox").mkdir(parents=True, exist_ok=True)
        lacking = write_draft(folder, draft)
        if is_new:
            rules_file.write_text(rules_text(**changed), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{error.filename} cannot be written: {error.strerror}.") from None
    if is_new:
        print(f"Wrote {rules_file}.")
    if files or more_files or draft.values:
        print(
            f"Added {len(draft.values)} items to {folder / 'items.csv'}. Review them before `vertiscale run`."
        )
    else:
        print(f"List the items in {folder / 'items.csv'}, or draft them by adding --from FILE.")
    if draft.left_out:
        reasons = listing((f"{name} ({reason})" for name, reason in draft.left_out.items()), 30)
        print(f"Left out as no items{', and listed under `ignore:`' if is_new else ''}: {reasons}.")
    if draft.attributes:
        print(
            f"Kept for the data checks{', under `attributes:`' if is_new else ''}: "
            f"{listing(draft.attributes)}."
        )
    for note in draft.notes():
        print(note)
    if lacking:
        print(f"The new items need {listing(lacking)}, for which items.csv has no column. Add it.")
    if changed and not is_new:
        print(
            f"{rules_file} is unchanged. Update {listing(f'`{name}:`' for name in changed)} there yourself."
        )


def check(
    folder: Folder,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Response files.")],
    wave: Wave = None,
    correction: Annotated[bool, typer.Option("--correction", help="Check the files as corrections.")] = False,
    encoding: Encoding = None,
) -> None:
    """Run the data checks on response files, without storing or fitting anything."""
    from programme.ingest import read_files, trial_waves
    from programme.programme import Programme

    programme = Programme.open(folder)
    if encoding:
        programme.rules = programme.rules.model_copy(update={"encoding": encoding})
    blocks = []
    arrivals = read_files(programme, files, wave=wave, correction=correction)
    for work in trial_waves(programme, arrivals, also_stored=True):
        gates = work.checked().gates
        sizes = ", ".join(
            f"grade {grade} has {len(group):,} students" for grade, group in work.groups.items()
        )
        print(f"Subject {work.subject}, wave {work.wave}: {sizes}.")
        for gate in gates:
            if gate.verdict != "pass":
                print(f"  {gate.verdict:5}  {gate.name}  {gate.detail}")
        print(f"  {sum(gate.verdict == 'pass' for gate in gates)} checks passed.")
        blocks += blocking(gates)
    if blocks:
        names = ", ".join(dict.fromkeys(gate.name for gate in blocks))
        raise Blocked(f"`vertiscale run` would stop at {names}. Nothing was stored.", blocks)
    print("Nothing in the data blocks. Nothing was stored.")


COMMANDS = [init, check]
