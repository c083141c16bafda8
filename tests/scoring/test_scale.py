from decimal import ROUND_FLOOR, Decimal
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from irt import InputError, Item, Responses
from irt.scoring import Scale, conversion_table, conversion_tables, scaled_scores
from irt.scoring.abilities import abilities
from irt.simulation import draw_items, draw_responses

LEVELS = {"levels": ["Basic", "Able", "Expert"], "cuts": {"G9": [450, 550], 10: [500, 600]}}


def scored(theta, scale, grade="G9"):
    return scaled_scores(pd.DataFrame({"grade": grade, "theta": theta, "theta_se": 0.3}), scale)


@given(st.integers(-90_000, 90_000), st.integers(0, 2), st.sampled_from([0, 500]))
def test_halves_go_up_as_in_exact_arithmetic(count, decimals, mean):
    step = Decimal(10) ** -decimals
    for points in (count * step / 10, count * step / 100 // step * step + step / 2):
        expected = (points + step / 2).quantize(step, ROUND_FLOOR)
        theta = float((points - mean) / 100)
        assert scored([theta], Scale(mean=mean, decimals=decimals).pinned()).scaled_score[0] == float(
            expected
        )


def test_scores_are_clipped_and_the_unscored_stay_empty():
    table = scored([-9, 0.125, 9, np.nan], Scale(min=200, max=800, **LEVELS).pinned())
    text = table[["scaled_score", "level"]].to_csv(index=False, header=False)
    assert text.split() == ["200,Basic", "513,Able", "800,Expert", ","]


def test_a_rasch_scale_is_in_the_reference_groups_sds():
    table = scored([1.6], Scale().pinned(unit=1.6))
    assert (table.scaled_score[0], table.scaled_se[0]) == pytest.approx((600, 18.75))


def test_levels_follow_the_rounded_score_and_the_grades_own_cuts():
    scale = Scale(**LEVELS).pinned()
    table = scored([0.494, 0.495, 0.495], scale, ["G9", "G9", "10"])
    assert list(zip(table.scaled_score, table.level, strict=True)) == [
        (549, "Able"),
        (550, "Expert"),
        (550, "Able"),
    ]
    assert scored([np.nan], scale).level.isna().all()
    with pytest.raises(InputError, match="no cuts for grade G11"):
        scored([0], scale, "G11")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min": 600}, "between its min and max"),
        ({"max": 800.5}, "possible scores"),
        ({"mean": 0, "sd": 1}, "raise decimals"),
        ({"levels": ["A", "B"]}, "go together"),
        ({"levels": ["A", "A"], "cuts": {"G": [1]}}, "same name"),
        ({"levels": ["A", "B", "C"], "cuts": {"G": [500, 400]}}, "2 rising cuts"),
        ({"levels": ["A", "B"], "cuts": {"G": [900]}, "max": 800}, "outside"),
    ],
)
def test_a_scale_that_cannot_work_is_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        Scale(**settings)


def booklet(model, count, categories=2):
    return draw_items(np.random.default_rng(1), [f"I{k}" for k in range(count)], model, categories)


@pytest.mark.parametrize("model", ["rasch", "1pl"])
def test_the_table_gives_the_published_score_where_the_raw_score_is_sufficient(model):
    items = booklet(model, 25)
    answers = Responses(tuple(items), np.tri(26, 25, -1, dtype=np.int8))
    theta, se = abilities(answers, {item.item_id: item for item in items})
    table = conversion_table(items, Scale().pinned())
    assert list(table.raw_score) == list(range(26))
    # A thousandth of a scaled point.
    assert table.theta.to_numpy() == pytest.approx(theta, abs=1e-5)
    assert table.theta_se.to_numpy() == pytest.approx(se, rel=1e-4)


def test_the_table_matches_an_enumeration_of_all_answer_patterns():
    items = [
        *booklet("3pl", 3),
        Item("W", "2pl", (0, 2), slope=1.5, intercepts=(0.2,)),
        Item("H", "grm", (0, 0.5, 1), slope=1, intercepts=(1, -1)),
    ]
    theta = np.arange(-8, 8, 0.001)
    curves = [dict(zip(item.scores, item.probabilities(theta), strict=True)) for item in items]
    chances = {}
    for pattern in product(*(item.scores for item in items)):
        chance = np.prod([curve[score] for curve, score in zip(curves, pattern, strict=True)], axis=0)
        chances[sum(pattern)] = chances.get(sum(pattern), 0) + chance
    information = sum(np.gradient(chance, theta) ** 2 / chance for chance in chances.values())
    peaks = [theta[np.argmax(chances[total] * np.sqrt(information))] for total in sorted(chances)]
    table = conversion_table(items, Scale().pinned())
    assert list(table.raw_score) == sorted(chances)
    # The enumeration's own grid step.
    assert table.theta.to_numpy() == pytest.approx(np.maximum.accumulate(peaks), abs=0.001)


def test_each_fixed_booklet_gets_a_table_and_a_stray_pattern_none():
    items = booklet("2pl", 6)
    answers = draw_responses(np.random.default_rng(0), items, np.zeros(101))
    answers.categories[:60, 4:] = answers.categories[60:, :3] = answers.categories[100, 5] = -1
    bank, scale = {item.item_id: item for item in items}, Scale(**LEVELS).pinned()
    tables = conversion_tables(answers, bank, scale, "G9", forms={"B": ["I3", "I4", "I5"]})
    assert tables.groupby(["booklet", "items"]).size().to_dict() == {
        ("#1", "I0 I1 I2 I3"): 5,
        ("B", "I3 I4 I5"): 4,
    }
    assert tables.level.notna().all()
    assert conversion_tables(answers.of_students(slice(5)), bank, scale, "G9").empty
