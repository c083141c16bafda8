"""Time and memory of the checks that every wave runs, beside the time of the fit.

python -m benchmarks.fit_check_cost [CASE...]

The fit is timed on its second run, so without compilation: the comparison least kind to the checks.
"""

import sys
import time
import tracemalloc

import numpy as np

from benchmarks.fit_check_rates import with_blanks
from irt.checking import check_fit
from irt.inference.calibration import calibrate
from irt.simulation import simulate

CASES = {
    "1pl-1000x30": {"model": "1pl", "students": 1000, "items": 30},
    "2pl-3x500x30": {"grades": 3, "students": 500, "items": 30},
    "2pl-5000x40-ragged": {"students": 5000, "items": 40, "blanks": 0.1},
    "2pl-20000x40": {"students": 20_000, "items": 40},
    "grm-20000x20": {"model": "grm", "categories": 5, "students": 20_000, "items": 20},
    "rasch-30000x60": {"model": "rasch", "students": 30_000, "items": 60},
    "rasch-1000000x60": {"model": "rasch", "students": 1_000_000, "items": 60},
}


def groups_of(grades=1, blanks=0.0, **design):
    tests = simulate(grades=grades, waves=1, **design).tests
    return with_blanks(np.random.default_rng(0), {grade: test for (_, grade), test in tests.items()}, blanks)


def seconds(work):
    """Wall and CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def measure(name):
    groups = groups_of(**CASES[name])
    fit = calibrate(groups)
    fitting, checking = seconds(lambda: calibrate(groups)), seconds(lambda: check_fit(groups, fit))
    memory = peak_megabytes(lambda: check_fit(groups, fit))
    print(
        f"{name:20} fit {fitting[0]:6.2f} s, checks {checking[0]:5.2f} s, "
        f"ratio {checking[0] / fitting[0]:.2f} (CPU {checking[1]:.2f} / {fitting[1]:.2f}), "
        f"checks' peak memory {memory:.0f} MB",
        flush=True,
    )


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        measure(case)
