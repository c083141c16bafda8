"""`vertiscale cluster`: students into classes or ranks, and items into fields."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from flows.cli import options
from irt.errors import Blocked, InputError


def cluster(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Responses, wide or long. Or a programme's folder.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For the tables and the report. A programme has a default."),
    ] = None,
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
    wave: Annotated[str | None, typer.Option(help="Of a programme. By default its last.")] = None,
    subject: Annotated[str | None, typer.Option(help="Of a programme that has several.")] = None,
    items: options.Items = None,
    column: options.Columns = None,
    ignore: options.Ignore = None,
    missing: options.Missing = None,
    omitted: options.Omitted = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
) -> None:
    """Sort students into classes or ranks and items into fields, to show who can do what."""
    settings = {"method": method, "classes": classes, "fields": fields, "monotone": monotone, "seed": seed}
    if file.is_dir():
        if any((items, column, ignore, missing, omitted, sheet)) or encoding != "utf-8":
            raise InputError(
                "A programme is read by its own rules and items, so it takes no reading options."
            )
        print(_of_programme(file, settings, wave=wave, subject=subject, out=out and str(out)))
    elif wave or subject:
        raise InputError(f"--wave and --subject are for a programme's folder, and {file} is none.")
    elif out is None:
        raise InputError("Name a folder for the results with --out DIR.")
    else:
        reading = options.reading(column, ignore, missing, omitted, encoding, sheet)
        print(_of_file(file, out, items, settings | reading))


def _of_file(file: Path, out: Path, items: Path | None, settings: dict[str, Any]) -> Path:
    from irt import clustering
    from irt.clustering.output import RESULTS

    RESULTS.require_free(out, file, items)
    found = clustering.cluster(file, items=items, **settings)
    report = found.write(out, title=file.name)
    if found.refusal:
        raise Blocked(f"{found.refusal} See {report}.")
    return report


def _of_programme(folder: Path, settings: dict[str, Any], **which: Any) -> str | None:
    from flows.runtime.session import server_for
    from irt.clustering import ClusterOptions
    from programme.programme import Programme
    from tasks.cluster import cluster_programme

    options, programme = ClusterOptions.checked(settings), Programme.open(folder)
    programme.subject(which["subject"])  # These mistakes need not become a failed run in Prefect.
    with server_for(folder) as report:
        if not report:
            return cluster_programme(programme, options, **which).message
        from flows.cluster import cluster_wave

        return report(cluster_wave, **which, **settings)


COMMANDS = [cluster]
