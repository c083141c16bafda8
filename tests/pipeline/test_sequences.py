"""Seeded sequences of what people do to a programme, with the promises checked after every step.

The flow runs as a plain function, on the real store and the real sampler.
"""

import json
import random
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import cache
from itertools import count

import numpy as np
import pandas as pd
import pytest

import irt
from programme.hashing import folder_hashes
from tasks.stage import Stage
from tests.pipeline.school import LABELS, answers, one_grade

KEY = ["student_id", "wave"]
MOST_STUDENTS = 252
"""An expectation blocks a larger wave, so that the first late file passes and the second needs a waiver."""


@cache
def wave_frame(wave):
    return one_grade().frame(wave)


class Operator:
    """Does things at random, and keeps its own account of the files and waivers that it gave."""

    def __init__(self, school, seed, monkeypatch):
        self.school, self.random, self.monkeypatch, self.names = (
            school,
            random.Random(seed),
            monkeypatch,
            count(),
        )
        self.files = {"answers.csv": wave_frame("2024")}
        self.allowed = dict.fromkeys(("2024", "2025", "2026"), MOST_STUDENTS)
        self.held, self.releases = False, {}
        size = {"type": "expect_table_row_count_to_be_between", "max_value": MOST_STUDENTS}
        school.set_rules(expectations={"size": size})

    def sheets(self):
        """The answers that should count, of which a correction is the last."""
        return pd.concat(self.files.values()).drop_duplicates(KEY, keep="last").set_index(KEY).sort_index()

    def waves(self):
        return sorted(set(self.sheets().index.get_level_values("wave")))

    def run(self, *arguments):
        self.school.do("run", *arguments, expect=None)
        self.held &= self.school.exit_status == 2 or "--scheduled" in arguments

    def give(self, frame, *arguments):
        self.files[name := f"file{next(self.names)}.csv"] = frame
        self.run(self.school.file(frame, name), *arguments)

    def deliver(self):
        if new := [wave for wave in self.allowed if wave not in self.waves()]:
            self.give(wave_frame(new[0]))

    def late_file(self):
        frame = wave_frame(self.random.choice(self.waves())).sample(2, random_state=self.random.randrange(99))
        self.give(frame.assign(student_id=f"late{next(self.names)}-" + frame["student_id"]))

    def correct(self):
        frame = wave_frame(self.random.choice(self.waves())).iloc[[10 + next(self.names)]]
        self.give(frame.assign(**{item: 1 - frame[item] for item in answers(frame)[:3]}), "--correction")

    def withdraw(self):
        """A wave's main file takes its late files and corrections with it, and one wave always stays."""
        name = self.random.choice(list(self.files))
        wave, whole = self.files[name]["wave"].iloc[0], len(self.files[name]) > 2
        if not whole or (len(self.waves()) > 1 and wave != "2025"):
            for own in (
                [n for n, frame in self.files.items() if frame["wave"].iloc[0] == wave] if whole else [name]
            ):
                self.school.do("withdraw", own)
                del self.files[own]

    def waive(self):
        status = self.school.status()
        if status["state"] == "blocked" and "expect_size" in status["message"]:
            self.school.do("waive", "expect_size", "--reason", "They are ours")
            wave = status["message"].split()[1]
            self.allowed[wave] = len(self.sheets().xs(wave, level="wave"))
        self.run()

    def first_published(self):
        return self.school.table("groups")["wave"].min()

    def recalibrate(self):
        self.run("--recalibrate", self.first_published())

    def roll_back(self):
        if self.school.manifest()["parent"]:
            self.school.do("rollback")
            self.held = True

    def cancel(self):
        """Stops a run or a recalibration before one of the stages that come before its first release."""
        before, call = self.school.live(), Stage.__call__
        last = self.random.choice(["validate", "score", "prepare", "publish"])

        def cancelled(stage, *arguments):
            if stage.function.__name__ == last:
                raise CancelledError
            return call(stage, *arguments)

        with self.monkeypatch.context() as patch, suppress(CancelledError):
            patch.setattr(Stage, "__call__", cancelled)
            self.run(*self.random.choice([(), ("--recalibrate", self.first_published())]))
        assert self.school.live() == before

    def step(self, action):
        school = self.school
        scores, items = school.table("scores").set_index(KEY), school.table("items")
        sheets = self.published_sheets
        getattr(self, action)()
        # A scheduled tick may finish what is pending. It leaves a rollback alone, and a second does nothing.
        before = school.live()
        self.run("--scheduled")
        assert not self.held or school.live() == before
        before, status = school.live(), school.status()
        self.run("--scheduled")
        assert school.live() == before
        assert (status["state"] == "rolled back") == self.held

        self.check_release(status)
        now = school.table("scores").set_index(KEY)
        both = now.index.intersection(scores.index)
        same = both[self.published_sheets.loc[both].eq(sheets.loc[both]).fillna(True).all(axis=1)]
        moves = (now["theta"] - scores["theta"])[same]
        if action in ("recalibrate", "roll_back"):
            # Single scores move with their items' new estimates, and the scale as a whole does not.
            assert moves.empty or abs(moves.mean()) < 0.1
        else:
            assert not moves.any()
            assert school.table("items").head(len(items)).compare(items).empty
        return status["state"]

    @property
    def published_sheets(self):
        """The answers behind the live release, from the files that its manifest names."""
        inputs = [own["file"] for wave in self.school.manifest()["waves"] for own in wave["inputs"]]
        paths = [
            self.school.folder / name if "/" in name else self.school.folder.parent / name for name in inputs
        ]
        frames = [pd.read_csv(path, dtype=dict.fromkeys(LABELS, str)) for path in paths]
        table = pd.concat(frames).drop_duplicates(KEY, keep="last").set_index(KEY).sort_index()
        return table.reindex(columns=list(one_grade().items)).astype("Int8")

    def check_release(self, status):
        school, manifest, sheets = self.school, self.school.manifest(), self.published_sheets
        # Releases never change, and each traces to its files and accounts for every row.
        for folder in school.release().parent.glob("[0-9]*"):
            assert self.releases.setdefault(folder.name, folder_hashes(folder)) == folder_hashes(folder)
        assert manifest["files"].items() <= folder_hashes(school.release()).items()
        assert manifest["scale"] == json.loads((school.release(1) / "manifest.json").read_text())["scale"]
        for wave in manifest["waves"]:
            counted = wave["scored"] + wave["unscored"] + sum(wave["set_aside"].values())
            assert sum(own["rows"] for own in wave["inputs"]) == counted
            assert wave["scored"] <= max(self.allowed[wave["wave"]], MOST_STUDENTS)
        assert "block" not in set(school.table("gates")["verdict"])
        if status["state"] == "up to date":
            expected = self.sheets().reindex(columns=sheets.columns).astype("Int8")
            pd.testing.assert_frame_equal(sheets, expected)

        # A score follows from the student's answers and the published item versions alone.
        scores = school.table("scores").set_index(KEY)["theta"]
        for wave, rows in (
            school.table("tests").merge(school.table("items").drop(columns="wave")).groupby("wave")
        ):
            items = {
                r.item_id: irt.Item(r.item_id, slope=r.a, intercepts=(-r.a * r.b,)) for r in rows.itertuples()
            }
            own = sheets.xs(wave, level="wave", drop_level=False)[list(items)]
            theta, _ = irt.abilities(
                irt.Responses(tuple(items.values()), own.to_numpy(np.int8)), items, "wle"
            )
            assert theta == pytest.approx(scores[own.index].to_numpy(), abs=1e-6)


ACTIONS = [
    "deliver",
    "late_file",
    "late_file",
    "correct",
    "withdraw",
    "waive",
    "recalibrate",
    "roll_back",
    "cancel",
]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))])
def test_the_promises_hold_after_every_step(school, monkeypatch, seed):
    operator = Operator(school, seed, monkeypatch)
    operator.step("deliver")
    for action in operator.random.sample(2 * ACTIONS, 2 * len(ACTIONS)):
        print(action, operator.step(action))


def test_a_run_that_is_cancelled_after_a_rollback_leaves_the_hold(older_school, forbid):
    older_school.do("rollback")
    before = older_school.live()
    forbid("irt.linking.wave.calibrate")
    with pytest.raises(AssertionError, match="calibrate was called"):
        older_school.do("run")
    assert "was rolled back" in older_school.do("run", "--scheduled")
    assert older_school.live() == before
