"""Whole processes, start-up included, beside the released version and PyPI mirt.

python -m benchmarks.processes --released FOLDER --python PYTHON [CASE...]

Each case runs on several data sets, since the number of draws that pass the gate varies with the data. Each
contender runs once unreported on each, so that what it compiles is cached. A ratio is their time over ours.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
OURS, RELEASED, PYPI = "Vertiscale", "released", "PyPI mirt"
MAIN = [sys.executable, "-Pc", "from flows.cli import main; main()"]


class Cost(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float


def cost(command, folder, environment=None):
    """Runs the command in the folder, and stops the benchmark if it fails."""
    with TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | (environment or {}), stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def apart(function, *arguments):
    """A process starts from the peak memory of its parent, so the parent makes no data itself."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def write_programme(students, grades, items, folder, seed):
    import pandas as pd

    from irt.files import write_csv
    from irt.simulation import simulate

    design = {"students": students // grades, "items": items, "anchors": items // 4}
    simulation = simulate(grades=grades, waves=1, seed=seed, **design)
    (inbox := folder / "inbox" / "2024").mkdir(parents=True)
    for _, grade in simulation.tests:
        write_csv(simulation.frame("2024", grade), inbox / f"{grade}.csv")
    (inbox / "READY").touch()
    write_csv(pd.DataFrame({"item_id": list(simulation.items)}), folder / "items.csv")
    (folder / "programme.yaml").touch()


def write_file(model, students, items, folder, seed):
    from irt.files import write_csv
    from irt.simulation import simulate

    simulation = simulate(
        grades=1, waves=1, students=students, items=items, anchors=0, model=model, seed=seed
    )
    folder.mkdir()
    write_csv(simulation.frame().drop(columns=["wave", "grade"]), folder / "answers.csv")


class Case(NamedTuple):
    title: str
    write: Callable[[Path, int], None]
    arguments: tuple[str, ...]
    peer: str = RELEASED
    seeds: int = 3
    afresh: bool = True
    """Whether the timed run starts from the inputs again, or from what the unreported one left."""


def _fit(model, students, items, seeds=3):
    title = f"fit, {model.upper()}, {students:,} x {items}"
    arguments = ("fit", "answers.csv", "--out", "fit", "--model", model)
    return Case(title, partial(write_file, model, students, items), arguments, PYPI, seeds)


SMALL = partial(write_programme, 900, 3, 30)
CASES = {
    "run": Case("run, three grades of 300", SMALL, ("run", ".")),
    "idle": Case("run, nothing new", SMALL, ("run", "."), seeds=2, afresh=False),
    "check": Case(
        "check, three files of 300", SMALL, ("check", ".", *(f"inbox/2024/G{n}.csv" for n in "345"))
    ),
    "million": Case("run, a million students", partial(write_programme, 10**6, 6, 40), ("run", "."), seeds=1),
    "fit-small": _fit("2pl", 1000, 30),
    "fit-2pl": _fit("2pl", 20_000, 40),
    "fit-3pl": _fit("3pl", 20_000, 40),
    "fit-large": _fit("2pl", 200_000, 60, seeds=1),
}


def measure(case, name, options, scratch):
    if name == PYPI:
        script = ROOT / "benchmarks/speed/run_pypi_mirt_on_file.py"
        command, environment = [options.python.absolute(), script, "answers.csv", case.arguments[-1]], {}
    else:
        source = options.released.resolve() if name == RELEASED else ROOT
        homes = {"XDG_CACHE_HOME": scratch / name / "cache", "PREFECT_HOME": scratch / name / "prefect"}
        command, environment = [*MAIN, *case.arguments], {"PYTHONPATH": source, **homes}
    for afresh in (True, case.afresh):
        if afresh:
            shutil.rmtree(scratch / "work", ignore_errors=True)
            shutil.copytree(scratch / "inputs", scratch / "work")
        found = cost(command, scratch / "work", environment)
    return found


def compare(case, options, scratch):
    peer_is_given = options.python if case.peer == PYPI else options.released
    costs = {name: [] for name in (OURS, case.peer) if name == OURS or peer_is_given}
    for seed in range(options.seed, options.seed + case.seeds):
        shutil.rmtree(scratch / "inputs", ignore_errors=True)
        apart(case.write, scratch / "inputs", seed)
        for name, own in costs.items():
            own.append(measure(case, name, options, scratch))
    print(f"\n{case.title}")
    ours = sum(own.seconds for own in costs[OURS]) / case.seeds
    for name, own in costs.items():
        seconds, cpu, megabytes = (sum(column) / case.seeds for column in zip(*own, strict=True))
        each = " ".join(f"{run.seconds:.1f}" for run in own)
        ratio = f"  {seconds / ours:.2f}x" * (name != OURS)
        print(
            f"  {name:12}{seconds:7.2f} s{cpu:7.2f} s of CPU{megabytes:6.0f} MB  ({each}){ratio}", flush=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", help=f"Of {', '.join(CASES)}. By default all.")
    parser.add_argument("--released", type=Path, help="A folder with the source of the released version.")
    parser.add_argument("--python", type=Path, help="A Python that has pandas and mirt from PyPI.")
    parser.add_argument("--seed", type=int, default=2027, help="Of the first data set.")
    options = parser.parse_args()
    os.environ.pop("PREFECT_API_URL", None)
    with TemporaryDirectory() as scratch:
        for name in options.cases or CASES:
            compare(CASES[name], options, Path(scratch))


if __name__ == "__main__":
    main()
