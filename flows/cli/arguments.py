"""Arguments that the commands on a programme have in common."""

from pathlib import Path
from typing import Annotated

import typer

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The programme's folder.")]
Subject = Annotated[
    str | None, typer.Option(help="The subject, where there are several or the files do not say.")
]
Grade = Annotated[str | None, typer.Option(help="The grade, for files that have no grade column.")]
Wave = Annotated[str | None, typer.Option(help="The wave, for files that have no wave column.")]
