"""Options that the commands which read one response file have in common."""

from pathlib import Path
from typing import Annotated, Any

import typer

ResponseFile = Annotated[Path, typer.Argument(metavar="FILE", help="Responses, wide or long.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the tables and the report.")]
Items = Annotated[Path | None, typer.Option(help="An item table, with keys, scores or models.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(metavar="ROLE=NAME", help="The column of a role, such as wave=year. Repeatable."),
]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="A column that is no item. Repeatable.")
]
Missing = Annotated[
    list[str] | None, typer.Option(metavar="CODE", help="A code for not presented. Repeatable.")
]
Omitted = Annotated[list[str] | None, typer.Option(metavar="CODE", help="A code for skipped. Repeatable.")]
Encoding = Annotated[str, typer.Option(help="Of FILE, such as cp932.")]
Sheet = Annotated[str | None, typer.Option(help="Of a workbook.")]


def reading(
    column: Columns, ignore: Ignore, missing: Missing, omitted: Omitted, encoding: Encoding, sheet: Sheet
) -> dict[str, Any]:
    """As the settings of `Reading`."""
    from irt.files import parse_columns

    codes = {"not_presented": missing, "omitted": omitted}
    return {
        "columns": parse_columns(column),
        "ignore": ignore,
        "codes": codes,
        "encoding": encoding,
        "sheet": sheet,
    }
