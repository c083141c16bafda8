"""A simulated programme whose true growth is known."""

from pathlib import Path

import pandas as pd

from irt.errors import InputError
from irt.files import write_csv
from irt.results.tables import TABLES
from irt.simulation import simulate
from programme.programme import Programme, disk_errors
from programme.rules import RULES_FILE, rules_text

_MARK = "## Written by `vertiscale demo`. The students are simulated.\n"
_LEVELS = ["basic", "proficient", "advanced"]
_DOMAINS = {"D1": "Number", "D2": "Geometry", "D3": "Data"}
_SCENARIO = {
    **{"grades": 3, "waves": 3, "students": 500, "trend": 0.1, "seed": 1},
    **{"items": 30, "anchors": 10, "options": 4, "domains": len(_DOMAINS), "domain_sd": 0.25},
    **{"schools": 6, "classes": 3, "school_growth_sd": 0.12, "sex_gap": 0.1},
}


def write_demo(folder: Path) -> pd.DataFrame:
    """Writes three grades of six schools over three years. Returns each group's true mean of theta."""
    simulation = simulate(**_SCENARIO)
    item_table = (
        simulation.item_table.drop(columns="passage").sort_values("item_id").replace({"domain": _DOMAINS})
    )
    rules = folder / RULES_FILE
    with disk_errors():
        if not (rules.is_file() and rules.read_bytes().startswith(_MARK.encode())):
            if folder.exists() and any(folder.iterdir()):
                raise InputError(f"{folder} is not empty. Give the demo a new folder.")
            folder.mkdir(parents=True, exist_ok=True)
            grades = simulation.groups["grade"].unique()
            cuts = {grade: [450 + 50 * place, 575 + 50 * place] for place, grade in enumerate(grades)}
            rules.write_text(
                _MARK + rules_text(attributes=["sex"], scale={"levels": _LEVELS, "cuts": cuts}), "utf-8"
            )
        if not (folder / "items.csv").exists():
            write_csv(item_table, folder / "items.csv")
        for wave in simulation.groups["wave"].unique():
            inbox = folder / "inbox" / wave
            if not (inbox / "READY").exists():
                inbox.mkdir(parents=True, exist_ok=True)
                for grade in simulation.groups["grade"].unique():
                    answers = simulation.frame(wave, grade)
                    answers.insert(1, "name", "Student " + answers["student_id"].str[-3:])
                    write_csv(answers, inbox / f"{grade}.csv")
                (inbox / "READY").touch()
    # The scale is that of the first group as it was drawn, not of the population behind it.
    thetas = simulation.abilities.groupby(["wave", "grade"], sort=False)["theta"]
    return ((thetas.mean() - thetas.mean().iloc[0]) / thetas.std().iloc[0]).reset_index()


def compared(folder: Path, truth: pd.DataFrame) -> pd.DataFrame:
    """wave, grade, estimated, error and true, in scaled points above the reference group."""
    programme = Programme.open(folder)
    summary = programme.summary(programme.store.releases.live_edition("main"))
    both = TABLES["groups"].of(summary).merge(truth)
    return both[["wave", "grade"]].assign(
        estimated=both["scaled_mean"] - summary.scale.mean,
        error=both["scaled_total_se"],
        true=both["theta"] * summary.scale.sd,
    )
