"""Whether `model: auto` keeps a long scale straight: python -m benchmarks.model_choice [DATA SETS] [SKEW...]

Five grades are 0.5 SD apart, so the top one's true mean is 2. Papers have 40 items, 12 of them shared with
each neighbouring grade. The fit is the mode of all grades together, under the models that were chosen.
"""

import sys
from itertools import product

import pandas as pd

from irt import Options, calibrate, choose_models, simulate

PAPERS = {
    "no guessing": {},
    "guessing 0.2": {"guessing": 0.2},
    "guessing 0.33": {"guessing": 0.33},
    "guessing 0.25, 40% open": {"guessing": 0.25, "open_share": 0.4},
}


def outcome(seed, grades=5, **scenario):
    truth = simulate(grades=grades, waves=1, items=40, anchors=12, seed=seed, **scenario)
    tests = {grade: test for (_, grade), test in truth.tests.items()}
    tests, options, _ = choose_models(tests, options=Options(method="map"))
    fit = calibrate(tests, options=options)
    top, true_mean = list(fit.groups.values())[-1], truth.groups["mean"].iloc[-1]
    guessed = [(item.c > 0, truth.items[key].c > 0) for key, item in fit.items.items()]
    return {
        "mean": top.mean,
        "sd": top.sd,
        "covers": abs(top.mean - true_mean) < 1.96 * top.mean_se,
        "any 3PL": any(chosen for chosen, _ in guessed),
        "items right": sum(chosen == true for chosen, true in guessed) / len(guessed),
    }


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    for skew, students, paper in product(map(float, sys.argv[2:] or (0, 1)), (300, 1500), PAPERS):
        runs = pd.DataFrame(
            outcome(seed, students=students, skew=skew, **PAPERS[paper]) for seed in range(count)
        )
        print(
            f"skew {skew:g}, {students} a grade, {paper}: top mean {runs['mean'].mean():.2f}",
            f"+- {runs['mean'].sem():.2f}, SD {runs['sd'].mean():.2f}; covers in {runs['covers'].sum()} and",
            f"3PL in {runs['any 3PL'].sum()} of {count}; {runs['items right'].mean():.0%} of items right",
            flush=True,
        )
