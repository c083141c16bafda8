"""The report's plots, and a few more for analysts. Each function returns a Matplotlib figure.

Wherever a function takes `items`, that is one `Item`, a list of them, or a mapping such as `fit.items`.
Wherever it takes `parameters`, those are full names such as `slope[M1]`, or kinds such as `slope`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from irt.errors import InputError
from irt.inference.result import Fit
from irt.models.item import Item
from irt.report import item_charts
from irt.report.content import with_text_labels
from irt.report.figures import draw, with_plain_text
from irt.report.gate_tables import worst_first
from irt.report.growth_charts import growth_charts
from irt.responses import MISSING, Responses

if TYPE_CHECKING:
    from irt.checking import FitChecks
    from irt.report.students import StudentPages

Items = Item | Iterable[Item] | Mapping[str, Item]
_MOST_PARAMETERS = 200


def _listed(items: Items) -> list[Item]:
    if isinstance(items, Item):
        return [items]
    return list(items.values() if isinstance(items, Mapping) else items)


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    absent = {name: value for name, value in (("wave", ""), ("grade", "all")) if name not in table}
    return with_text_labels(table.assign(**absent))


def growth(groups: pd.DataFrame, matched_growth: pd.DataFrame | None = None) -> Figure:
    """Draws the means in `groups` (groups.csv). `matched_growth` (matched_growth.csv) joins the cohorts."""
    matched = None if matched_growth is None else with_text_labels(matched_growth)
    return draw(growth_charts(_labelled(groups), matched))


def anchors(table: pd.DataFrame) -> Figure:
    """Draws the shift of each anchor in `table` (anchors.csv)."""
    return draw(item_charts.anchor_charts(_labelled(table)))


def item_curves(items: Items, checks: FitChecks | None = None) -> Figure:
    """Draws the expected score on each of `items`. The fit's `checks` add the observed proportions."""
    groups, flagged = [], set()
    if checks is not None:
        parts = checks.curves.groupby("group", sort=False)
        groups = [item_charts.observed_by_item(rows, label * (len(parts) > 1)) for label, rows in parts]
        flagged = set(checks.items.loc[checks.items["flagged"], "item_id"])
    charts = []
    for item in _listed(items):
        own = [group[item.item_id] for group in groups if item.item_id in group]
        charts.append(item_charts.item_curve(item, own, item.item_id in flagged))
        charts[-1].x.label, charts[-1].y.label = item_charts.ABILITY, "Expected share"
    return draw(charts)


def category_curves(items: Items) -> Figure:
    """Draws the probability of each score on each of `items`."""
    return draw([item_charts.category_curves(item) for item in _listed(items)])


def information(items: Items | FitChecks) -> Figure:
    """Draws information and standard error: of `items` as one test or, given checks, of each group's test."""
    from irt.checking import FitChecks

    if isinstance(items, FitChecks):
        return draw(item_charts.information_charts(items.information))
    listed = _listed(items)
    theta = np.linspace(*item_charts.span(listed), 161 if listed else 0)
    values = {"group": "", "theta": theta, "information": sum(item.information(theta) for item in listed)}
    return draw(item_charts.information_charts(pd.DataFrame(values)))


def item_map(items: Items, theta: ArrayLike) -> Figure:
    """Draws the difficulties of `items` and the students' abilities `theta` on one axis."""
    chart = item_charts.item_map("Items against students", _listed(items), np.asarray(theta, float))
    chart.size = (640, 340)
    return draw([chart])


def raw_scores(source: Responses | Mapping[str, Responses] | FitChecks) -> Figure:
    """Draws histograms of raw scores. `source` is one test's responses, or a mapping of them by label.

    Given a fit's checks instead, it draws the summed categories against the model's prediction.
    """
    if isinstance(source, Responses):
        source = {"Raw scores": source}
    if isinstance(source, Mapping):
        return draw([item_charts.raw_score_chart(label, _score_counts(own)) for label, own in source.items()])
    sizes, counts = source.groups.set_index("group")["n"], source.raw_scores.groupby("group", sort=False)
    return draw([item_charts.raw_score_chart(label, own, sizes[label]) for label, own in counts])


def _score_counts(responses: Responses) -> pd.DataFrame:
    total = np.zeros(len(responses))
    for item, categories in zip(responses.items, responses.categories.T, strict=True):
        total += np.where(categories == MISSING, 0, np.take(item.scores, categories))
    scores, counts = np.unique(
        total[(responses.categories != MISSING).any(axis=1)].round(8), return_counts=True
    )
    return pd.DataFrame({"score": scores, "observed": counts})


def recovery(
    true: ArrayLike, estimated: ArrayLike, se: ArrayLike | None = None, title: str = "Recovery"
) -> Figure:
    """Draws the `estimated` values against the `true` ones of a simulation, under `title`.

    The standard errors `se` add 95% intervals and their coverage. Series are matched by their labels.
    """
    if isinstance(true, pd.Series):
        estimated = estimated.reindex(true.index) if isinstance(estimated, pd.Series) else estimated
        se = se.reindex(true.index) if isinstance(se, pd.Series) else se
    x, y = np.asarray(true, float), np.asarray(estimated, float)
    if x.shape != y.shape or not np.isfinite(x + y).any():
        raise InputError(
            "Recovery needs one estimate for each true value, in the same order or with the same labels."
        )
    errors = None if se is None else np.broadcast_to(np.asarray(se, float), x.shape).ravel()
    return draw([item_charts.recovery_chart(title, x.ravel(), y.ravel(), errors)])


def student(pages: StudentPages, student_id: str) -> Figure:
    """Draws the scores over time that `pages` hold for `student_id`, with their likely ranges."""
    return pages.chart(student_id).figure()


def trace(fit: Fit, parameters: Sequence[str] | None = None) -> Figure:
    """Draws each chain of `fit`, for `parameters` or else for the six that converged worst."""
    draws = _draws(fit, parameters, 6)
    return _through_arviz("plot_trace", draws, compact=False, figsize=(11, 1.7 * len(draws)))


def autocorrelation(fit: Fit, parameters: Sequence[str] | None = None) -> Figure:
    """Draws the autocorrelation in `fit`, for `parameters` or else for the six that converged worst."""
    draws = _draws(fit, parameters, 6)
    rows, columns = math.ceil(len(draws) / 3), min(len(draws), 3)
    size = 3.6 * columns, 2.2 * rows
    return _through_arviz(
        "plot_autocorr", draws, combined=True, max_lag=40, textsize=9, grid=(rows, columns), figsize=size
    )


def forest(fit: Fit, parameters: Sequence[str] | None = None) -> Figure:
    """Draws 95% highest-density intervals of `fit`, for `parameters` or the thirty that converged worst."""
    draws = _draws(fit, parameters, 30)
    size = 7, 1 + 0.25 * len(draws)
    return _through_arviz(
        "plot_forest", draws, combined=True, hdi_prob=0.95, markersize=4, textsize=9, figsize=size
    )


def _draws(fit: Fit, parameters: Sequence[str] | None, worst: int) -> dict[str, np.ndarray]:
    if fit.draws is None:
        raise InputError("This fit is a mode and has no draws to plot. Fit with the method mcmc.")
    names = list(fit.covariance.index)
    if parameters is None:
        chosen = list(worst_first(fit.diagnostics).index[:worst])
    else:
        chosen = []
        for wanted in [parameters] if isinstance(parameters, str) else parameters:
            if not (found := [name for name in names if wanted in (name, name.partition("[")[0])]):
                raise InputError(f"The fit has no free parameter {wanted!r}. Names look like {names[0]!r}.")
            chosen += found
    if not 0 < len(chosen) <= _MOST_PARAMETERS:
        raise InputError(f"A figure holds 1 to {_MOST_PARAMETERS} parameters, not {len(chosen)}.")
    return {name: fit.draws[..., names.index(name)] for name in chosen}


def _through_arviz(plot: str, draws: dict[str, np.ndarray], **options: Any) -> Figure:
    from irt.inference.arviz_loader import az

    options |= {"backend": "matplotlib", "backend_kwargs": {"layout": "constrained"}, "show": False}
    # ArviZ would otherwise draw only the first forty.
    with az.rc_context({"plot.max_subplots": None}):
        return with_plain_text(
            lambda: np.ravel(getattr(az, plot)(az.convert_to_dataset(draws), **options))[0].figure
        )
