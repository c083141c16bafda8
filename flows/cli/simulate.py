"""`vertiscale simulate`: responses with known truth."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from flows.cli.fit import Model, Polytomous, models
from irt.errors import InputError
from irt.folders import Results

_MARKER = "simulation.json"
_DESCRIPTION = ("items.csv", "forms.csv", "programme.yaml")
_PLAIN = {"grades", "waves", "students", "items", "anchors", "model", "categories", "growth", "trend", "seed"}


def _real(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="What real exams have")


def simulate(
    context: typer.Context,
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
    options: Annotated[int, _real("Makes the items keyed multiple choice, with this many options.")] = 0,
    guessing: Annotated[float, _real("The mean chance of guessing right.")] = 0.0,
    open_share: Annotated[float, _real("The share of items with no key and no guessing.")] = 0.0,
    open_categories: Annotated[int, _real("The scores of such an item.")] = 2,
    passage_size: Annotated[int, _real("The items in a passage.")] = 1,
    passage_sd: Annotated[float, _real("SD of a student's advantage on a passage, in logits.")] = 0.0,
    drift: Annotated[float, _real("SD of an item's yearly change, in logits.")] = 0.0,
    passage_drift: Annotated[float, _real("SD of a passage's yearly change, in logits.")] = 0.0,
    position_effect: Annotated[float, _real("Logits harder at a paper's end than at its start.")] = 0.0,
    shuffle: Annotated[bool, _real("Put papers in a random order, not with their anchors first.")] = False,
    skew: Annotated[float, _real("The skewness of abilities.")] = 0.0,
    schools: Annotated[int, _real("Of equal size.")] = 0,
    classes: Annotated[int, _real("In each grade of a school.")] = 1,
    school_sd: Annotated[float, _real("SD of the schools' intakes.")] = 0.4,
    class_sd: Annotated[float, _real("SD of the classes' intakes within a school.")] = 0.15,
    school_growth_sd: Annotated[float, _real("SD of what schools add to a year's growth.")] = 0.0,
    sex_gap: Annotated[float | None, _real("Adds a column sex, with boys this many SDs higher.")] = None,
    domains: Annotated[int, _real("The topics that items belong to.")] = 0,
    domain_sd: Annotated[float, _real("SD of a class's strength in a domain, in logits.")] = 0.0,
    omitted: Annotated[float, _real("The share of wrong answers that are omissions.")] = 0.0,
    unreached: Annotated[float, _real("The share of students who run out of time.")] = 0.0,
) -> None:
    """Write simulated responses of several grades over several years, with the true values."""
    import yaml

    from irt import files, simulation
    from irt.tables import items_table

    graded = models(model, polytomous).get("polytomous")
    categories = categories or (4 if graded else 2)
    settings = {name: context.params[name] for name in simulation.Scenario.model_fields}
    settings |= {"model": (graded or "grm") if categories > 2 else model, "categories": categories}
    simulated = simulation.simulate(**settings)
    tables = {
        "responses.csv": simulated.frame(),
        **{f"{wave}.csv": simulated.frame(wave) for wave in simulated.groups["wave"].unique()},
        "true_items.csv": items_table(simulated.items.values()),
        "true_groups.csv": simulated.groups,
        "true_scores.csv": simulated.abilities,
        "true_schools.csv": simulated.schools,
        "true_strengths.csv": simulated.strengths,
    }
    texts = {}
    # Plain responses need no description, and their folder may hold a programme's own files of these names.
    if simulated.scenario.model_dump(exclude=_PLAIN, exclude_defaults=True):
        tables |= {"items.csv": simulated.item_table, "forms.csv": simulated.forms}
        texts["programme.yaml"] = yaml.safe_dump(simulated.reading)
    names = [*(name for name, table in tables.items() if not table.empty), *texts]
    earlier = json.loads((out / _MARKER).read_bytes()).get("files", []) if (out / _MARKER).is_file() else []
    described = tuple(name for name in _DESCRIPTION if name in (*names, *earlier))
    replaced = {*tables, *(path.name for path in out.glob("[0-9]" * 4 + ".csv"))} | {*described}
    if foreign := [name for name in described if name not in earlier and (out / name).exists()]:
        raise InputError(f"The results would replace {', '.join(foreign)} in {out}. Choose another folder.")
    with Results(_MARKER, tuple(sorted(replaced))).writing(
        out, json.dumps(settings | {"files": names}, indent=2)
    ):
        for name in names:
            if name in texts:
                (out / name).write_text(texts[name], "utf-8")
            else:
                files.write_csv(tables[name], out / name)
    print(f"Wrote {', '.join(names)} to {out}.")


COMMANDS = [simulate]
