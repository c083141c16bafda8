"""The contenders' side of the exchange. It needs only NumPy, as each has an environment of its own."""

import sys
import time

import numpy as np

# The items that score in the WLE task are calibrated on this many students first, untimed.
CALIBRATION_SAMPLE = 5000


def given():
    path, columns, model, task = sys.argv[1:]
    rows = np.fromfile(path, np.int8).reshape(-1, int(columns))
    return rows[:, 0], np.ascontiguousarray(rows[:, 1:]), model, task


def timed(work):
    print("started", flush=True)
    start = time.perf_counter()
    values = work()
    print(time.perf_counter() - start, *np.ravel(values)[:1000], flush=True)
