"""Leaks that screening alone would turn into a false trend."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.linking_designs import easier
from irt.simulation import draw_responses, simulate
from tests.pipeline.school import answers, one_grade

ANCHORS = sorted(set(answers(one_grade().frame("2024"))) & set(answers(one_grade().frame("2025"))))


def second_year(leaked, logits):
    """The cohort is no better than the last."""
    frame, simulation = one_grade().frame("2025"), one_grade()
    paper = [easier(simulation.items[key], logits * (key in leaked)) for key in answers(frame)]
    theta = simulation.abilities.query("wave == '2025'")["theta"].to_numpy()
    frame[answers(frame)] = draw_responses(np.random.default_rng(0), paper, theta).categories
    return frame


def blocks(school):
    return pd.read_csv(school.folder / "blocked/2025/gates.csv").query("verdict == 'block'")["gate"].tolist()


def test_most_anchors_leak_and_the_wave_waits_until_they_are_barred(school):
    before = school.live()
    said = school.run(second_year(ANCHORS[:6], 2), "2025.csv", expect=3)
    assert "anchors_dropped" in blocks(school) and school.live() == before
    assert ", ".join(ANCHORS[:6]) in said
    for item_id in ANCHORS[:6]:
        school.set_item(item_id, role="no-anchor")
    school.set_rules(gates={"min_anchors": 4})
    school.do("run")
    (trend,) = school.table("trend").itertuples()
    assert abs(trend.change) < 50  # Three standard errors. The leaked anchors would give 160.


def test_all_anchors_leak_and_the_trend_blocks_until_it_is_waived(school):
    frame = second_year(ANCHORS, 1.5)
    assert "from wave 2024 to wave 2025" in school.run(frame, "2025.csv", expect=3)
    assert blocks(school) == ["trend"]
    school.do("waive", "trend", "--reason", "A new intake")
    school.do("run")
    assert school.table("trend")["change"].item() == pytest.approx(125, abs=50)  # 1.5 logits at slope 1.2.


def test_passages_and_positions_reach_the_link(new_school):
    """The anchors were spread over the first paper, and open the second."""
    design = {"items": 20, "anchors": 10, "passage_size": 2, "options": 4, "omitted": 0.1}
    simulation = simulate(grades=1, waves=2, students=250, seed=3, **design)
    school, forms = new_school(simulation.item_table, model="2pl", **simulation.reading), simulation.forms
    forms.to_csv(school.folder / "forms.csv", index=False)
    school.do("run", *(school.file(simulation.frame(wave), f"{wave}.csv") for wave in ("2024", "2025")))
    places = forms.assign(place=forms.groupby("wave").cumcount() / 20)
    moved = places.pivot(index="item_id", columns="wave", values="place").dropna().mean().diff().iloc[-1]
    (gate,) = school.table("gates").query("gate == 'anchor_position'").itertuples()
    assert (
        moved < -0.15 and gate.value == pytest.approx(-moved) and "earlier than in wave 2024" in gate.detail
    )
    assert school.table("trend")["anchor_position"].item() == pytest.approx(moved)
    _, record = school.programme.store.releases.live_edition("main").link_records
    assert len(record.testlet_moves) == 5
