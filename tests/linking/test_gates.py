from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt import ItemSpec, Responses
from irt.gates import Scope
from irt.inference.result import Population
from irt.linking import Link, LinkingError, LinkLimits, LinkRecord, trend_gates
from irt.linking.gates import (
    agreement_gate,
    anchor_count_gates,
    anchor_counts,
    position_gates,
    share_dropped_gates,
)

LIMITS = LinkLimits()


def answering(item_ids, students=10):
    return Responses(tuple(map(ItemSpec, item_ids)), np.zeros((students, len(item_ids)), np.int8))


def anchors(kept, dropped):
    status = ["kept"] * kept + ["dropped"] * dropped
    return pd.DataFrame({"grade": "G5", "item_id": [f"M{k}" for k in range(len(status))], "status": status})


@given(st.lists(st.sets(st.sampled_from("abcdefghij"), min_size=1), min_size=2, max_size=5))
def test_the_anchor_count_is_the_thinnest_way_to_split_the_tests(papers):
    tests = {str(place): answering(sorted(paper)) for place, paper in enumerate(papers) if place}
    everyone = set(range(len(papers)))
    splits = [set(side) for size in range(1, len(papers)) for side in combinations(everyone - {0}, size)]

    def shared(side):
        return len(
            set.intersection(*(set().union(*(papers[k] for k in own)) for own in (side, everyone - side)))
        )

    expected = {grade: min(shared(side) for side in splits if int(grade) in side) for grade in tests}
    assert anchor_counts(tests, papers[0], None) == expected
    assert anchor_counts({"0": answering(sorted(papers[0])), **tests}, (), "0") == expected


def test_a_few_stray_answers_make_no_anchor():
    assert anchor_counts({"G5": answering("abc", students=9)}, "abc", None) == {"G5": 0}


@pytest.mark.parametrize(("count", "verdict"), [(4, "block"), (5, "warn"), (9, "warn"), (10, "pass")])
def test_anchor_count(count, verdict):
    (gate,) = anchor_count_gates({"G5": count}, None, anchors(count, 1), LIMITS)
    assert gate.verdict == verdict and f"Dropped for drift: M{count}." in gate.detail


@pytest.mark.parametrize(("dropped", "verdict"), [(2, "pass"), (3, "warn"), (5, "warn"), (6, "block")])
def test_share_dropped(dropped, verdict):
    assert [gate.verdict for gate in share_dropped_gates(anchors(10 - dropped, dropped), LIMITS)] == [verdict]


@pytest.mark.parametrize(
    ("chained", "verdict"),
    [
        ((2, 1.3), "pass"),
        ((2, 1.5), "warn"),
        ((2, 0.2), "block"),
        ((2.8, 1), "block"),
        ((2, np.nan), "block"),
    ],
)
def test_the_two_links_may_differ_by_sampling_error_and_a_little_more(chained, verdict):
    assert agreement_gate("G5", Population(500, 1, 2, 0.1, 0.1), Link(*chained), LIMITS).verdict == verdict


def test_anchors_that_change_places_are_followed_from_wave_to_wave():
    def record(wave, new, **positions):
        sources = {key: {"G5": 1} for key in new}
        fields = {"reference": None, "moves": {}, "sensitivities": {}, "sources": sources}
        return LinkRecord(wave=wave, grades=["G5"], positions={"G5": positions}, **fields)

    # In wave 2, item b was dropped for drift, so it is no anchor there.
    records = [
        record("1", "ab", a=0.9, b=0.1),
        record("2", "bc", a=0.2, b=0.9, c=0.5),
        record("3", "", c=0.6),
    ]
    (second,), (third,) = (position_gates(records[:count], LIMITS) for count in (2, 3))
    assert (
        second.verdict == "warn"
        and "70% of the paper earlier" in second.detail
        and "too high" in second.detail
    )
    assert (third.verdict, third.value) == ("pass", pytest.approx(0.1))
    assert LinkingError(records).position_change(("1", "G5"), ("3", "G5")) == pytest.approx(-0.6)
    assert np.isnan(LinkingError(records).position_change(("0", "G5"), ("3", "G5")))


def test_surprising_means_warn_and_implausible_ones_block():
    means = {("w2", "G9"): 0, ("w2", "G10"): 1, ("w10", "G9"): 1.5, ("w10", "G10"): 1.3, ("w11", "G10"): 2}
    populations = {group: Population(100, mean, 2, 0.1, 0.1) for group, mean in means.items()}
    gates = trend_gates(populations, "w10", waves=["w2", "w9", "w10", "w11"], grades=["G9", "G10"], unit=2)
    assert [(gate.name, round(gate.value, 2), gate.verdict) for gate in gates] == [
        ("trend", 0.75, "block"),
        ("trend", 0.15, "pass"),
        ("trend", 0.35, "warn"),
        ("grade_order", -0.1, "warn"),
    ]
    assert [gate.scope for gate in gates] == [
        Scope("w10", "G9", part="w2"),
        Scope("w10", "G10", part="w2"),
        Scope("w11", "G10", part="w10"),
        Scope(grade="G10", part="G9"),
    ]


@pytest.mark.parametrize(
    ("students", "change", "verdict"),
    [
        (5000, 0.45, "warn"),
        (5000, -0.55, "block"),
        (30, 0.9, "warn"),
        (30, 1.1, "block"),
        (30, np.nan, "block"),
    ],
)
def test_a_trend_blocks_only_when_it_is_large_and_beyond_chance(students, change, verdict):
    populations = {
        (wave, "G3"): Population(students, mean, 1, 0, 0) for wave, mean in (("1", 0), ("2", change))
    }
    assert [gate.verdict for gate in trend_gates(populations, "2", waves="12", grades=["G3"])] == [verdict]


def test_data_without_grades_is_not_called_grade_all():
    populations = {(wave, "all"): Population(100, mean, 1, 0.1, 0.1) for wave, mean in (("1", 0), ("2", 1))}
    (gate,) = trend_gates(populations, "2", waves=["1", "2"], grades=["all"])
    assert gate.detail.startswith("The group moved by +1.00 SD")
