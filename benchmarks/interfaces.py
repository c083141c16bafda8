"""Every command and public function, once at each size: python -m benchmarks.interfaces [STUDENTS...]

The programme has three grades of STUDENTS over two waves, with keys, guessing, schools, classes and domains.
Commands are whole processes. A function's time leaves out what was imported or compiled before it.
"""

import argparse
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import MAIN, ROOT, apart, cost

DESIGN = {"grades": 3, "waves": 2, "options": 4, "guessing": 0.2, "classes": 2, "domains": 3, "sex_gap": 0.1}
STUDENTS_A_SCHOOL = 60


def show(name, seconds, more=""):
    print(f"  {name:44}{seconds:8.2f} s{more}", flush=True)


@contextmanager
def serving(folder):
    start = time.perf_counter()
    command = [*MAIN, "serve", "p", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            next(line for line in server.stderr if line.startswith("UI: "))
            show("serve, until the UI answers", time.perf_counter() - start)
            yield
        finally:
            server.terminate()


def commands(students, seed, folder):
    def timed(words, *more, name=None):
        own = cost([*MAIN, *words.split(), *more], folder)
        show(name or words, own.seconds, f"{own.megabytes:7.0f} MB")

    design = DESIGN | {"students": students, "schools": students // STUDENTS_A_SCHOOL, "seed": seed}
    timed("--help")
    timed("simulate p", *(f"--{key.replace('_', '-')}={value}" for key, value in design.items()))
    rules = folder / "p/programme.yaml"
    plain = f"{rules.read_text()}schedule: 0 0 1 1 *\n"
    rules.write_text(plain)
    for words in ("init new --from p/2024.csv", "check p p/2024.csv", "run p p/2024.csv"):
        timed(words)
    rules.write_text(f"{plain}approval: manual\n")
    with serving(folder):
        timed("run p p/2025.csv", name="run p p/2025.csv, as a flow on that server")
    for command in ("approve", "run", "status", "diff", "reports", "cards"):
        timed(f"{command} p")
    timed("explain p", first_student(folder))
    for view in ("answers", "scores"):
        timed("sql p", f"SELECT wave, grade, count(*) FROM {view} GROUP BY ALL", name=f"sql p, on {view}")
    (folder / "p/published/main/2/scores.csv").unlink()
    for words in ("repair p", "cluster p", "rollback p", "withdraw p 2025.csv --reason late"):
        timed(words)
    timed("fit p/2024.csv --items p/items.csv --model auto --out fit", name="fit p/2024.csv --model auto")
    timed("link fit/items.csv p/true_items.csv")


def first_student(folder):
    with (folder / "p/2025.csv").open() as lines:
        return [next(lines), next(lines)][1].partition(",")[0]


def functions(students, seed, folder):
    import flows  # noqa: F401  The settings of BLAS are then those of the commands.

    # isort: split
    import irt

    def timed(name, function, *arguments, **keywords):
        start = time.perf_counter()
        found = function(*arguments, **keywords)
        show(name, time.perf_counter() - start)
        return found

    def call(name, *arguments, **keywords):
        return timed(f"irt.{name}", getattr(irt, name), *arguments, **keywords)

    truth = call("simulate", grades=3, waves=1, students=students, seed=seed)
    analysis = call("fit", truth.frame())
    tests, first = analysis.responses, truth.tests["2024", "G3"]
    fit, rival = call("calibrate", tests), irt.fit(truth.frame(), model="1pl")
    for name in ("choose_models", "prior_fit"):
        call(name, tests)
    call("link_wave", "2024", tests, {})
    for name in ("check_fit", "person_fit", "plausible_values", "predictive_checks", "loo"):
        call(name, tests, fit)
    timed("irt.replicate", lambda: sum(1 for _ in irt.replicate(tests, fit)))
    call("compare", tests, {"2pl": fit, "1pl": rival.fit})
    theta = call("abilities", first, fit.items).theta
    call("mantel_haenszel", first, ["ab"[place % 2] for place in range(students)])
    call("linking_constants", fit.items, rival.fit.items)
    call("read_item_parameters", call("items_table", fit.items.values()))
    for method in ("biclustering", "ranklustering"):
        timed(f"irt.cluster, {method}", irt.cluster, truth.frame(grade="G3"), method)
    call("write_report", irt.Report.of_fit(fit, title="Pilot", checks=analysis.checks), folder / "pilot.html")
    timed("Analysis.write", analysis.write, folder / "analysis")
    timed("Analysis.inference_data", analysis.inference_data, analysis.students["student_id"][:3], 50)
    items = [fit.items[item_id] for item_id in first.item_ids]
    for name, arguments in {
        "growth": [analysis.groups],
        "item_curves": [items, analysis.checks],
        "category_curves": [items],
        "information": [items],
        "item_map": [items, theta],
        "raw_scores": [tests],
        "recovery": [theta, theta],
        **{name: [fit] for name in ("trace", "autocorrelation", "forest")},
    }.items():
        timed(f"irt.plots.{name}", drawn, getattr(irt.plots, name), arguments, folder / "plot.png")
    # This comes last, since it can take longer than all the rest.
    graded = irt.simulate(
        grades=1, waves=1, students=students, items=20, model="grm", categories=4, seed=seed
    )
    timed("irt.cluster, unfolding", irt.cluster, graded.frame())


def drawn(plot, arguments, path):
    plot(*arguments).savefig(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("students", type=int, nargs="*", default=[420, 24_000])
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--only", choices=["commands", "functions"])
    options = parser.parse_args()
    os.environ.pop("PREFECT_API_URL", None)
    os.environ["PYTHONPATH"] = str(ROOT)
    for students in options.students:
        print(f"\n{students:,} students a grade")
        with TemporaryDirectory() as scratch:
            (folder := Path(scratch, "work")).mkdir()
            if options.only != "functions":
                commands(students, options.seed, folder)
            if options.only != "commands":
                apart(functions, students, options.seed, folder)
