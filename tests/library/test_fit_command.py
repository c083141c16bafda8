import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import irt
from irt.files import Reading, read_dataset
from irt.inference.arviz_loader import az


@pytest.fixture
def responses(vertiscale, tmp_path):
    assert vertiscale("simulate", tmp_path / "truth", "--grades", 2, "--waves", 1).status == 0
    return tmp_path / "truth" / "responses.csv"


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def test_the_command_and_the_library_recover_the_same_truth(vertiscale, responses, tmp_path):
    out = tmp_path / "out"
    assert vertiscale("fit", responses, "--out", out, "--group", "grade").status == 0
    result = irt.fit(pd.read_csv(responses), group="grade")
    scores, truth = pd.read_csv(out / "scores.csv"), pd.read_csv(responses.with_name("true_scores.csv"))
    np.testing.assert_allclose(scores["theta"], result.scores["theta"], rtol=1e-12)
    assert scores["student_id"].equals(truth["student_id"])
    assert ((scores["theta"] - truth["theta"]).abs() < 1.96 * scores["theta_se"]).mean() > 0.92
    upper = pd.read_csv(out / "groups.csv").iloc[1]
    assert upper["mean"] == pytest.approx(0.5, abs=3.5 * upper["mean_se"])
    true_items = pd.read_csv(responses.with_name("true_items.csv"), index_col="item_id")
    intervals = pd.read_csv(out / "intervals.csv")
    values = [true_items.loc[row.item_id, row.parameter] for row in intervals.itertuples()]
    assert pd.Series(values).between(intervals["low"], intervals["high"]).mean() > 0.8
    assert az.from_netcdf(out / "posterior.nc").posterior["mean"].mean() == pytest.approx(upper["mean"])


def test_a_blocked_fit_leaves_no_estimates_behind(vertiscale, responses, tmp_path):
    out = tmp_path / "out"
    assert vertiscale("fit", responses, "--out", out, "--method", "map").status == 0
    assert "scores.csv" in names_in(out)
    outcome = vertiscale("fit", responses, "--out", out, "--min-ess", 1e6)
    assert outcome.status == 3 and "ess_bulk" in outcome.err
    assert names_in(out) == {"gates.csv", "posterior.nc", "report.html", "fit.json"}
    with pytest.raises(irt.Blocked, match="chains"):
        irt.fit(responses, sampler={"chains": 3}).scores  # noqa: B018


def test_a_disconnected_design_is_blocked(vertiscale, tmp_path):
    vertiscale("simulate", tmp_path / "truth", "--grades", 2, "--waves", 1, "--anchors", 0)
    outcome = vertiscale("fit", tmp_path / "truth" / "responses.csv", "--out", tmp_path / "out")
    assert outcome.status == 3 and "G4" in outcome.err
    assert names_in(tmp_path / "out") == {"gates.csv", "report.html", "fit.json"}


def test_published_items_can_be_held_fixed_in_either_metric(responses):
    first = irt.fit(responses, method="map", D=1.7)
    again = irt.fit(responses, method="map", D=1.7, fixed=first.items)
    np.testing.assert_allclose(first.items["a"] * 1.7, [item.slope for item in first.fit.items.values()])
    np.testing.assert_allclose(again.scores["theta"], first.scores["theta"], atol=1e-8)


def test_only_a_group_prior_lets_classmates_into_a_score(responses):
    result = irt.fit(responses, method="map", estimator="eap")
    gain = (result.abilities("eap", prior="group")["theta"] - result.scores["theta"]).groupby(
        result.scores["grade"]
    )
    assert gain.max()["G3"] == 0 and gain.mean()["G4"] > 0.02


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--reference", "G9"], "G3, G4"),
        (["--group", "school"], "school"),
        (["--prior", "slop=flat"], "Did you mean"),
        (["--attribute", "sex"], "no column sex"),
        (["--compare", "6pl"], "not 6pl"),
        (["--method", "map", "--plausible-values", "5"], "need draws"),
        (["--D", "0"], "D must be"),
        (["--D", "17"], "D must be"),
        (["--prior", "difficulties={M0O1: [[2, 0.1]]}"], "M0O1"),
        (["--prior", "slope=flat", "--prior", "slope=half-normal(1)"], "twice"),
        (["--model", "grm", "--polytomous", "gpcm"], "contradict"),
        (["--min-ess", "10"], "min_ess"),
    ],
)
def test_bad_usage_is_named_and_writes_nothing(vertiscale, responses, tmp_path, arguments, cause):
    outcome = vertiscale("fit", responses, "--out", tmp_path / "out", *arguments)
    assert outcome.status == 2 and cause in outcome.err
    assert not (tmp_path / "out").exists()


def test_a_users_own_files_are_never_replaced(vertiscale, responses, tmp_path):
    (tmp_path / "items.csv").write_text("item_id\n")
    outcome = vertiscale("fit", responses, "--out", tmp_path)
    assert outcome.status == 2 and "would replace items.csv" in outcome.err
    assert (tmp_path / "items.csv").read_text() == "item_id\n"


def test_the_command_line_starts_without_the_heavy_libraries():
    code = "import sys, flows.cli; print({'jax', 'prefect', 'pandas', 'arviz'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_blanks_are_told_of_and_can_count_as_wrong(vertiscale, responses, tmp_path):
    frame = pd.read_csv(responses)
    frame.loc[0, frame.columns[3:]] = frame.loc[0, frame.columns[3:]].replace(0, np.nan)
    frame.to_csv(responses, index=False)
    thetas = []
    for arguments in ([], ["--blank", "omitted"]):
        outcome = vertiscale("fit", responses, "--out", tmp_path / "out", "--method", "map", *arguments)
        assert ("blanks count as not presented" in outcome.err) == (not arguments)
        thetas.append(pd.read_csv(tmp_path / "out" / "scores.csv")["theta"][0])
    assert thetas[0] > thetas[1] + 1


def test_every_check_reaches_the_folder_under_the_students_ids(vertiscale, tmp_path):
    rng, out = np.random.default_rng(0), tmp_path / "out"
    frame = irt.simulate(grades=2, waves=1, students=500).frame().sample(frac=1, random_state=0)
    frame["sex"] = rng.choice(["F", "M", "M"], len(frame))
    frame["M001"] = frame["M001"].mask(
        (frame["sex"] == "F") & (rng.random(len(frame)) < 0.7), frame["M001"] * 0
    )
    upside_down = frame.index[frame["grade"] == "G4"][0]
    shares = frame.loc[frame["grade"] == "G4", "M001":"M050"].dropna(axis=1).mean()
    frame.loc[upside_down, shares.index] = (shares < shares.median()).astype(int)
    frame["sex"] = frame["sex"].mask(rng.random(len(frame)) < 0.3, frame["sex"].str.lower())
    frame.to_csv(tmp_path / "answers.csv", index=False)
    more = "--attribute", "Sex", "--plausible-values", 3, "--predictive-draws", 50, "--compare", "1PL"
    outcome = vertiscale("fit", tmp_path / "answers.csv", "--out", out, *more, "--compare", "gpcm")
    assert outcome.status == 0
    assert "Large DIF" in outcome.out and "--compare gpcm changes nothing" in outcome.out

    def table(name):
        return pd.read_csv(out / f"{name}.csv")

    odd = frame["student_id"][upside_down]
    assert table("person_fit").nsmallest(1, "lz")["student_id"].item() == odd
    assert table("predictive").query("student_id == @odd")["p"].item() == 0
    assert set(table("dif").query("flagged")["item_id"]) == {"M001"}
    assert set(table("dif")["focal"]) == {"F"}
    assert "M001" in table("gates").query("gate == 'dif' and verdict == 'warn'")["detail"].item()
    drawn = table("plausible_values").merge(table("scores"), on=["student_id", "grade"])
    assert len(drawn) == 3000 and drawn["theta_x"].corr(drawn["theta_y"]) > 0.85
    assert table("comparison")["model"].tolist() == ["2pl", "1pl"]
    assert len(table("item_fit")) == 60


@pytest.mark.parametrize("role", ["grade", "wave", "student_id"])
def test_a_column_named_as_an_attribute_keeps_its_role(responses, role):
    plain, named = (read_dataset(responses, rules=Reading(attributes=own)) for own in ((), [role]))
    pd.testing.assert_frame_equal(named.students, plain.students)


def test_earlier_results_inform_a_fit_in_any_form(vertiscale, responses, tmp_path):
    earlier = irt.fit(responses, method="map", D=1.7)
    earlier.write(tmp_path / "earlier")
    for form in (earlier.items, earlier.fit.items, tmp_path / "earlier" / "items.csv"):
        ((centre, sd),) = irt.Priors().informed_by(form).difficulties["M001"]
        assert (centre, sd) == pytest.approx((earlier.fit.items["M001"].b[0], 0.3))
    priors = (
        "--informed-by",
        tmp_path / "earlier" / "items.csv",
        "--prior",
        "difficulties={M001: [[2, 0.001]]}",
    )
    assert vertiscale("fit", responses, "--out", tmp_path / "out", "--method", "map", *priors).status == 0
    items = pd.read_csv(tmp_path / "out" / "items.csv", index_col="item_id")
    assert items.loc["M001", "b"] == pytest.approx(2, abs=0.01)
    assert items["b_se"].max() < min(0.3, earlier.items["b_se"].max())


def test_a_table_that_the_analyst_saved_beside_the_results_is_kept(responses, tmp_path):
    result, out = irt.fit(responses, method="map"), tmp_path / "out"
    result.write(out, comparison=pd.DataFrame({"model": ["2pl"]}))
    result.write(out)
    assert "comparison.csv" not in names_in(out)
    (out / "comparison.csv").write_text("mine")
    with pytest.raises(irt.InputError, match=r"would replace comparison\.csv"):
        result.write(out)
    assert (out / "comparison.csv").read_text() == "mine"


def test_importing_arviz_writes_no_stamp_that_processes_could_race_for(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    subprocess.run([sys.executable, "-c", "import irt.inference.arviz_loader"], check=True)
    assert not (tmp_path / "arviz").exists()


def test_fixed_items_keep_their_model_under_a_rival(vertiscale, tmp_path):
    truth = irt.simulate(grades=1, waves=1, students=300, items=8, model="grm", categories=3)
    truth.frame().to_csv(tmp_path / "answers.csv", index=False)
    irt.items_table(truth.items.values()).drop(columns="model")[:4].to_csv(tmp_path / "bank.csv", index=False)
    options = "--fixed", tmp_path / "bank.csv", "--polytomous", "grm", "--compare", "gpcm"
    assert vertiscale("fit", tmp_path / "answers.csv", "--out", tmp_path / "out", *options).status == 0
    assert set(pd.read_csv(tmp_path / "out" / "comparison.csv")["model"]) == {"grm", "4 gpcm + 4 grm"}
