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


def write_demo(folder: Path) -> pd.DataFrame:
    """Three grades over three years, ready in the inbox. Returns each group's true mean of theta."""
    simulation = simulate(grades=3, waves=3, students=500, items=30, anchors=10, trend=0.1, seed=1)
    rules = folder / RULES_FILE
    with disk_errors():
        if not (rules.is_file() and rules.read_bytes().startswith(_MARK.encode())):
            if folder.exists() and any(folder.iterdir()):
                raise InputError(f"{folder} is not empty. Give the demo a new folder.")
            folder.mkdir(parents=True, exist_ok=True)
            grades = simulation.groups["grade"].unique()
            cuts = {grade: [450 + 50 * place, 575 + 50 * place] for place, grade in enumerate(grades)}
            rules.write_text(_MARK + rules_text(scale={"levels": _LEVELS, "cuts": cuts}), "utf-8")
        if not (folder / "items.csv").exists():
            write_csv(pd.DataFrame({"item_id": sorted(simulation.items)}), folder / "items.csv")
        for wave in simulation.groups["wave"].unique():
            inbox = folder / "inbox" / wave
            if not (inbox / "READY").exists():
                inbox.mkdir(parents=True, exist_ok=True)
                for grade in simulation.groups["grade"].unique():
                    write_csv(simulation.frame(wave, grade), inbox / f"{grade}.csv")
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
