import argparse
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.speed.cases import BASELINE, CASES, PYPI, TIMSS, R

HERE = Path(__file__).parent
# The median difference in slopes or abilities. Priors, grids and stopping rules differ a little.
AGREEMENT = 0.05


class Run(NamedTuple):
    seconds: float
    megabytes: float
    values: np.ndarray | None
    """None if it was stopped."""


def run(command, limit, environment=None):
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | (environment or {})
    )
    process.stdout.readline()
    timer = threading.Timer(limit, process.kill)
    timer.start()
    words = process.stdout.read().split()
    timer.cancel()
    _, status, usage = os.wait4(process.pid, 0)
    if os.WIFEXITED(status) and os.WEXITSTATUS(status):
        sys.exit(f"Failed: {command}")
    values = np.array(words, float)
    return Run(values[0] if words else limit, usage.ru_maxrss / 1024, values[1:] if words else None)


def compare(case, commands, limit, folder):
    # In a process of its own, since a contender's peak memory starts from that of its parent.
    with ProcessPoolExecutor(1) as pool:
        columns = pool.submit(case.write, folder / "rows").result()
    arguments = [str(folder / "rows"), str(columns), case.model]
    ours = {}
    for task in case.tasks:
        cache = {"XDG_CACHE_HOME": str(folder / task)}
        for which in ("first run", "cached")[task == "wle" :]:
            ours[f"{task}, {which}"] = run(
                [sys.executable, HERE / "run_vertiscale.py", *arguments, task], limit, cache
            )
    peers = {}
    for name in (name for name in case.peers if name in commands):
        peers[name] = run([*commands[name], *arguments, case.tasks[0]], limit)
        limit = peers[name].seconds if case.fastest_only else limit

    print(f"\n{case.title}")
    reference, agree = next(iter(ours.values())).values, True
    for name, peer in peers.items():
        gap = np.nan if peer.values is None else np.nanmedian(abs(peer.values - reference))
        agree &= not gap > AGREEMENT
        remark = "stopped" if peer.values is None else f"median difference {gap:.3f}"
        print(f"  {name:34}{peer.seconds:7.2f} s{peer.megabytes:7.0f} MB  {remark}")
    for label, own in ours.items():
        ratios = (
            f"{name} {'over ' * (peer.values is None)}{peer.seconds / own.seconds:.1f}x"
            for name, peer in peers.items()
        )
        remark = "stopped" if own.values is None else ", ".join(ratios)
        print(f"  Vertiscale {label:23}{own.seconds:7.2f} s{own.megabytes:7.0f} MB  {remark}", flush=True)
    return agree


def main():
    parser = argparse.ArgumentParser(description="A ratio is the peer's time over ours.")
    parser.add_argument("cases", nargs="*", help=f"Of {', '.join(CASES)}. By default all.")
    parser.add_argument("--rscript", help="An Rscript that has mirt.")
    parser.add_argument("--python", help="A Python that has mirt from PyPI.")
    parser.add_argument(
        "--limit", type=float, default=600, help="Seconds after which a contender is stopped."
    )
    options = parser.parse_args()
    commands = {
        BASELINE: [sys.executable, HERE / "run_baseline.py"],
        PYPI: [options.python, HERE / "run_pypi_mirt.py"],
        R: [options.rscript, HERE / "run_r_mirt.R"],
    }
    commands = {name: command for name, command in commands.items() if command[0]}
    apart = []
    for name in options.cases or CASES:
        if name == "timss" and not TIMSS.exists():
            print(f"\nTIMSS is left out: there is no {TIMSS}.")
            continue
        with tempfile.TemporaryDirectory() as folder:
            if not compare(CASES[name], commands, options.limit, Path(folder)):
                apart.append(name)
    if apart:
        sys.exit(f"Estimates differ by more than {AGREEMENT} in: {', '.join(apart)}")


main()
