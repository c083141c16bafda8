"""A simulated programme: who sits which paper, and what they write."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from irt.models.item import Item, ItemSpec
from irt.responses import MISSING, Responses
from irt.simulation.draws import draw_categories
from irt.simulation.papers import Papers, Question
from irt.simulation.scenario import Scenario
from irt.simulation.students import Students

FIRST_GRADE, FIRST_YEAR = 3, 2024
OMITTED_CODE, NOT_REACHED_CODE = 99, 98
_LETTERS = [*ascii_uppercase, *map(str, range(len(ascii_uppercase), OMITTED_CODE + 1))]


@dataclass(frozen=True, eq=False)
class Simulation:
    scenario: Scenario
    items: dict[str, Item]
    """The true parameters of each item in its first wave, and in the middle of a paper."""
    tests: dict[tuple[str, str], Responses]
    """By wave and grade, in the paper's order. An omitted answer is wrong, and an unreached one missing."""
    written: dict[tuple[str, str], np.ndarray]
    """Where the answers are more than scores: the same matrices with option numbers and codes in them."""
    abilities: pd.DataFrame
    """student_id, wave, grade, any of school, class and sex, and theta, in the order of the tests' rows."""
    groups: pd.DataFrame
    """wave, grade, mean and sd of the populations that the students were drawn from."""
    schools: pd.DataFrame
    """school, intake and growth: how far its students start above others, and what it adds in a grade."""
    strengths: pd.DataFrame
    """wave, grade, school, class, domain and strength in logits, where classes differ by domain."""
    item_table: pd.DataFrame
    """The programme's items.csv."""

    @property
    def forms(self) -> pd.DataFrame:
        """The programme's forms.csv, which lists each paper in order."""
        rows = [(*group, key, key) for group, test in self.tests.items() for key in test.item_ids]
        return pd.DataFrame(rows, columns=["wave", "grade", "column", "item_id"])

    @property
    def reading(self) -> dict[str, Any]:
        """The settings of programme.yaml, or of `Reading`, under which `frame` can be read."""
        attributes = [name for name in ("school", "class", "sex") if name in self.abilities]
        return {"attributes": attributes, "codes": {"omitted": OMITTED_CODE, "not_reached": NOT_REACHED_CODE}}

    def frame(self, wave: str | None = None, grade: str | None = None) -> pd.DataFrame:
        """Returns the responses of one `wave` and `grade`, or of all, with a row for each student.

        The columns of `abilities` but theta come first. An item's cell is empty where it was not presented.
        """
        students = self.abilities.drop(columns="theta").groupby(["wave", "grade"], sort=False)
        parts = []
        for key, test in self.tests.items():
            if wave in (None, key[0]) and grade in (None, key[1]):
                who, cells = students.get_group(key), self.written.get(key, test.categories)
                # For this dtype pandas ignores `copy=True`, and an edit would change the simulation.
                parts.append(who.join(pd.DataFrame(cells.copy(), who.index, test.item_ids, "Int8")))
        frame = pd.concat(parts, ignore_index=True)
        for item_id in frame.columns.intersection(self.item_table.query("key != ''")["item_id"]):
            frame[item_id] = pd.Categorical.from_codes(frame[item_id].fillna(-1), _LETTERS)
        return frame


def simulate(**settings: Any) -> Simulation:
    """Simulates cohorts that move up a grade each wave and keep their ids.

    Args:
        settings: Any of the fields of `Scenario`, such as `grades=2, students=1000, guessing=0.2, seed=1`.
    """
    scenario = Scenario.checked(settings)
    scenario.require_consistent()
    # All that breaks the model draws from a second stream, so that a plain programme's data stay as they are.
    rng, extra = np.random.default_rng(scenario.seed), np.random.default_rng([scenario.seed, 2])
    papers, students = Papers(scenario, rng, extra), Students(scenario, rng, extra)
    questions: dict[str, Question] = {}
    tests, written, abilities, groups, strengths = {}, {}, [], [], []
    for year in range(scenario.waves):
        for level, paper in enumerate(papers.next_wave(year)):
            group, cohort = (str(FIRST_YEAR + year), f"G{FIRST_GRADE + level}"), year - level
            standing, sd = students.next_year(cohort, level)
            mean = level * scenario.growth + year * scenario.trend
            by_domain = students.cohort(cohort).strengths[students.classes]
            tests[group] = _sit(scenario, rng, extra, paper, year, mean + standing, by_domain)
            if scenario.options or scenario.omitted or scenario.unreached:
                written[group] = _write(scenario, extra, paper, tests[group])
            questions |= {question.item.item_id: question for question in paper}
            groups.append((*group, mean, sd))
            ids = [f"S{FIRST_YEAR + cohort - FIRST_GRADE}-{k + 1:04}" for k in range(scenario.students)]
            who = pd.DataFrame({"student_id": ids, "wave": group[0], "grade": group[1]})
            abilities.append(who.assign(**students.described(cohort), theta=mean + standing))
            if scenario.domain_sd:
                strengths.append(_strengths(abilities[-1], by_domain))
    return Simulation(
        scenario,
        {item_id: question.item for item_id, question in questions.items()},
        tests,
        written,
        pd.concat(abilities, ignore_index=True),
        pd.DataFrame(groups, columns=["wave", "grade", "mean", "sd"]),
        students.schools,
        pd.concat(strengths, ignore_index=True) if strengths else pd.DataFrame(),
        pd.DataFrame([question.row(scenario) for question in questions.values()]),
    )


def _sit(
    scenario: Scenario,
    rng: np.random.Generator,
    extra: np.random.Generator,
    paper: Sequence[Question],
    year: int,
    theta: np.ndarray,
    by_domain: np.ndarray,
) -> Responses:
    columns, advantage = [], np.zeros(1)
    for place, question in enumerate(paper):
        if scenario.passage_sd and place % scenario.passage_size == 0:
            advantage = extra.normal(0, scenario.passage_sd, len(theta))
        fatigue = scenario.position_effect * (place - (len(paper) - 1) / 2) / max(len(paper) - 1, 1)
        logits = question.changes[year] - fatigue + advantage + by_domain[:, question.domain]
        columns.append(
            draw_categories(rng, question.item.probabilities(theta + logits / question.item.slope))
        )
    categories = np.stack(columns, axis=1)
    slow = np.flatnonzero(extra.random(len(theta)) < scenario.unreached)
    stops = extra.integers(2 * len(paper) // 3, len(paper), (len(slow), 1))
    categories[slow] = np.where(np.arange(len(paper)) < stops, categories[slow], MISSING)
    items = [question.item for question in paper]
    return Responses(tuple(ItemSpec(item.item_id, item.model, item.scores) for item in items), categories)


def _write(
    scenario: Scenario, extra: np.random.Generator, paper: Sequence[Question], test: Responses
) -> np.ndarray:
    """Returns what is on the answer sheets. Some wrong options attract more students than others."""
    written = test.categories.copy()
    for column, question in zip(written.T, paper, strict=True):
        wrong = column == 0
        if question.key is not None:
            distractors = np.delete(np.arange(scenario.options), question.key)
            column[:] = question.key
            column[wrong] = extra.choice(distractors, wrong.sum(), p=extra.dirichlet([5] * len(distractors)))
        column[wrong & (extra.random(len(column)) < scenario.omitted)] = OMITTED_CODE
    written[test.categories == MISSING] = NOT_REACHED_CODE
    return written


def _strengths(students: pd.DataFrame, by_domain: np.ndarray) -> pd.DataFrame:
    labels = ["wave", "grade", "school", "class"]
    wide = students[labels].join(pd.DataFrame(by_domain).rename(columns=lambda domain: f"D{domain + 1}"))
    return wide.drop_duplicates(labels).melt(labels, var_name="domain", value_name="strength")
