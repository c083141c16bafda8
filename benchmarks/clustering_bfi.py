"""Unfolding of the Big Five items with 2 classes and 6 fields, on successive sets of 500 rows.

python benchmarks/clustering_bfi.py RESPONSES.csv [SET...]

The file holds `student_id` and the complete cases of `bfi` from the R package psych.
"""

import sys
import time

import numpy as np
import pandas as pd

from irt.clustering import cluster

ROWS = 500


def measure(frame):
    began = time.process_time()
    found = cluster(frame, "unfolding", classes=2, fields=6)
    unfolded = found.solution.unfolded
    last = unfolded.attempts.iloc[-1]
    print(
        f"{last['iterations']} iterations a chain, R-hat {last['r_hat']:.4f}, ESS {last['ess']:.0f}, "
        f"{last['divergences']} divergences, {time.process_time() - began:.0f} CPU s"
    )
    print("Peaks' log masses:", unfolded.peaks["log_mass"].round(1).tolist())
    for points, centres in zip(unfolded.mode_points, unfolded.mode_centres, strict=True):
        gaps = np.abs(np.diff(np.linalg.norm(points[:, None] - centres, axis=-1)))[:, 0]
        widest = ", ".join(f"{found.item_ids[item]} {gaps[item]:.1f}" for item in np.argsort(-gaps)[:5])
        print(f"A mode whose classes differ most on {widest}")
    print(found.refusal or " | ".join(found.items.groupby("field")["item_id"].agg(" ".join)), flush=True)


if __name__ == "__main__":
    responses = pd.read_csv(sys.argv[1])
    for end in (int(number) * ROWS for number in sys.argv[2:] or range(1, 5)):
        print(f"Rows {end - ROWS + 1} to {end}: ", end="")
        measure(responses[end - ROWS : end])
