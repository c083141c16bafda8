"""The cost of report.html and of students' pages, beside that of the run which they belong to.

python -m benchmarks.report_cost [report] [pages] [schools]

`vertiscale run` and `vertiscale cards` are timed as whole commands. The report is made again from the
store, so its time includes reading tables that a run already holds. `schools` fits nothing: it times the
pages and workbooks of simulated scores, once their tables are made.
"""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from irt.files import write_csv
from irt.report import write_report
from irt.results.tables import release_tables
from irt.simulation import Simulation, simulate
from programme.programme import Programme
from programme.publishing.reports import release_report
from programme.rules import RULES_FILE, rules_text
from tests.report.shapes import Shape, report_of, schools_of


def clocks() -> np.ndarray:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return np.array([time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime])


def timed(name: str, work: Callable[[], object], run: np.ndarray | None = None) -> np.ndarray:
    """Seconds on the wall and of CPU."""
    start = clocks()
    work()
    spent = clocks() - start
    share = "" if run is None else "   of the run: {:.3f} wall, {:.3f} CPU".format(*spent / run)
    print(f"  {name:<24}{spent[0]:7.1f} s wall{spent[1]:7.1f} s CPU{share}", flush=True)
    return spent


def command(*arguments: object) -> Callable[[], object]:
    words = [str(word) for word in (Path(sys.executable).with_name("vertiscale"), *arguments)]
    return lambda: subprocess.run(words, check=True, stdout=subprocess.DEVNULL)


def start_programme(folder: Path, simulation: Simulation) -> None:
    cuts = {grade: [450, 550, 650] for grade in simulation.groups["grade"]}
    (folder / RULES_FILE).write_text(rules_text(scale={"levels": list("DCBA"), "cuts": cuts}), "utf-8")
    write_csv(pd.DataFrame({"item_id": list(simulation.items)}), folder / "items.csv")


def run_wave(folder: Path, simulation: Simulation, wave: str) -> np.ndarray:
    files = {grade: folder / f"{wave}-{grade}.csv" for grade in simulation.groups["grade"]}
    for grade, file in files.items():
        write_csv(simulation.frame(wave, grade), file)
    return timed(f"run of wave {wave}", command("run", folder, *files.values()))


def report(folder: Path) -> None:
    simulation = simulate(grades=5, waves=1, students=40_000, items=116, anchors=20, growth=0.3)
    print(f"{len(simulation.items)} items and {len(simulation.abilities):,} students")
    start_programme(folder, simulation)
    run = run_wave(folder, simulation, "2024")

    def write_again() -> None:
        programme = Programme.open(folder)
        release = programme.store.releases.standing("main").release()
        summary = programme.summary(programme.store.releases.live_edition("main"))
        write_report(
            release_report(programme, release, summary, release_tables(summary)), folder / "again.html"
        )

    timed("report", write_again, run)
    print(f"  report.html: {(folder / 'published/main/latest/report.html').stat().st_size / 1e6:.2f} MB")


def pages(folder: Path) -> None:
    simulation = simulate(grades=1, waves=2, students=10_000, items=30, anchors=15)
    # Ids by rank make the same students sit again, so that every page has a history to draw.
    theta = simulation.abilities.groupby("wave")["theta"]
    simulation.abilities["student_id"] = theta.rank().map("S{:05.0f}".format)
    print("10,000 students a wave")
    start_programme(folder, simulation)
    run_wave(folder, simulation, "2024")
    run = run_wave(folder, simulation, "2025")
    timed("pages, 200 a file", command("cards", folder), run)
    timed("in Japanese, 1 a file", command("cards", folder, "--language", "ja", "--per-file", 1), run)


def schools(folder: Path, count: int = 100) -> None:
    places = tuple((f"School {school}", name) for school in range(count) for name in "ABCD")
    sizes = {(wave, str(grade)): 100 * count for wave in ("2024", "2025") for grade in range(1, 6)}
    report = report_of(Shape(sizes, places=places))
    scores = report.scores.assign(name="Student " + report.scores["student_id"])
    print(f"{count} schools of 500 students in 20 classes")
    reports = schools_of(scores, report.scale)
    timed("pages and workbooks", lambda: reports.write(folder))
    timed("the pages alone, again", lambda: [reports.page(school) for school in reports.schools])


if __name__ == "__main__":
    for case in sys.argv[1:] or ("report", "pages", "schools"):
        with TemporaryDirectory() as scratch:
            {"report": report, "pages": pages, "schools": schools}[case](Path(scratch))
