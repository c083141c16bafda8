"""Whole programmes with all that real exams have, through the pipeline's own stages and default rules.

python -m benchmarks.linking_programmes [--programmes N] [--first SEED]

Modes stand in for sampling, and nothing is published. docs/scale.md gives the results.
"""

import argparse
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pandas as pd
import yaml

from flows.wave import process_wave
from irt import Blocked, simulate
from irt.gatekeeper import Gatekeeper
from irt.gates import blocking
from irt.results.edition import Edition
from irt.results.tables import TABLES
from programme.ingest import ingest
from programme.programme import Programme
from programme.request import Request
from programme.rules import Rules

REAL = {
    **{"students": 500, "items": 42, "anchors": 12, "trend": 0.1, "skew": -0.4},
    **{"options": 4, "guessing": 0.2, "open_share": 0.2, "open_categories": 3},
    **{"passage_size": 3, "passage_sd": 0.3, "drift": 0.1, "passage_drift": 0.1},
    **{"position_effect": 0.3, "shuffle": True, "omitted": 0.1, "unreached": 0.1},
    **{"schools": 10, "classes": 2, "school_growth_sd": 0.1, "sex_gap": 0.1, "domains": 4, "domain_sd": 0.1},
}


@contextmanager
def _with_modes():
    """A programme offers no modes, because it cannot publish them. They have no items' intervals either."""
    sampled = Rules.options.fget
    modes = property(lambda rules: sampled(rules).model_copy(update={"method": "map"}))
    with patch.object(Rules, "options", modes), patch("tasks.bank._intervals", lambda *_: pd.DataFrame()):
        yield


def _programme(simulation, folder):
    (folder / "programme.yaml").write_text(yaml.safe_dump(simulation.reading))
    simulation.item_table.to_csv(folder / "items.csv", index=False)
    simulation.forms.to_csv(folder / "forms.csv", index=False)
    simulation.frame().to_csv(folder / "answers.csv", index=False)
    programme = Programme.open(folder)
    ingest(programme, Request((str(folder / "answers.csv"),)))
    return programme


def run(seed, **settings):
    """Returns the names of the gates that blocked each wave, and each published interval beside the truth."""
    simulation, edition, blocks = simulate(**REAL | settings, seed=seed), Edition("main"), []
    with TemporaryDirectory() as folder, _with_modes():
        programme = _programme(simulation, Path(folder))
        for wave in simulation.groups.wave.unique():
            try:
                edition = process_wave(programme, edition, wave, Gatekeeper(wave))
            except Blocked as error:
                return [*blocks, {gate.name for gate in blocking(error.gates)}], pd.DataFrame()
            blocks.append(set())
        summary = programme.summary(edition)
        trend, gains = (TABLES[name].of(summary) for name in ("trend", "matched_growth"))
    table = pd.concat(
        [
            trend.assign(figure="trend", from_grade=trend.grade, to_grade=trend.grade),
            gains.assign(figure="matched gain", change=gains.gain, change_se=gains.gain_se),
        ]
    )
    # The reference group's population has an SD of 1, which is 100 points.
    means = 100 * simulation.groups.set_index(["wave", "grade"])["mean"]
    start, end = (
        means[list(zip(table[f"{s}_wave"], table[f"{s}_grade"], strict=True))] for s in ("from", "to")
    )
    return blocks, table.assign(seed=seed, truth=end.to_numpy() - start.to_numpy())


def summarised(runs):
    blocks, table = [names for own, _ in runs for names in own], pd.concat(table for _, table in runs)
    table = table.assign(error=table.change - table.truth, covered=table.truth.between(table.low, table.high))
    figures = table.groupby("figure").agg(
        intervals=("covered", "size"),
        covered=("covered", "mean"),
        bias=("error", "mean"),
        sd=("error", "std"),
        mean_se=("change_se", "mean"),
    )
    # The intervals of one programme are not independent.
    figures["covered_se"] = table.groupby(["figure", "seed"]).covered.mean().groupby("figure").sem()
    return {"waves": len(blocks), "blocked by": list(filter(None, blocks)), "figures": figures}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programmes", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    runs = [run(arguments.first + number) for number in range(arguments.programmes)]
    for name, value in summarised(runs).items():
        print(f"{name}:\n{value}")


if __name__ == "__main__":
    main()
