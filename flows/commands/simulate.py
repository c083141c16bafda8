"""`vertiscale simulate`: responses with known truth."""

import json
from pathlib import Path
from typing import Annotated

import typer

from flows.commands.fit import Model, Polytomous, models
from irt.folders import Results

_RESULTS = Results(
    "simulation.json", ("responses.csv", "true_items.csv", "true_groups.csv", "true_scores.csv")
)


def simulate(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="The folder for the responses and the truth.")],
    grades: int = 3,
    waves: int = 3,
    students: Annotated[int, typer.Option(help="In each grade.")] = 500,
    items: Annotated[int, typer.Option(help="On each paper.")] = 30,
    anchors: Annotated[int, typer.Option(help="Shared with each neighbouring grade and wave.")] = 10,
    model: Model = "2pl",
    polytomous: Polytomous = None,
    categories: Annotated[int | None, typer.Option(help="Scores an item: 2, or 4 for grm and gpcm.")] = None,
    growth: Annotated[float, typer.Option(help="From grade to grade, in SDs.")] = 0.5,
    trend: Annotated[float, typer.Option(help="From wave to wave, in SDs.")] = 0.0,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Write simulated responses of several grades over several years, with the true values."""
    from irt import files, simulation
    from irt.tables import items_table

    _RESULTS.require_free(out)
    graded = models(model, polytomous).get("polytomous")
    categories = categories or (4 if graded else 2)
    design: dict = {
        "grades": grades,
        "waves": waves,
        "students": students,
        "items": items,
        "anchors": anchors,
    }
    design |= {"model": (graded or "grm") if categories > 2 else model, "categories": categories}
    design |= {"growth": growth, "trend": trend, "seed": seed}
    simulated = simulation.simulate(**design)
    tables = simulated.frame(), items_table(simulated.items.values()), simulated.groups, simulated.abilities
    with _RESULTS.writing(out, json.dumps(design, indent=2)):
        for name, table in zip(_RESULTS.files, tables, strict=True):
            files.write_csv(table, out / name)
    print(f"Wrote {len(simulated.abilities)} students' answers to {out / 'responses.csv'}.")


COMMANDS = [simulate]
