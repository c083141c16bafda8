"""`vertiscale simulate`: responses with known truth."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from flows.cli.fit import Model, Polytomous, models
from irt.folders import Results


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

    graded = models(model, polytomous).get("polytomous")
    categories = categories or (4 if graded else 2)
    design: dict[str, Any] = {"grades": grades, "waves": waves, "students": students, "items": items}
    design |= {"model": (graded or "grm") if categories > 2 else model, "categories": categories}
    design |= {"anchors": anchors, "growth": growth, "trend": trend, "seed": seed}
    simulated = simulation.simulate(**design)
    tables = {
        "responses.csv": simulated.frame(),
        **{f"{wave}.csv": simulated.frame(wave) for wave in simulated.groups["wave"].unique()},
        "true_items.csv": items_table(simulated.items.values()),
        "true_groups.csv": simulated.groups,
        "true_scores.csv": simulated.abilities,
    }
    earlier_waves = [path.name for path in out.glob("[0-9]" * 4 + ".csv") if path.name not in tables]
    with Results("simulation.json", (*tables, *earlier_waves)).writing(out, json.dumps(design, indent=2)):
        for name, table in tables.items():
            files.write_csv(table, out / name)
    print(f"Wrote {', '.join(tables)} to {out}.")


COMMANDS = [simulate]
