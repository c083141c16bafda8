"""Kills runs and fills their disk, and checks that nothing is lost.

python -m benchmarks.crashes                 `kill -9` at 20 moments of a run that publishes two waves
python -m benchmarks.crashes --disk FOLDER   the same run with ever more room; FOLDER is a small file system
"""

import argparse
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.operations.crashes import Run, assert_the_next_run_finishes, whole_release
from tests.pipeline.school import School, one_grade

LARGEST_DISK = 64 * 2**20


def cpu_seconds(run, at_most=float("inf")):
    """Waits until it has used so many, or has ended. Unlike the clock, they ignore other load."""
    process, used = psutil.Process(run.process.pid), 0
    with suppress(psutil.NoSuchProcess):
        while run.process.is_alive() and (used := sum(process.cpu_times()[:2])) < at_most:
            time.sleep(0.01)
    return used


def report(moment, run, school, undisturbed):
    live = whole_release(school, undisturbed) if school.release().is_symlink() else "none"
    assert_the_next_run_finishes(school, undisturbed)
    last = run.said.strip().rpartition("\n")[2].replace(f"{school.folder}/", "")
    print(f"{moment:>12}  live: {live:<4}  recovered  after: {last[:110]}", flush=True)


def kill_often(start, undisturbed):
    whole = Run(start.copy(start.folder.with_name("timed")))
    seconds = cpu_seconds(whole)
    # Publication is over in milliseconds, so its moments are taken by the step and the others by the time.
    steps = [
        step for step, change in enumerate(whole.changes) if change.startswith(("os.rename", "os.symlink"))
    ]
    steps = [step for step in steps if "published/" in whole.changes[step]]
    timed = 20 - len(steps)
    for moment in range(timed):
        school, share = start.copy(start.folder.with_name(f"time-{moment}")), (moment + 0.5) / (timed + 1)
        cpu_seconds(run := Run(school), share * seconds)
        run.process.kill()
        assert run.wait() == -signal.SIGKILL
        report(f"at {share:.0%}", run, school, undisturbed)
    for step in steps:
        run = Run(school := start.copy(start.folder.with_name(f"step-{step}")), kill_before_change=step)
        assert run.wait() == -signal.SIGKILL
        report(f"step {step}", run, school, undisturbed)


def fill_disk(start, undisturbed, disk):
    """Release 2 is prepared, and is published with 0, 64, 128, ... kB free until there is room enough."""
    start.set_rules(approval="manual")
    for command in ("run", "approve", "run"):
        start.do(command)
    start.set_rules(approval="automatic")
    for room in range(0, LARGEST_DISK, 2**16):
        school, filler = start.copy(disk / "school"), disk / "filler"
        filler.write_bytes(bytes(shutil.disk_usage(disk).free - room))
        run = Run(school, log_folder=start.folder.parent)
        status = run.wait()
        assert status in (0, 2), run.said
        filler.unlink()
        report(f"{room // 1024} kB, exit {status}", run, school, undisturbed)
        shutil.rmtree(school.folder)
        if status == 0:
            return


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--disk", type=Path, metavar="FOLDER")
    disk = parser.parse_args().disk
    if disk and shutil.disk_usage(disk).total > LARGEST_DISK:
        parser.error("--disk gets filled, so it must be a file system of its own, of 64 MB at most.")
    with TemporaryDirectory() as scratch:
        start = School.start(Path(scratch, "start"), one_grade().items)
        for wave in ("2024", "2025"):
            start.drop(one_grade().frame(wave), wave)
        undisturbed = start.copy(Path(scratch, "undisturbed"))
        undisturbed.do("run")
        if disk:
            fill_disk(start, undisturbed, disk.resolve())
        else:
            kill_often(start, undisturbed)


if __name__ == "__main__":
    main()
