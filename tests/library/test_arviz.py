"""ArviZ's own plots work on a fit."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import irt
from irt.inference.arviz_loader import az


@pytest.fixture(scope="module")
def result():
    return irt.fit(irt.simulate(grades=2, waves=1, students=500).frame())


def test_the_written_posterior_is_the_one_in_memory(result, tmp_path):
    result.fit.to_netcdf(tmp_path / "posterior.nc")
    read, held = az.from_netcdf(tmp_path / "posterior.nc").posterior, result.posterior.posterior
    assert read.equals(held) and read.attrs["fingerprint"] == result.fit.fingerprint


def test_a_and_b_are_draws_of_the_published_parameters(result):
    posterior, items = result.posterior.posterior, result.items.set_index("item_id")
    assert {"slope", "intercept1", "mean", "sd"} < set(posterior)
    np.testing.assert_allclose(posterior["a"].mean(["chain", "draw"]).loc[items.index], items["a"])
    # The table's b is a ratio of means, which lies well within a standard error of the median ratio.
    gaps = posterior["b"].median(["chain", "draw"]).loc[items.index].to_numpy() - items["b"]
    assert (gaps.abs() < 0.3 * items["b_se"]).all()
    some = list(items.index[:3])
    (axes,) = az.plot_forest(posterior, var_names=["a", "b"], coords={"a_item": some, "b_item": some})
    assert some[0] in axes.get_yticklabels()[-1].get_text()
    plt.close("all")


def test_abilities_and_replicates_on_request(result):
    eap = result.abilities("eap", prior="group").set_index("student_id").iloc[[-1, 0, 700]]
    data = result.inference_data(students=eap.index, predictive_draws=20)
    theta = data.posterior["theta"].sel(student=eap.index.tolist())
    # At least 800 nearly independent draws, so the mean errs by 0.035 SDs. The items' errors add a little.
    assert (abs(theta.mean(["chain", "draw"]).to_numpy() - eap["theta"]) < 0.2 * eap["theta_se"]).all()
    np.testing.assert_allclose(theta.std(["chain", "draw"]), eap["theta_se"], rtol=0.2)
    observed, replicated = data.observed_data["raw_score"], data.posterior_predictive["raw_score"]
    assert float(replicated.mean()) == pytest.approx(float(observed.mean()), abs=0.3)
    az.plot_trace(data, var_names="theta")
    assert len(az.plot_ppc(data).lines) > 20
    plt.close("all")
    with pytest.raises(irt.InputError, match="no student 'nobody'"):
        result.inference_data(students="nobody")
