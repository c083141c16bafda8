"""A clustering's report. It names items, and never a student."""

from importlib.metadata import version

import pandas as pd

from irt.clustering import charts
from irt.clustering.result import CAN_DO, PARTLY, Clustering
from irt.clustering.solution import Unfolded
from irt.report.page import Section, Verdict, details, facts, number, paragraph, plots, render_page, table
from irt.report.sections import convergence_section, gates_section

_STATISTICS = {
    "log_likelihood": "Log-likelihood",
    "chi_square": "Chi-square",
    "df": "Degrees of freedom",
    **{name: name.upper() for name in ("nfi", "rfi", "ifi", "tli", "cfi", "rmsea", "aic", "caic", "bic")},
    "peak": "Answer at no distance",
    "noise": "Residual SD",
    "class_spread": "SD within a class",
    "field_spread": "SD within a field",
}


def render(clustering: Clustering, title: str) -> str:
    solution, unfolded = clustering.solution, clustering.solution.unfolded
    sections = [] if clustering.refusal else _results(clustering)
    provenance = {"Vertiscale": version("vertiscale")}
    if unfolded:
        sections += [
            _modes(unfolded, clustering),
            convergence_section(unfolded.diagnostics, unfolded.attempts),
        ]
        provenance["Seed"] = str(unfolded.seed)
    summary = {
        "Method": clustering.method.capitalize(),
        "Students": f"{len(solution.students):,}",
        "Items": f"{len(solution.items):,}",
        "Ranks" if clustering.method == "ranklustering" else "Classes": str(solution.students.shape[1]),
        "Fields": str(solution.items.shape[1]),
    }
    return render_page(
        title, [*sections, gates_section(clustering.gates)], _verdict(clustering), provenance, summary
    )


def _verdict(clustering: Clustering) -> Verdict:
    if clustering.refusal:
        return Verdict("block", "Blocked: no classes or fields are given", clustering.refusal)
    warnings = [gate.detail for gate in clustering.solution.gates if gate.verdict == "warn"]
    headline = "Clustered, with warnings" if warnings else "Clustered"
    return Verdict("warn" if warnings else "pass", headline, " ".join([*warnings, *clustering.notes]))


def _results(clustering: Clustering) -> list[Section]:
    noun = charts.class_noun(clustering)
    sizes = {
        "class": noun,
        "students": "Students",
        "membership": "Summed membership",
        "expected_score": "Expected score",
    }
    return [
        _profiles(clustering),
        Section(
            "Answers and profiles",
            [plots([charts.response_map(clustering), charts.field_profiles(clustering)])],
        ),
        Section("Joint map", [plots([charts.joint_map(clustering)])] if clustering.solution.unfolded else []),
        Section(f"Students by {noun.lower()}", [table(clustering.classes, sizes, digits=1)]),
        _fit(clustering),
    ]


def _profiles(clustering: Clustering) -> Section:
    noun = charts.class_noun(clustering)
    names = clustering.items.groupby("field")["item_id"].agg(", ".join)
    rows = clustering.profiles.assign(detail=clustering.profiles["field"].map(names).fillna("empty"))
    classes = {f"class_{number}": f"{noun} {number}" for number in clustering.classes["class"]}
    headers = {"field": "Field", "detail": "Items", **classes}
    if (can_do := clustering.can_do) is None:
        return Section(
            "How each class answers", [table(rows, headers)], "The mean answer to the items of each field."
        )
    listed = can_do.astype({"field": "str"}).groupby(["class", "status"])["field"].agg(", ".join).unstack()
    statuses = {"class": noun, "can do": "Can do fields", "partly": "Partly", "not yet": "Not yet"}
    indices = {
        "field": "Field",
        "slope": "Largest step",
        "slope_rank": f"Up from {noun.lower()}",
        "location": "Value nearest 0.5",
        "location_rank": f"At {noun.lower()}",
    }
    blocks = [
        table(rows, headers, shade=classes),
        table(listed.reset_index(), statuses),
        details("Slope and location of each field", table(rows, indices)),
    ]
    intro = (
        f"The chance that a student of each {noun.lower()} gets an item of each field right. "
        f"“Can do” is {CAN_DO:.0%} or more, and “partly” is {PARTLY:.0%} or more."
    )
    return Section(f"What each {noun.lower()} can do", blocks, intro)


def _fit(clustering: Clustering) -> Section:
    statistics = pd.Series(clustering.statistics).dropna()
    shown = {
        label: number(statistics[name], 3 if abs(statistics[name]) < 10 else 1)
        for name, label in _STATISTICS.items()
        if name in statistics
    }
    blocks = [facts(shown)]
    if len(clustering.candidates) > 1:
        tried = clustering.candidates
        best = tried.sort_values("criterion").groupby(tried["classes"].isna()).head(10)
        headers = {"classes": "Classes", "fields": "Fields", "criterion": "Criterion (lower is better)"}
        blocks.append(details("The best sizes that were tried", table(best, headers, digits=1)))
    return Section("Fit", blocks)


def _modes(unfolded: Unfolded, clustering: Clustering) -> Section:
    blocks = []
    if len(unfolded.mode_points) > 1:
        blocks.append(plots(charts.mode_maps(unfolded, clustering.item_ids)))
    if len(unfolded.peaks) > 1:
        headers = {"peak": "Peak", "log_mass": "Log mass against the best", "sampled": "A chain started here"}
        peaks = unfolded.peaks.assign(sampled=unfolded.peaks["sampled"].map({True: "yes", False: "no"}))
        blocks += [
            paragraph("The search found more than one peak near the top."),
            table(peaks, headers, digits=1),
        ]
    return Section("Modes of the posterior", blocks)
