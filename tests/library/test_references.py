"""Against R mirt on public data. The tolerances allow for its EM stopping early and for its coarser grid."""

import json

import numpy as np
import pandas as pd
import pytest

import irt


def slopes_and_intercepts(table):
    """Unlike b, these are stable for a flat item."""
    steps = [name for name in ("b", "b1", "b2", "b3") if name in table and table[name].notna().any()]
    return np.column_stack([table["a"], *(-table["a"] * table[name] for name in steps)])


def log_likelihood_of(folder, name):
    return pd.read_csv(folder / "reference_fits.csv", index_col="fit").loc[name, "log_likelihood"]


@pytest.mark.parametrize(
    ("source", "name", "arguments"),
    [
        ("lsat6", "2pl", []),
        ("lsat6", "1pl", ["--model", "1pl"]),
        ("lsat6", "rasch", ["--model", "rasch"]),
        ("science", "grm", []),
        ("science", "gpcm", ["--polytomous", "gpcm"]),
        ("kolen_brennan", "concurrent", ["--group", "form", "--reference", "Y"]),
    ],
)
def test_a_flat_mode_is_maximum_likelihood(vertiscale, data, tmp_path, source, name, arguments):
    folder = data / source
    flat = ["--method", "map", "--priors", "flat"]
    assert vertiscale("fit", folder / "responses.csv", "--out", tmp_path, *flat, *arguments).status == 0
    theirs = pd.read_csv(folder / f"reference_{name}_items.csv", index_col="item")
    ours = pd.read_csv(tmp_path / "items.csv", index_col="item_id").loc[theirs.index]
    for column in theirs.columns.intersection(["a", "b", "b1", "b2", "b3"]):
        np.testing.assert_allclose(ours[column], theirs[column], atol=0.02)
        np.testing.assert_allclose(ours[f"{column}_se"], theirs[f"se_{column}"].fillna(0), rtol=0.03)
    summary = json.loads((tmp_path / "fit.json").read_text())
    assert summary["log_likelihood"] == pytest.approx(log_likelihood_of(folder, name), abs=0.05)
    assert not summary["gated"] and not ours["gated"].any()


def test_booklets_with_most_cells_empty(data):
    folder = data / "timss2011_grade4_austria"
    result = irt.fit(folder / "responses.csv", ignore=["booklet"], method="map", priors="flat")
    theirs = pd.read_csv(folder / "reference_2pl_items.csv", index_col="item")
    ours = result.items.set_index("item_id").loc[theirs.index]
    np.testing.assert_allclose(slopes_and_intercepts(ours), slopes_and_intercepts(theirs), atol=0.02)
    assert result.fit.log_likelihood == pytest.approx(log_likelihood_of(folder, "2pl"), abs=0.05)


def test_fixed_anchors_place_a_new_group(data):
    folder = data / "kolen_brennan"
    frame = pd.read_csv(folder / "responses.csv").query("form == 'X'")
    result = irt.fit(frame, fixed=folder / "reference_separate_Y_items.csv", method="map", priors="flat")
    theirs = pd.read_csv(folder / "reference_fixed_X_groups.csv")
    ours = result.groups[["mean", "sd", "mean_se", "sd_se"]]
    np.testing.assert_allclose(ours, theirs[["mean", "sd", "se_mean", "se_sd"]], atol=0.002)
    assert result.items["fixed"].sum() == 12


def test_the_3pl_mode_under_stated_priors(data):
    folder = data / "sat12"
    priors = {"slope": "lognormal(0, 0.5)", "c": "logit-normal(-1.4, 0.5)", "location": "flat"}
    result = irt.fit(folder / "responses.csv", model="3pl", method="map", priors=priors)
    theirs = pd.read_csv(folder / "reference_3pl_map_items.csv")
    np.testing.assert_allclose(result.items[["a", "b", "c"]], theirs[["a", "b", "c"]], atol=0.02)
    assert result.fit.log_likelihood == pytest.approx(log_likelihood_of(folder, "3pl_map"), abs=0.05)


@pytest.mark.parametrize(
    ("source", "name"),
    [("lsat6", "2pl"), ("science", "grm"), ("science", "gpcm"), ("sat12", "2pl"), ("sat12", "3pl_map")],
)
def test_abilities_from_given_items(data, source, name):
    folder = data / source
    theirs = pd.read_csv(folder / f"reference_{name}_scores.csv")
    items = irt.read_item_parameters(folder / f"reference_{name}_items.csv")
    frame = pd.read_csv(folder / "responses.csv", index_col="student_id").head(len(theirs))
    responses = irt.Responses(tuple(items.values()), (frame - (source == "science")).to_numpy(np.int8))
    for estimator in theirs.columns.intersection(["eap", "wle"]):
        ours = irt.abilities(responses, items, estimator)
        np.testing.assert_allclose(ours.theta, theirs[estimator], atol=0.001)
        # For a WLE mirt reports a numerical curvature, where Warm's error is from the test's information.
        information = sum(item.information(theirs[estimator]) for item in items.values())
        np.testing.assert_allclose(
            ours.se, theirs["se_eap"] if estimator == "eap" else information**-0.5, atol=0.001
        )
