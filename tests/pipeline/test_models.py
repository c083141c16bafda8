"""Which model a programme's items get: `model: auto`, and the family of a starting bank's steps."""

from functools import cache

import pandas as pd
import pytest

from irt import items_table, simulate


@cache
def guessed():
    return simulate(grades=1, waves=2, students=1500, items=24, anchors=8, guessing=0.25)


def usual_model(school):
    return school.table("items")["model"].mode().item()


def test_guessing_is_found_by_default_and_the_next_wave_keeps_to_it(new_school):
    school = new_school(guessed().items)
    assert "The answers show guessing" in school.run(guessed().frame("2024"), "2024.csv")
    before = school.table("scores")
    school.run(guessed().frame("2025"), "2025.csv")
    assert usual_model(school) == "3pl"
    assert school.table("items")["c"].median() == pytest.approx(0.25, abs=0.08)
    pd.testing.assert_frame_equal(school.table("scores").query("wave == '2024'"), before)
    first, second = school.table("gates").query("gate == 'model'")["detail"]
    assert "Bayes factor" in first and "16 new" in second


@pytest.mark.slow
def test_a_scale_that_was_built_as_a_2pl_stays_so_until_auto_is_stated(new_school):
    school = new_school(guessed().items, model="2pl")
    school.run(guessed().frame("2024"), "2024.csv")
    # This is how a programme from before `auto` stands: its calibrations say 2pl, and its rules nothing.
    (school.folder / "programme.yaml").write_text("{}")
    assert school.status()["state"] == "up to date"
    for seed in (1, 2):
        school.set_rules(seed=seed)
        school.do("run", "--recalibrate", "2024")
        assert usual_model(school) == "2pl"
    school.set_rules(model="auto")
    school.do("run", "--recalibrate", "2024")
    assert usual_model(school) == "3pl"


def test_a_starting_bank_with_steps_needs_its_family_but_only_to_be_read(new_school):
    truth = simulate(grades=1, waves=2, students=20, items=10, anchors=10, model="grm", categories=3)
    items = pd.DataFrame({"item_id": list(truth.items), "scores": "0 1 2"})
    school = new_school(items, shared_ids="same-item", starting_bank={"file": "bank.csv", "D": 1})
    bank = items_table(truth.items.values())[["item_id", "a", "b1", "b2"]]
    bank.to_csv(school.folder / "bank.csv", index=False)
    assert "grm or of gpcm" in school.run(truth.frame("2024"), "2024.csv", expect=2)
    unstated = (school.folder / "programme.yaml").read_text()
    school.set_rules(polytomous="grm")
    school.run(truth.frame("2024"), "2024.csv")
    # Earlier versions published with the family unstated, and such a programme must go on.
    (school.folder / "programme.yaml").write_text(unstated)
    school.run(truth.frame("2025"), "2025.csv")
    assert set(school.table("scores")["wave"]) == {"2024", "2025"}
