"""A clustering's folder."""

import json
import math
from importlib.metadata import version
from pathlib import Path

from irt.clustering.report import render
from irt.clustering.result import Clustering
from irt.files import write_csv
from irt.folders import Results

TABLES = ("students", "items", "profiles", "classes", "can_do")
REPORT = "report.html"
RESULTS = Results("clustering.json", (*(f"{name}.csv" for name in (*TABLES, "gates")), REPORT))


def write(clustering: Clustering, folder: Path, title: str) -> Path:
    page = render(clustering, title)
    with RESULTS.writing(folder, json.dumps(_summary(clustering), indent=2)):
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
