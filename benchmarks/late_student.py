"""What one late student costs in a programme's second wave, and in its last.

python -m benchmarks.late_student [--students 20000] [--waves 12]

It publishes the waves one by one. The late student then joins the newest wave in copies of each of the two
programmes, through `vertiscale run`. The items are Rasch items, which are quick to fit.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.processes import MAIN, cost
from irt.files import write_csv
from irt.simulation import simulate

GRADES, EARLY = 4, 2


def publish(folder, students, waves):
    """Leaves the programme as it was after EARLY waves and after all, each with a late student's file."""
    simulation = simulate(grades=GRADES, waves=waves, students=students // GRADES, items=40, model="rasch")
    (programme := folder / "programme").mkdir(parents=True, exist_ok=True)
    write_csv(pd.DataFrame({"item_id": list(simulation.items)}), programme / "items.csv")
    (programme / "programme.yaml").write_text("model: rasch\n")
    for count, wave in enumerate(simulation.groups["wave"].unique(), 1):
        (inbox := programme / "inbox" / wave).mkdir(parents=True, exist_ok=True)
        for grade in simulation.groups["grade"].unique():
            write_csv(answers := simulation.frame(wave, grade), inbox / f"{grade}.csv")
        (inbox / "READY").touch()
        if count in (EARLY, waves):
            cost([*MAIN, "run", "."], programme)
            shutil.copytree(programme, folder / str(count), symlinks=True)
            write_csv(answers[:1].assign(student_id="late"), folder / f"{count}.csv")
    shutil.rmtree(programme)


def disk(path):
    """Megabytes, counting a file with several names once."""
    files = {own.st_ino: own.st_size for own in map(Path.lstat, [path, *path.rglob("*")])}
    return sum(files.values()) / 1e6


def measure(folder, waves):
    with TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder / str(waves), Path(scratch, "programme"), symlinks=True)
        parts = {"release MB": copy / "published", "store MB": copy / "store.duckdb"}
        before = {name: disk(path) for name, path in parts.items()}
        seconds = cost([*MAIN, "run", ".", folder / f"{waves}.csv"], copy).cpu
        return {"CPU s": seconds} | {name: disk(path) - before[name] for name, path in parts.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--students", type=int, default=20_000, help="in each wave")
    parser.add_argument("--waves", type=int, default=12)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        publish(folder := Path(scratch), given.students, given.waves)
        runs = {waves: [measure(folder, waves) for _ in range(3)] for waves in (EARLY, given.waves)}
    table = pd.DataFrame({f"wave {waves}": pd.DataFrame(own).median() for waves, own in runs.items()})
    print(table.assign(ratio=table.iloc[:, 1] / table.iloc[:, 0]).round(2))


if __name__ == "__main__":
    main()
