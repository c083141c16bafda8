"""A small programme, driven through the command line as its users would."""

import io
import json
import logging
import shutil
from contextlib import redirect_stderr, redirect_stdout
from functools import cache

import pandas as pd
import pytest
import yaml

from flows.cli import main
from irt.simulation import simulate
from programme.hashing import folder_hashes
from programme.programme import Programme

LABELS = ["student_id", "wave", "grade"]


@cache
def one_grade():
    """Every test has the same shape, so JAX compiles once."""
    return simulate(grades=1, waves=3, students=250, items=20, anchors=10, seed=3)


@cache
def two_grades():
    return simulate(grades=2, waves=2, students=250, items=20, anchors=10, seed=4)


def answers(frame):
    return [name for name in frame if name not in LABELS]


def renamed(frame, prefix="late-"):
    return frame.assign(student_id=prefix + frame["student_id"])


class School:
    def __init__(self, folder):
        self.folder = folder

    @classmethod
    def start(cls, folder, items, **rules):
        """`items` are ids, or the table itself."""
        folder.mkdir(parents=True)
        school = cls(folder)
        school.set_items(items if isinstance(items, pd.DataFrame) else pd.DataFrame({"item_id": list(items)}))
        (folder / "programme.yaml").write_text(yaml.safe_dump(rules))
        return school

    def copy(self, folder):
        shutil.copytree(self.folder, folder, symlinks=True)
        return School(folder)

    def set_rules(self, **rules):
        path = self.folder / "programme.yaml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | rules))

    def set_items(self, table):
        table.to_csv(self.folder / "items.csv", index=False)

    def set_item(self, item_id, **cells):
        table = pd.read_csv(self.folder / "items.csv", dtype=str)
        for name, value in cells.items():
            table[name] = table.get(name, pd.Series("", table.index)).mask(table["item_id"] == item_id, value)
        self.set_items(table)

    def file(self, frame, name):
        path = self.folder.parent / name
        frame.to_csv(path, index=False)
        return path

    def drop(self, frame, wave, name="answers.csv", ready=True):
        inbox = self.folder / "inbox" / wave
        inbox.mkdir(parents=True, exist_ok=True)
        frame.to_csv(inbox / name, index=False)
        if ready:
            (inbox / "READY").touch()

    def do(self, command, *arguments, expect=0):
        """Returns all that the command printed."""
        text = io.StringIO()
        with redirect_stdout(text), redirect_stderr(text), pytest.raises(SystemExit) as stop:
            main([command, str(self.folder), *map(str, arguments)])
        logging.getLogger("vertiscale").handlers.clear()
        self.exit_status = stop.value.code
        assert expect in (None, self.exit_status), text.getvalue()
        return text.getvalue()

    def run(self, frame, name, *arguments, expect=0):
        return self.do("run", self.file(frame, name), *arguments, expect=expect)

    @property
    def programme(self):
        return Programme.open(self.folder)

    def status(self, subject="main"):
        (own,) = json.loads(self.do("status", "--json", "--subject", subject))["subjects"]
        return own

    def release(self, number="latest", subject="main"):
        return self.programme.published(subject) / str(number)

    def table(self, name, number="latest", subject="main"):
        path = self.release(number, subject) / f"{name}.csv"
        return pd.read_csv(path, dtype=dict.fromkeys([*LABELS, "from_wave", "to_wave"], str))

    def manifest(self):
        return json.loads((self.release() / "manifest.json").read_text())

    def live(self):
        """The bank in the store, and the bytes of the live release."""
        bank = self.programme.store.database.rows("SELECT * FROM bank ORDER BY ALL")
        return bank, folder_hashes(self.release())
