"""Small exams with known answers, and a programme folder to deliver them to."""

import numpy as np
import openpyxl
import pandas as pd
import yaml

from data_checks import DataLimits, check_wave
from programme.intake import Delivery, assemble, read_catalogue, read_delivery
from programme.rules import load_rules


def item_ids(count):
    return [f"M{101 + number}" for number in range(count)]


def scored(students=200, items=12, seed=0, first=0, ability=0.0):
    """0 and 1 from a 2PL whose items are the same for every seed, in no order of difficulty."""
    rng = np.random.default_rng(seed)
    difficulty = np.random.default_rng(99).permutation(np.linspace(-1.8, 1.8, items))
    theta = rng.normal(ability, 1, (students, 1))
    right = rng.logistic(size=(students, items)) < 1.3 * (theta - difficulty)
    frame = pd.DataFrame(right.astype(int), columns=item_ids(items), dtype=object)
    frame.insert(0, "student_id", [f"S{first + number:05}" for number in range(students)])
    return frame


def keys_of(items, options="ABCD"):
    places = np.random.default_rng(98).permutation(items) % len(options)
    return {item_id: options[place] for item_id, place in zip(item_ids(items), places, strict=True)}


def chosen(frame, options="ABCD", seed=0):
    """The options behind a scored frame, under `keys_of`."""
    rng, frame = np.random.default_rng(seed), frame.copy()
    for item_id, key in keys_of(frame.shape[1] - 1, options).items():
        wrong = rng.choice([option for option in options if option != key], len(frame))
        frame[item_id] = pd.Series(np.where(frame[item_id] == 1, key, wrong), frame.index, object)
    return frame


def marks(frame):
    return frame.filter(regex="^M").to_numpy(int)


def workbook(path, merged=(), **sheets):
    """Each sheet is a frame or a list of rows."""
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in [list(rows), *rows.to_numpy().tolist()] if isinstance(rows, pd.DataFrame) else rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(path)
    return path


def findings(gates, verdict="block"):
    """The details of each gate with that verdict, by name."""
    found = {}
    for gate in gates:
        if gate.verdict == verdict:
            found[gate.name] = found.get(gate.name, "") + gate.detail
    return found


class Folder:
    def __init__(self, path):
        self.path = path
        self.rules()
        self.items(12)

    def rules(self, **settings):
        self.write("programme.yaml", yaml.safe_dump(settings, allow_unicode=True))

    def items(self, ids, **fields):
        """Each field is one value for all items, or a mapping from some of their ids."""
        table = pd.DataFrame({"item_id": item_ids(ids) if isinstance(ids, int) else list(ids)})
        for name, value in fields.items():
            table[name] = table["item_id"].map(value) if isinstance(value, dict) else value
        self.write("items.csv", table)

    def write(self, name, content):
        text = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        (self.path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return self.path / name

    def deliver(self, content, name="a.csv", wave="2026", **about):
        path = self.write(name, content) if isinstance(content, pd.DataFrame | str | bytes) else content
        return Delivery(
            read_delivery(
                path, load_rules(self.path), read_catalogue(self.path, load_rules(self.path)), wave
            ),
            **about,
        )

    def sitting(self, *contents, subject="main", wave="2026", **history):
        """Contents become the files a.csv, b.csv and so on."""
        deliveries = [
            content if isinstance(content, Delivery) else self.deliver(content, f"{name}.csv", wave)
            for name, content in zip("abcdefghijkl", contents, strict=False)
        ]
        return assemble(
            deliveries,
            load_rules(self.path),
            read_catalogue(self.path, load_rules(self.path)),
            subject,
            wave,
            **history,
        )

    def group(self, *contents, **history):
        (group,) = self.sitting(*contents, **history).groups.values()
        return group

    def gates(self, *contents, **known):
        sitting = self.sitting(*contents)
        return check_wave(sitting.groups.values(), DataLimits(), set_aside=sitting.set_aside, **known).gates
