"""A clustering's folder."""

import json
import math
from importlib.metadata import version
from pathlib import Path

from irt.clustering.report import render
from irt.clustering.result import Clustering
from irt.errors import InputError
from irt.files import write_csv

RESULTS = ("students", "items", "profiles", "classes", "can_do")
SUMMARY, REPORT = "clustering.json", "report.html"
FILES = (*(f"{name}.csv" for name in (*RESULTS, "gates")), REPORT)


def require_free(folder: Path, *inputs: Path | None) -> None:
    """Only an earlier clustering is replaced: a programme and a fit have an items.csv of their own."""
    if any(path.exists() and not path.is_dir() for path in (folder, *folder.parents)):
        raise InputError(f"{folder} is a file, or lies under one. The results need a folder.")
    present = [name for name in FILES if (folder / name).exists()]
    if (folder / SUMMARY).exists():
        read = {path.resolve() for path in inputs if path}
        present = [name for name in present if (folder / name).resolve() in read]
    if present:
        raise InputError(
            f"The results would replace {', '.join(present)} in {folder}. Choose another folder."
        )


def write(clustering: Clustering, folder: Path, title: str) -> Path:
    require_free(folder)
    page = render(clustering, title)
    folder.mkdir(parents=True, exist_ok=True)
    # Tables of an earlier run must never be left beside this one's report.
    for name in FILES:
        (folder / name).unlink(missing_ok=True)
    (folder / SUMMARY).write_text(json.dumps(_summary(clustering), indent=2) + "\n", encoding="utf-8")
    write_csv(clustering.gates, folder / "gates.csv")
    for name in () if clustering.refusal else RESULTS:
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
