"""Unfolding of the Big Five items with 2 classes and 6 fields, on successive sets of 500 rows.

python benchmarks/clustering_bfi.py RESPONSES.csv [SETS]

The file holds `student_id` and the complete cases of `bfi` from the R package psych.
"""

import sys
import time

import pandas as pd

from irt.clustering import cluster

ROWS = 500


def measure(frame):
    began = time.process_time()
    found = cluster(frame, "unfolding", classes=2, fields=6)
    last = found.solution.unfolded.attempts.iloc[-1]
    print(
        f"{last['iterations']} iterations a chain, R-hat {last['r_hat']:.4f}, ESS {last['ess']:.0f}, "
        f"{last['divergences']} divergences, {time.process_time() - began:.0f} CPU s"
    )
    print(found.refusal or " | ".join(found.items.groupby("field")["item_id"].agg(" ".join)), flush=True)


if __name__ == "__main__":
    responses = pd.read_csv(sys.argv[1])
    for number in range(int(sys.argv[2]) if sys.argv[2:] else 4):
        print(f"Rows {number * ROWS + 1} to {(number + 1) * ROWS}: ", end="")
        measure(responses[number * ROWS : (number + 1) * ROWS])
