"""A whole wave from CSV to release, through `vertiscale run` in a fresh process, at each size.

python -m benchmarks.whole_wave [STUDENTS...] [--grades 6] [--items 40]

Times include the imports and the temporary Prefect server. A small wave goes first, unreported, so that
Prefect's database exists. Memory is the peak of the run's own process.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

WARM_UP = 3000


def write_programme(folder, students, grades, items):
    import pandas as pd

    from irt.files import write_csv
    from irt.simulation import simulate

    simulation = simulate(
        grades=grades, waves=1, students=students // grades, items=items, anchors=items // 4
    )
    (inbox := folder / "inbox" / "2024").mkdir(parents=True)
    for _, grade in simulation.tests:
        write_csv(simulation.frame("2024", grade), inbox / f"{grade}.csv")
    (inbox / "READY").touch()
    write_csv(pd.DataFrame({"item_id": list(simulation.items)}), folder / "items.csv")
    (folder / "programme.yaml").touch()


def run_here(folder):
    """The command itself, with a clock around the report."""
    from flows.cli import main
    from programme.publishing import preparing

    write_report, figures = preparing.write_report, {}

    def timed(report, path):
        start = time.perf_counter()
        write_report(report, path)
        figures.update(report=time.perf_counter() - start, report_bytes=path.stat().st_size)

    preparing.write_report = timed
    try:
        main(["run", str(folder)])
    finally:
        usage = resource.getrusage(resource.RUSAGE_SELF)
        figures.update(cpu=usage.ru_utime + usage.ru_stime, peak_kb=usage.ru_maxrss)
        (folder / "figures.json").write_text(json.dumps(figures))


def measure(students, grades, items):
    def child(*arguments):
        command = [sys.executable, "-m", "benchmarks.whole_wave", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)

    with TemporaryDirectory() as scratch:
        # A process inherits its parent's peak memory, so this one stays small.
        child(students, "--grades", grades, "--items", items, "--write", scratch)
        start = time.perf_counter()
        child("--run", scratch)
        return {"wall": time.perf_counter() - start, **json.loads(Path(scratch, "figures.json").read_text())}


def compare(sizes, grades, items):
    measure(WARM_UP, grades, items)
    first = None
    for students in sizes:
        now = measure(students, grades, items)
        first = first or now
        print(
            f"{students:>9,} students: {now['wall']:6.1f} s "
            f"({now['wall'] / first['wall']:.1f} times the first), "
            f"CPU {now['cpu']:.1f} s, peak {now['peak_kb'] / 1e6:.2f} GB; the report takes "
            f"{now['report'] / now['wall']:.1%} of the run and {now['report_bytes'] / 1e6:.1f} MB",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("students", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--grades", type=int, default=6)
    parser.add_argument("--items", type=int, default=40, help="of each grade")
    parser.add_argument("--write", type=Path, help="only write the programme, into this folder")
    parser.add_argument("--run", type=Path, help="only run the programme in this folder")
    given = parser.parse_args()
    if given.write:
        write_programme(given.write, given.students[0], given.grades, given.items)
    elif given.run:
        run_here(given.run)
    else:
        compare(given.students, given.grades, given.items)
