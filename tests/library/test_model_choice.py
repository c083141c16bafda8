"""`model: auto`, on answers with known truth and on real tests whose kind of item is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.model_choice import outcome
from irt import Item, ItemSpec, Options, Priors, Responses, choose_models, simulate
from irt.files import Reading
from irt.simulation import draw_items, draw_responses
from tests.library.strategies import answers_to, items_of, seeds


def wave(**scenario):
    truth = simulate(**{"grades": 3, "waves": 1, "students": 1500} | scenario)
    return {grade: test for (_, grade), test in truth.tests.items()}, truth.items


def models(choice):
    return {spec.item_id: spec.model for test in choice.tests.values() for spec in test.items}


def share_right(choice, items):
    return np.mean([(model == "3pl") == (items[key].c > 0) for key, model in models(choice).items()])


@pytest.mark.parametrize("skew", [0, 1, -1])
@pytest.mark.parametrize("guessing", [0, 0.25])
def test_guessing_is_told_from_skewed_abilities(guessing, skew):
    """Skew can pass for guessing on a few items. On 72 other data sets this never failed: a rate under 4%."""
    tests, items = wave(guessing=guessing, skew=skew)
    choice = choose_models(tests)
    assert share_right(choice, items) > (0.75 if skew > 0 and not guessing else 0.9)
    assert ("estimated" in choice.options.priors.c) == ("3pl" in models(choice).values())
    assert [gate.verdict for gate in choice.gates] == ["pass"]


def test_a_mixed_paper_gets_both_models_and_keeps_its_other_items():
    tests, items = wave(guessing=0.25, open_share=0.4)
    assert share_right(choose_models(tests), items) > 0.7
    tests, items = wave(guessing=0.25, open_share=0.3, open_categories=3)
    stated = next(key for key, item in items.items() if item.c)
    tests = {
        grade: replace(
            test, items=tuple(replace(s, model="ogive") if s.item_id == stated else s for s in test.items)
        )
        for grade, test in tests.items()
    }
    chosen = models(choose_models(tests, stated=[stated]))
    assert chosen.pop(stated) == "ogive"
    assert {model for key, model in chosen.items() if items[key].categories > 2} == {"grm"}
    assert "3pl" in chosen.values()


def test_an_item_that_hardly_discriminates_gets_the_2pl():
    rng = np.random.default_rng(0)
    items = [
        *draw_items(rng, [f"M{j}" for j in range(25)], "3pl"),
        Item("flat", slope=0.1, intercepts=(0.0,)),
    ]
    chosen = models(choose_models({"all": draw_responses(rng, items, rng.normal(size=3000))}))
    assert [key for key, model in chosen.items() if model == "2pl"] == ["flat"]


def test_the_top_grade_is_right_with_heavy_guessing():
    """A small run of the study. The tolerance is three of the top mean's standard errors."""
    assert outcome(0, grades=3, students=1500, guessing=0.33)["mean"] == pytest.approx(1, abs=0.25)


def test_fit_keeps_the_2pl_unless_it_is_asked_to_choose(vertiscale, tmp_path):
    frame = simulate(grades=3, waves=1, students=1500, items=40, anchors=12, guessing=0.33).frame()
    frame.to_csv(tmp_path / "answers.csv", index=False)
    assert Reading().model == "2pl"
    run = vertiscale("fit", tmp_path / "answers.csv", "--out", tmp_path, "--model", "auto", "--method", "map")
    assert run.status == 0 and "The answers show guessing" in run.err
    assert (pd.read_csv(tmp_path / "items.csv")["model"] == "3pl").mean() > 0.9
    assert "model" in pd.read_csv(tmp_path / "gates.csv")["gate"].tolist()


def test_a_bank_keeps_the_choice():
    tests, items = wave(guessing=0.33)
    anchors = dict(list(items.items())[:10])
    without = {key: replace(item, model="2pl", c=0) for key, item in anchors.items()}
    kept = choose_models(tests, without)
    assert (set(models(kept).values()), kept.options, kept.gates) == ({"2pl"}, Options(), ())
    # These few students could not have shown guessing by themselves.
    few = {"G3": tests["G3"].of_students(slice(30))}
    kept = choose_models(few, anchors)
    assert share_right(kept, items) > 0.8
    centre = float(kept.options.priors.c.removeprefix("logit-normal(").split(",")[0])
    # The centre is rounded to a fifth of a logit, which moves a c of 0.25 by up to 0.02.
    assert 1 / (1 + np.exp(-centre)) == pytest.approx(np.median([i.c for i in anchors.values()]), abs=0.02)
    own = Options(priors=Priors(c="beta(5, 17)"))
    assert choose_models(few, anchors, options=own).options == own


def test_hard_open_items_join_a_scale_of_multiple_choice_as_2pl():
    rng = np.random.default_rng(0)
    bank, new = draw_items(rng, [f"M{j}" for j in range(25)], "3pl"), draw_items(rng, "ABC", centre=0)
    new = [replace(item, slope=1.5, intercepts=(-2.5,)) for item in new]
    tests = {"all": draw_responses(rng, [*bank, *new], rng.normal(size=1500))}
    chosen = models(choose_models(tests, {item.item_id: item for item in bank}))
    assert [key for key, model in chosen.items() if model == "2pl"] == ["A", "B", "C"]


@settings(max_examples=10)
@given(seeds, st.integers(1, 40), st.integers(1, 6), st.sampled_from([0, 0.6]), st.sampled_from([0, 9]))
def test_any_answers_give_a_choice_that_their_order_does_not_change(seed, students, length, blank, mean):
    rng = np.random.default_rng(seed)
    test = answers_to(rng, items_of(rng, ["3pl"] * length + ["gpcm"]), students, blank, mean)
    columns = rng.permutation(length + 1)
    shuffled = Responses(tuple(test.items[j] for j in columns), rng.permutation(test.categories)[:, columns])
    first, second = (
        choose_models({"a": own, "empty": own.of_students(slice(0))}) for own in (test, shuffled)
    )
    assert (models(first), first.gates) == (models(second), second.gates)
    assert all(np.isfinite(gate.value) and not gate.blocks for gate in first.gates)


@pytest.mark.parametrize(
    ("source", "least", "most"), [("kolen_brennan", 0.85, 1), ("timss2011_grade4_austria", 0.3, 0.7)]
)
def test_real_tests_get_the_models_of_their_items(data, source, least, most):
    """The first is all multiple choice, and about half of the items of TIMSS are."""
    frame = pd.read_csv(data / source / "responses.csv")
    group = frame.get("form", pd.Series("all", frame.index))
    frame = frame.drop(columns=["student_id", "form", "booklet"], errors="ignore")
    specs = tuple(map(ItemSpec, frame))
    tests = {key: Responses(specs, own.fillna(-1).to_numpy(np.int8)) for key, own in frame.groupby(group)}
    assert least <= np.mean([model == "3pl" for model in models(choose_models(tests)).values()]) <= most
