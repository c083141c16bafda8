"""How often each family passes the default gate: python -m benchmarks.convergence [TESTS] [MODEL...]"""

import sys
from collections import Counter

import numpy as np

from irt import calibrate, simulate
from irt.models import FAMILIES

if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    for model in sys.argv[2:] or FAMILIES:
        design = {"students": 2000, "items": 30, "categories": 4 if FAMILIES[model].polytomous else 2}
        fits = []
        for seed in range(count):
            (test,) = simulate(grades=1, waves=1, model=model, seed=seed, **design).tests.values()
            fits.append(calibrate({"all": test}))
            print(model, seed, fits[-1].promotable, fits[-1].attempts[-1], file=sys.stderr, flush=True)
        last = [fit.attempts[-1] for fit in fits]
        print(
            f"{model}: {sum(fit.promotable for fit in fits)} of {count} pass;",
            f"median {np.median([attempt.draws for attempt in last]):.0f} draws a chain;",
            dict(Counter(attempt.sampler for attempt in last)),
            flush=True,
        )
