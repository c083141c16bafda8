import io
import re
import warnings
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from irt.checking import check_fit
from irt.errors import InputError
from irt.gates import Gate
from irt.inference.calibration import calibrate
from irt.inference.options import Options
from irt.models.item import ItemSpec
from irt.report import Report, plots, render_report
from irt.report.item_charts import item_curve, observed_by_item
from irt.responses import Responses
from irt.simulation import draw_items, draw_responses

NAMES = ["$x_$", "分数の計算", "<script>", "d", "e", "f"]


@pytest.fixture(scope="module")
def groups():
    rng = np.random.default_rng(3)
    items = draw_items(rng, NAMES[:4]) + draw_items(rng, NAMES[4:], "grm", 3)
    return {"中1": draw_responses(rng, items, rng.standard_normal(4000))}


@pytest.fixture(scope="module")
def fit(groups):
    return calibrate(groups)


@pytest.fixture(scope="module")
def checks(groups, fit):
    return check_fit(groups, fit)


def texts(figure):
    assert isinstance(figure, Figure)
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # Matplotlib warns of each glyph that it lacks.
        figure.savefig(io.BytesIO(), dpi=40)
    return " ".join(text.get_text() for text in figure.findobj(Text))


@pytest.mark.parametrize("plot", [plots.trace, plots.autocorrelation, plots.forest])
def test_arviz_plots_keep_names_as_text(plot, fit):
    before = dict(plt.rcParams)
    drawn = texts(plot(fit, ["slope[$x_$]", "slope[分数の計算]"]))
    assert "slope[$x_$]" in drawn and "slope[分数の計算]" in drawn and "intercept" not in drawn
    assert dict(plt.rcParams) == before


def test_a_kind_of_parameter_selects_them_all_and_the_default_is_the_worst(fit):
    assert all(f"slope[{name}]" in texts(plots.forest(fit, "slope")) for name in NAMES[::5])
    diagnostics = fit.diagnostics.copy()
    diagnostics.loc["slope[d]", "r_hat"] = np.nan
    assert plots.autocorrelation(replace(fit, diagnostics=diagnostics)).axes[0].get_title() == "slope[d]"
    with pytest.raises(InputError, match="no free parameter 'slop'"):
        plots.trace(fit, ["slop"])


def test_item_and_test_plots(fit, checks, groups):
    assert all(name in texts(plots.item_curves(list(fit.items.values())[:3], checks)) for name in NAMES[:1])
    assert "Score 2" in texts(plots.category_curves(fit.items["e"]))
    assert "Predicted" in texts(plots.raw_scores(checks))
    assert "2 students" in texts(plots.item_map(fit.items, [0.0, 1.0, np.nan]))
    assert "Standard error" in texts(plots.information(checks))


def test_programme_plots(report, pages):
    assert "中1 of 2024" in texts(plots.growth(report.groups, report.matched_growth))
    assert "中2, 2025" in texts(plots.anchors(report.anchors))
    last = report.scores.iloc[-1]
    assert str(last["scaled_score"]) in texts(plots.student(pages(language="ja"), last["student_id"]))


def test_information_of_a_2pl_item_peaks_at_a_quarter_of_its_squared_slope(fit):
    item = fit.items["d"]
    information, error = (axes.lines[0].get_ydata() for axes in plots.information(item).axes)
    # The grid's step of 0.05 misses the peak by at most 0.025.
    assert information.max() == pytest.approx(item.a**2 / 4, rel=0.002)
    assert error.min() == pytest.approx(2 / item.a, rel=0.002)


def test_raw_scores_sum_scores_and_leave_out_the_absent():
    items = ItemSpec("a", scores=(0, 2)), ItemSpec("b", scores=(0, 0.5))
    responses = Responses(items, np.array([[1, 1], [1, -1], [1, 0], [-1, -1]], np.int8))
    bars = plots.raw_scores(responses).axes[0].patches
    assert [(round(bar.get_center()[0], 6), bar.get_height()) for bar in bars] == [(2, 2), (2.5, 1)]


def test_recovery_matches_by_label():
    true = pd.Series({"a": 0.0, "b": 1.0, "c": 5.0})
    assert "bias +0.100 · RMSE 0.100" in texts(plots.recovery(true, (true + 0.1)[::-1]))
    with pytest.raises(InputError, match="one estimate for each"):
        plots.recovery([1, 2], [1, 2, 3])


def test_a_dots_distance_from_the_curve_is_its_residual_even_on_a_short_test(fit, checks):
    for item_id, observed in observed_by_item(checks.curves, "").items():
        item = fit.items[item_id]
        dots = item_curve(item, [observed]).marks[1]
        gap = dots.y - item.expected_category(dots.x) / (item.categories - 1)
        # Linear interpolation between 161 points of the curve is good to this.
        np.testing.assert_allclose(gap, observed.observed - observed.expected, atol=2e-4)


def test_a_fits_report_passes_or_blocks_with_the_fit(fit, checks):
    html = render_report(Report.of_fit(fit, checks=checks))
    assert "<strong>Passed" in html and {"Item curves", "Convergence"} <= set(
        re.findall("<h2.*?>(.*?)</h2>", html)
    )
    unmixed = replace(fit, gates=(*fit.gates[1:], Gate("r_hat", 1.2, 1.01, "block")))
    html = render_report(Report.of_fit(unmixed, checks=checks))
    assert "Blocked by r_hat" in html and re.findall("<h2.*?>(.*?)</h2>", html) == [
        "What this means",
        "Gates",
        "Convergence",
    ]


def test_a_mode_is_not_gated_and_has_no_chains_to_plot(groups):
    mode = calibrate(groups, options=Options(method="map"))
    assert "<strong>Not gated" in render_report(Report.of_fit(mode))
    with pytest.raises(InputError, match="no draws"):
        plots.trace(mode)
