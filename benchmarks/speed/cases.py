"""The data, and who runs on it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt import simulate

TIMSS = Path(__file__).resolve().parents[3] / "shared/data/timss2011_grade4_austria/responses.csv"
R, PYPI, BASELINE = "R mirt", "PyPI mirt", "plain NumPyro"


class Case(NamedTuple):
    title: str
    model: str
    rows: Callable[[], np.ndarray]
    peers: tuple[str, ...]
    tasks: tuple[str, ...] = ("posterior", "mode")
    fastest_only: bool = False
    """Judged against the fastest peer, so a later peer is stopped once it is slower."""

    def write(self, path):
        """Returns the number of columns."""
        rows = self.rows()
        rows.tofile(path)
        return rows.shape[1]


def _simulated(model, students, items, grades=1, anchors=0, categories=2):
    design = {"students": students, "items": items, "anchors": anchors, "categories": categories}
    simulation = simulate(grades=grades, waves=1, model=model, seed=2027, **design)
    frames = [pd.DataFrame(test.categories, columns=test.item_ids) for test in simulation.tests.values()]
    groups = np.repeat(np.arange(grades, dtype=np.int8), students)
    return np.column_stack([groups, pd.concat(frames).astype("Int8").to_numpy(np.int8, na_value=-1)])


def _timss():
    answers = pd.read_csv(TIMSS).drop(columns=["student_id", "booklet"]).fillna(-1).to_numpy(np.int8)
    return np.pad(answers, ((0, 0), (1, 0)))


def _case(title, model, shape, *rest, **more):
    return Case(title, model, partial(_simulated, model, *shape), *rest, **more)


CASES = {
    "1pl": _case("1PL, 1,000 x 30", "1pl", (1000, 30), (BASELINE,), ("posterior",)),
    "1pl-groups": _case("1PL, two groups of 500", "1pl", (500, 30, 2, 15), (BASELINE,), ("posterior",)),
    "2pl": _case("2PL, 20,000 x 40", "2pl", (20_000, 40), (PYPI, R)),
    "grm": _case("GRM, 20,000 x 20 x 5", "grm", (20_000, 20, 1, 0, 5), (PYPI, R)),
    "grades": _case(
        "2PL, three grades of 10,000 x 40", "2pl", (10_000, 40, 3, 12), (PYPI, R), fastest_only=True
    ),
    "large": _case("2PL, 200,000 x 60", "2pl", (200_000, 60), (PYPI, R), fastest_only=True),
    "3pl": _case("3PL, 20,000 x 40", "3pl", (20_000, 40), (PYPI, R)),
    "timss": Case("TIMSS 2011 booklets, 4,668 x 174", "2pl", _timss, (PYPI, R), ("posterior",)),
    "wle": _case("WLE, 1,000,000 x 40", "2pl", (1_000_000, 40), (PYPI, R), ("wle",), fastest_only=True),
}
