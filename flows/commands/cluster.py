"""`vertiscale cluster`: students into classes or ranks, and items into fields."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def cluster(
    file: Annotated[Path, typer.Argument(help="Responses, wide or long.")],
    out: Annotated[Path, typer.Option(help="The folder for the tables and the report.")],
    method: Annotated[
        Literal["biclustering", "ranklustering", "unfolding"] | None,
        typer.Option(help="By default ranklustering, or unfolding if any item has more than two scores."),
    ] = None,
    classes: Annotated[int | None, typer.Option(help="Of students. By default chosen by fit.")] = None,
    fields: Annotated[int | None, typer.Option(help="Of items. By default chosen by fit.")] = None,
    monotone: Annotated[
        bool | None, typer.Option(help="Whether every field's profile must rise from class to class.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="For unfolding. By default from the answers.")] = None,
    items: Annotated[Path | None, typer.Option(help="An item table, with keys or scores.")] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=NAME", help="The header of a role. Repeatable.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="A column that is no item. Repeatable.")] = None,
    missing: Annotated[list[str] | None, typer.Option(help="A code for not presented. Repeatable.")] = None,
    omitted: Annotated[list[str] | None, typer.Option(help="A code for skipped. Repeatable.")] = None,
    encoding: Annotated[str, typer.Option(help="Of FILE, such as cp932.")] = "utf-8",
    sheet: Annotated[str | None, typer.Option(help="Of a workbook.")] = None,
) -> None:
    """Sort students into classes or ranks and items into fields, to show who can do what."""
    from irt import clustering
    from irt.clustering.output import require_free
    from irt.errors import Blocked
    from irt.files import parse_columns

    require_free(out, file, items)
    found = clustering.cluster(
        file,
        method,
        classes,
        fields,
        monotone=monotone,
        seed=seed,
        items=items,
        columns=parse_columns(column),
        ignore=ignore,
        codes={"not_presented": missing, "omitted": omitted},
        encoding=encoding,
        sheet=sheet,
    )
    report = found.write(out, title=file.name)
    if found.refusal:
        raise Blocked(f"{found.refusal} See {report}.", found.solution.gates)
    print(report)


COMMANDS = [cluster]
