"""Ingesting and validating a wave, beside DuckDB's bare load and unpivot of the same file.

python benchmarks/ingest.py [CASE...]

Each measurement runs in a process of its own, after its imports. Ingesting is all that `vertiscale run`
does before it fits: read, mark, store, load from the store, mark again and run the data checks.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv

ITEMS = [f"M{number}" for number in range(101, 161)]
# Students, files and layout.
CASES = {
    "20000": (20_000, 1, "scores"),
    "200000": (200_000, 1, "scores"),
    "200000-options": (200_000, 1, "options"),
    "100000": (100_000, 1, "scores"),
    "1000000": (1_000_000, 1, "scores"),
}
MORE_CASES = {
    "200000-long": (200_000, 1, "long"),
    "1000000-long": (1_000_000, 1, "long"),
    "200000-in-1000-files": (200_000, 1000, "options"),
}


def write_programme(folder, students, files, layout):
    rng = np.random.default_rng(0)
    theta = rng.standard_normal(students)
    keys = rng.integers(0, 4, len(ITEMS))
    columns = {}
    for item_id, key in zip(ITEMS, keys, strict=True):
        right = rng.logistic(size=students) < rng.lognormal(0, 0.25) * (theta - rng.normal())
        chosen = np.where(right, key, (key + rng.integers(1, 4, students)) % 4)
        columns[item_id] = (
            pa.array(list("ABCD")).take(chosen) if layout == "options" else right.astype(np.int8)
        )
    ids = pa.array([f"S{number:08}" for number in rng.permutation(students)])
    table = pa.table({"student_id": ids, **columns})
    if layout == "long":
        names = pa.array(ITEMS).dictionary_encode()
        table = pa.table(
            {
                "student_id": ids.dictionary_encode().take(np.arange(students).repeat(len(ITEMS))),
                "item_id": names.take(np.tile(np.arange(len(ITEMS)), students)),
                "response": np.stack(list(columns.values()), axis=1).ravel(),
            }
        )
    size = len(table) // files
    for number in range(files):
        options = pyarrow.csv.WriteOptions(quoting_style="none")
        pyarrow.csv.write_csv(table.slice(number * size, size), folder / f"school{number}.csv", options)
    rows = [
        f"{item_id},{'ABCD'[key] * (layout == 'options')}" for item_id, key in zip(ITEMS, keys, strict=True)
    ]
    (folder / "items.csv").write_text("\n".join(["item_id,key", *rows]))
    (folder / "programme.yaml").write_text("")


def measured(work):
    """Wall seconds, CPU seconds, and the peak megabytes of the whole process."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    return time.perf_counter() - wall, time.process_time() - cpu, peak


def bare(folder, layout):
    load = "FROM read_csv($files)"
    query = load if layout == "long" else f"UNPIVOT ({load}) ON COLUMNS(* EXCLUDE student_id)"
    files = str(folder / "school*.csv")

    def work():
        with duckdb.connect(folder / "bare.duckdb") as connection:
            connection.execute("SET enable_progress_bar = false")
            connection.execute(f"CREATE TABLE responses AS {query.replace('$files', repr(files))}")

    return measured(work)


def vertiscale(folder):
    import great_expectations  # noqa: F401

    from irt.gates import blocking
    from programme.ingest import ingest
    from programme.programme import Programme
    from programme.request import Request
    from programme.waves import mark_wave

    def work():
        programme = Programme.open(folder)
        ingest(programme, Request(tuple(map(str, sorted(folder.glob("school*.csv")))), "2026"))
        deliveries, edition = (
            programme.deliveries("main", "2026"),
            programme.store.releases.live_edition("main"),
        )
        marked = mark_wave("2026", deliveries, programme.rules, programme.catalogue, edition)
        assert not blocking(marked.checked().gates)

    return measured(work)


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main(names):
    times = {}
    for name in names:
        students, files, layout = (CASES | MORE_CASES)[name]
        with TemporaryDirectory() as folder:
            alone(write_programme, Path(folder), students, files, layout)
            base, ours = alone(bare, Path(folder), layout), alone(vertiscale, Path(folder))
        times[name] = ours
        print(
            f"{name:22} DuckDB {base[0]:6.2f} s, Vertiscale {ours[0]:6.2f} s, ratio {ours[0] / base[0]:.2f} "
            f"(CPU {ours[1]:.2f} / {base[1]:.2f} = {ours[1] / base[1]:.2f}), peak {ours[2]:.0f} MB",
            flush=True,
        )
    for name, small in times.items():
        if large := times.get(f"{name}0"):
            print(
                f"{name} to {name}0 students: {large[0] / small[0]:.1f} times the time (CPU "
                f"{large[1] / small[1]:.1f})"
            )


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)
