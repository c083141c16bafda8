"""Ranklustering beside a 2PL fit of the same file, as commands: time and peak memory.

python benchmarks/clustering_speed.py [STUDENTS ITEMS]

The fit runs twice, so that the second run finds its programs compiled: the comparison least kind to
clustering, which also chooses its numbers of ranks and fields.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from irt.simulation import simulate


def measure(*arguments):
    """Wall seconds, CPU seconds and peak megabytes."""
    began = time.perf_counter()
    command = [Path(sys.executable).with_name("vertiscale"), *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


if __name__ == "__main__":
    students, items = map(int, sys.argv[1:] or (100_000, 60))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "responses.csv")
        simulate(grades=1, waves=1, students=students, items=items).frame().to_csv(file, index=False)
        fits = [measure("fit", file, "--out", Path(folder, name), "--model", "2pl") for name in ("1", "2")]
        ranks = measure("cluster", file, "--out", Path(folder, "ranks"), "--method", "ranklustering")
    for name, (wall, cpu, memory) in (("fit", fits[1]), ("cluster", ranks)):
        print(f"{name:8} {wall:6.1f} s, {cpu:6.1f} CPU s, {memory:5.0f} MB")
    print(f"cluster / fit: {ranks[0] / fits[1][0]:.2f} (CPU {ranks[1] / fits[1][1]:.2f})")
