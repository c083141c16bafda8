"""The `vertiscale` command: its subcommands, progress messages and exit statuses."""

import logging
import sys

import typer

from flows.cli import cluster, fit, inspection, intake, link, pages, releases, run, serve, simulate
from irt.errors import Blocked, InputError

# Typer's own tracebacks print local variables, which would include students' answers.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
_PUBLISHING = ("init", "demo", "run", "serve", "approve", "rollback", "repair", "prune")


@app.callback()
def vertiscale(context: typer.Context) -> None:
    """Exam answers from many grades and years, as scores on one scale.

    Exit status: 0 done, 1 a fault of ours, 2 bad usage or input, 3 blocked by a gate.
    """
    if sys.platform == "win32" and context.invoked_subcommand in _PUBLISHING:
        raise InputError(
            "A programme cannot publish on Windows, because its releases need symbolic links that can be "
            "replaced in one step. Install Vertiscale in WSL, and keep the programme there."
        )
    progress = logging.getLogger("vertiscale")
    progress.handlers = [logging.StreamHandler()]
    progress.setLevel(logging.INFO)
    progress.propagate = False


for panel, modules in (
    ("Run a programme", (intake, run, serve)),
    ("Inspect and manage its releases", (inspection, pages, releases)),
    ("Analyse a file", (fit, link, cluster, simulate)),
):
    for module in modules:
        for command in module.COMMANDS:
            app.command(rich_help_panel=panel)(command)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="vertiscale")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except Blocked as error:
        print(f"Blocked: {error}", file=sys.stderr)
        sys.exit(3)
