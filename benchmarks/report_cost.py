"""The CPU time of the reports and pages.

python -m benchmarks.report_cost [N]   pages and workbooks of N simulated schools, once their tables are made
python -m benchmarks.report_cost DIR   report.html, and the whole command `reports`, for a programme
"""

import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, run
from tempfile import TemporaryDirectory

from irt.report import StudentPages, write_report
from irt.results.tables import release_tables
from programme.programme import Programme
from programme.publishing.reports import release_report
from tests.report.shapes import Shape, report_of, schools_of


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(name: str, write: Callable[[Path], object]) -> None:
    with TemporaryDirectory() as folder:
        start = cpu_seconds()
        write(Path(folder))
        spent = cpu_seconds() - start
        size = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    print(f"{name:<56}{spent:7.1f} s{size / 1e6:8.1f} MB", flush=True)


def of_programme(folder: Path) -> None:
    programme = Programme.open(folder)
    releases = programme.store.releases
    release, summary = releases.standing("main").release(), programme.summary(releases.live_edition("main"))
    report = release_report(programme, release, summary, release_tables(summary))
    timed("report.html", lambda out: write_report(report, out / "report.html"))
    command = [str(Path(sys.executable).with_name("vertiscale")), "reports", str(folder), "--out"]
    timed("vertiscale reports", lambda out: run([*command, str(out)], check=True, stdout=DEVNULL))


def of_simulated_scores(schools: int) -> None:
    places = tuple((f"School {school}", name) for school in range(schools) for name in "ABCD")
    sizes = {(wave, str(grade)): 100 * schools for wave in ("2024", "2025") for grade in range(1, 6)}
    report = report_of(Shape(sizes, places=places))
    scores = report.scores.assign(name="山田 " + report.scores["student_id"])
    timed(f"{schools} schools of 500 students in 20 classes", schools_of(scores, report.scale).write)
    for language, per_file in (("en", 200), ("ja", 1)):
        pages = StudentPages(scores, report.growth, report.scale, language=language)
        chosen = pages.students(grades=["2"])[:10_000]
        name = f"{len(chosen):,} students' pages in {language}, at most {per_file} to a file"
        timed(name, partial(pages.write, student_ids=chosen, per_file=per_file))


if __name__ == "__main__":
    (argument,) = sys.argv[1:] or ["100"]
    if argument.isdecimal():
        of_simulated_scores(int(argument))
    else:
        of_programme(Path(argument))
