"""Each feature of the simulator is measured in its data. A bound of four standard errors fails in 0.01%."""

import hashlib

import numpy as np
import pandas as pd
import pytest
import yaml

from irt import InputError, simulate
from irt.files import Reading, read_dataset

REAL = {"options": 4, "guessing": 0.2, "open_share": 0.2, "open_categories": 3, "passage_size": 5}
REAL |= {"omitted": 0.2, "unreached": 0.2, "schools": 4, "classes": 2, "sex_gap": 0.1, "shuffle": True}


def large(**settings):
    return simulate(**{"grades": 1, "waves": 1, "students": 20_000} | settings)


def residuals(simulation, wave="2024"):
    """[student, item]: each answer less its probability under the true parameters, and its variance."""
    theta, test = simulation.abilities.query("wave == @wave").theta.to_numpy(), simulation.tests[wave, "G3"]
    p = np.transpose([simulation.items[key].probabilities(theta)[1] for key in test.item_ids])
    return test.categories - p, p * (1 - p)


def logits_easier(simulation, wave="2024"):
    """By item, to first order. The standard error is about 0.02."""
    residual, variance = residuals(simulation, wave)
    return pd.Series(residual.sum(0) / variance.sum(0), simulation.tests[wave, "G3"].item_ids)


def test_a_seed_gives_the_data_that_it_always_gave():
    written = simulate(students=50, trend=0.1, seed=1).frame().to_csv(lineterminator="\n")
    assert hashlib.sha256(written.encode()).hexdigest().startswith("022ab627b368c1f6")


def test_marking_the_written_answers_gives_the_simulated_scores():
    simulation = simulate(grades=2, waves=1, students=200, **REAL)
    frame = simulation.frame()
    dataset = read_dataset(frame, items=simulation.item_table, rules=Reading(**simulation.reading))
    for group in dataset.marked:
        marked, test = group.calibration, simulation.tests[group.wave, group.grade]
        columns = [marked.item_ids.index(key) for key in test.item_ids]
        assert np.array_equal(marked.categories[:, columns], test.categories)
    keyed = simulation.item_table.query("key != ''").item_id
    assert len(keyed) == 40 and set(frame[keyed].stack().dropna()) == {*"ABCD", "98", "99"}
    assert all((item.c > 0) == (key in set(keyed)) for key, item in simulation.items.items())


def test_omissions_and_unreached_answers_come_at_their_rates():
    simulation = large(omitted=0.2, unreached=0.3)
    written = simulation.written["2024", "G3"]
    assert (written == 99).sum() / np.isin(written, (0, 99)).sum() == pytest.approx(0.2, abs=0.004)
    assert (written[:, -1] == 98).mean() == pytest.approx(0.3, abs=0.013)
    assert (np.diff((written == 98).astype(int)) >= 0).all() and not (written[:, :20] == 98).any()


def test_guessing_follows_the_true_parameters():
    simulation = large(guessing=0.3)
    assert np.mean([item.c for item in simulation.items.values()]) == pytest.approx(0.3, abs=0.035)
    assert logits_easier(simulation).abs().max() < 0.1


def test_later_items_are_harder():
    slope = np.polyfit(np.linspace(0, 1, 30), logits_easier(large(position_effect=0.6)), 1)[0]
    assert slope == pytest.approx(-0.6, abs=0.05)


@pytest.mark.parametrize("setting", ["drift", "passage_drift"])
def test_anchors_drift_alone_or_by_passage_and_new_items_do_not(setting):
    simulation = large(waves=2, items=60, anchors=50, passage_size=2, **{setting: 0.3})
    easier = logits_easier(simulation, "2025")
    anchors = easier[:50].to_numpy().reshape(-1, 2)
    assert 0.13 < anchors.std() < 0.5 and easier[50:].abs().max() < 0.1
    assert (np.diff(anchors).std() < 0.1) == (setting == "passage_drift")
    assert simulation.item_table.set_index("item_id").passage[easier.index].value_counts().eq(2).all()


def test_items_of_a_passage_depend_on_each_other():
    correlations = np.corrcoef(residuals(large(passage_size=2, passage_sd=1))[0].T).diagonal(1)
    assert correlations[::2].mean() > 0.08 and abs(correlations[1::2].mean()) < 0.02


def test_abilities_keep_their_mean_and_sd_when_skewed():
    theta = large(skew=-0.8).abilities.theta
    assert (theta.mean(), theta.std()) == pytest.approx((0, 1), abs=0.03)
    assert theta.skew() == pytest.approx(-0.8, abs=0.11)


def test_schools_and_sexes_differ_as_the_truth_says():
    simulation = large(grades=2, waves=2, schools=5, classes=2, school_growth_sd=0.3, sex_gap=0.2)
    students, schools = simulation.abilities, simulation.schools.set_index("school")
    first = students.query("wave == '2024' and grade == 'G3'")
    assert first.groupby("school").theta.mean().to_numpy() == pytest.approx(schools.intake, abs=0.065)
    assert np.diff(first.groupby("sex").theta.mean()).item() == pytest.approx(0.2, abs=0.06)
    both = first.merge(students.query("wave == '2025'"), on=["student_id", "school", "class", "sex"])
    gains = (both.theta_y - both.theta_x).groupby(both.school).mean()
    assert len(both) == len(first) and gains.to_numpy() == pytest.approx(0.5 + schools.growth, abs=0.04)
    sds = students.groupby(["wave", "grade"]).theta.std()
    assert sds.to_numpy() == pytest.approx(simulation.groups.sd, abs=0.03)


def test_classes_have_the_strengths_that_the_truth_lists():
    simulation = large(schools=2, classes=2, domains=3, domain_sd=0.3)
    by = [simulation.abilities["school"], simulation.abilities["class"]]
    sums = (
        pd.DataFrame(part).groupby(by).sum().T.groupby(simulation.item_table.domain).sum().T.stack()
        for part in residuals(simulation)
    )
    truth = simulation.strengths.set_index(["school", "class", "domain"]).strength.sort_index()
    assert (next(sums) / next(sums)).to_numpy() == pytest.approx(truth, abs=0.06) and truth.std() > 0.1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"anchors": 11}, "no room"), ({"passage_size": 4}, "multiples"), ({"guesing": 0.2}, "`guessing`")],
)
def test_an_impossible_programme_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        simulate(**settings)


def test_the_command_describes_real_papers_and_replaces_only_its_own_files(vertiscale, tmp_path):
    small = "simulate", tmp_path, "--students", 20, "--waves", 1
    assert vertiscale(*small, "--options", 4, "--shuffle").status == 0
    simulation = simulate(students=20, waves=1, options=4, shuffle=True)
    assert pd.read_csv(tmp_path / "forms.csv", dtype=str).equals(simulation.forms)
    assert pd.read_csv(tmp_path / "items.csv").key.equals(simulation.item_table.key)
    assert yaml.safe_load((tmp_path / "programme.yaml").read_text()) == simulation.reading
    assert vertiscale(*small).status == 0 and not (tmp_path / "items.csv").exists()
    (tmp_path / "items.csv").write_text("mine")
    assert vertiscale(*small).status == 0 and vertiscale(*small, "--options", 4).status == 2
    assert (tmp_path / "items.csv").read_text() == "mine"
