"""A clustering's folder: its tables, its summary and its report. The report never names a student."""

import json
import math
from importlib.metadata import version
from pathlib import Path

from irt.clustering import charts
from irt.clustering.result import CAN_DO, PARTLY, Clustering
from irt.files import write_csv
from irt.folders import Results
from irt.report.page import Banner, render

TABLES = ("students", "items", "profiles", "classes", "can_do")
REPORT = "report.html"
RESULTS = Results("clustering.json", (*(f"{name}.csv" for name in (*TABLES, "gates")), REPORT))


def write(clustering: Clustering, folder: Path, title: str) -> Path:
    summary = _summary(clustering)
    page = render(
        "clustering.html",
        title=title,
        clustering=clustering,
        summary=summary,
        banner=_banner(clustering),
        charts=charts,
        **({} if clustering.refusal else _tables(clustering)),
    )
    with RESULTS.writing(folder, json.dumps(summary, indent=2)):
        write_csv(clustering.gates, folder / "gates.csv")
        for name in () if clustering.refusal else TABLES:
            if (table := getattr(clustering, name)) is not None:
                write_csv(table.round(8), folder / f"{name}.csv")
        (folder / REPORT).write_text(page, encoding="utf-8")
    return folder / REPORT


def _summary(clustering: Clustering) -> dict:
    solution = clustering.solution
    statistics = {} if clustering.refusal else solution.statistics
    return {
        "method": clustering.method,
        "classes": solution.students.shape[1],
        "fields": solution.items.shape[1],
        "blocked": clustering.refusal or None,
        "notes": clustering.notes,
        "statistics": {name: value if math.isfinite(value) else None for name, value in statistics.items()},
        "seed": solution.unfolded.seed if solution.unfolded else None,
        "vertiscale": version("vertiscale"),
    }


def _banner(clustering: Clustering) -> Banner:
    if clustering.refusal:
        return Banner("block", "Blocked: no classes or fields are given", clustering.refusal)
    warnings = [gate.detail for gate in clustering.solution.gates if gate.verdict == "warn"]
    headline = "Clustered, with warnings" if warnings else "Clustered"
    return Banner("warn" if warnings else "pass", headline, " ".join([*warnings, *clustering.notes]))


def _tables(clustering: Clustering) -> dict:
    """Returns the tables that only the report has."""
    names = clustering.items.groupby("field")["item_id"].agg(", ".join)
    profiles = clustering.profiles.assign(detail=clustering.profiles["field"].map(names).fillna("empty"))
    if (can_do := clustering.can_do) is None:
        return {"profiles": profiles}
    named = can_do.assign(name=[clustering.field_names[number - 1] for number in can_do["field"]])
    listed = named.groupby(["class", "status"])["name"].agg(", ".join).unstack()
    listed = clustering.classes.join(listed, on="class")
    share = f"share:{charts.class_noun(clustering)} "
    profiles = profiles.rename(columns=lambda name: name.replace("class_", share))
    return {"profiles": profiles, "can_do": listed, "limits": (CAN_DO, PARTLY)}
