"""What schools' results add to a run, in CPU seconds.

python -m benchmarks.results_cost FOLDER [--students 1000000] [--schools 2000] [--waves 1]

It writes a programme of six grades with 40 items in four domains into a new FOLDER and runs it.
It then makes the new tables once more, with a clock.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import MAIN, apart, cost
from irt.files import write_csv
from irt.results.tables import TABLES
from irt.simulation import simulate
from programme.programme import Programme
from programme.rules import rules_text
from programme.students import describe
from programme.waves import remark

GRADES = 6


def write_programme(folder, students, schools, waves):
    design = {"schools": schools, "classes": 3, "sex_gap": 0.1, "domains": 4}
    simulation = simulate(grades=GRADES, waves=waves, students=students // GRADES, items=40, **design)
    for wave, grade in simulation.tests:
        (inbox := folder / "inbox" / wave).mkdir(parents=True, exist_ok=True)
        write_csv(simulation.frame(wave, grade), inbox / f"{grade}.csv")
        (inbox / "READY").touch()
    write_csv(simulation.item_table[["item_id", "domain"]], folder / "items.csv")
    cuts = {f"G{3 + place}": [450 + 50 * place, 575 + 50 * place] for place in range(GRADES)}
    scale = {"levels": ["basic", "proficient", "advanced"], "cuts": cuts}
    (folder / "programme.yaml").write_text(rules_text(attributes=["sex"], scale=scale), "utf-8")


def steps(programme, scratch):
    """Yields the name of each step once it is done."""
    edition = programme.store.releases.live_edition("main")
    summary = programme.summary(edition)
    _ = summary.gains
    yield "reading the scores, and growth.csv"
    for wave, scored in edition.waves.items():
        deliveries = programme.deliveries("main", wave, scored.delivery_ids)
        groups = remark("main", wave, deliveries, programme.rules, programme.catalogue, scored).groups
        yield f"marking wave {wave} again, which its own run does not"
        describe(programme, edition, wave, groups)
        yield f"new: posteriors and domains of wave {wave}"
    write_csv(TABLES["scores"].of(summary).loc[:, "school":], scratch / "table.csv")
    yield "new: the join, and its columns in scores.csv"
    for name in ("groups", "trend", "results", "levels", "gaps", "domains", "classification"):
        write_csv(TABLES[name].of(summary), scratch / "table.csv")
        yield f"new: {name}.csv"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    for name, default in {"students": 1_000_000, "schools": 2000, "waves": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    apart(write_programme, given.folder, given.students, given.schools, given.waves)
    run = cost([*MAIN, "run", "."], given.folder)
    new, start = 0, time.process_time()
    with TemporaryDirectory() as scratch:
        for name in steps(Programme.open(given.folder), Path(scratch)):
            seconds, start = time.process_time() - start, time.process_time()
            new += seconds * name.startswith("new")
            print(f"{seconds:6.1f} s  {name}", flush=True)
    print(f"The run took {run.seconds:.0f} s, {run.cpu:.0f} s of CPU and {run.megabytes:.0f} MB.")
    print(f"The new steps took {new:.1f} s, and so add {new / (run.cpu - new):.0%} to the rest.")


if __name__ == "__main__":
    main()
