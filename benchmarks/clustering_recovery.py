"""How well unfolding recovers planted classes and fields.

python -m benchmarks.clustering_recovery [DATA_SETS]

Each data set has 500 students, 25 items, 3 classes and 4 fields. `ceiling` is the accuracy of the classifier
that knows the true parameters.
"""

import sys

import pandas as pd

from irt.clustering import cluster
from tests.clustering.planted import agreement, simulate_unfolding


def measure(seed):
    planted = simulate_unfolding(seed=seed)
    found = cluster(planted.frame, "unfolding", classes=3, fields=4)
    classes = agreement(planted.classes, found.students["class"])
    row = {
        "ceiling": (planted.best_classes() == planted.classes).mean(),
        "accuracy": classes.accuracy,
        "kappa": classes.kappa,
        "exact_fields": agreement(planted.fields, found.items["field"]).accuracy == 1,
        "iterations": found.solution.unfolded.attempts["iterations"].iloc[-1],
    }
    print(seed, ", ".join(f"{name} {value:.4g}" for name, value in row.items()), flush=True)
    return row


if __name__ == "__main__":
    rows = pd.DataFrame([measure(seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 10)])
    print(rows.astype(float).agg(["mean", "min", "max"]).round(3))
