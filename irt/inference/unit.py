"""The check that the answers, and not the priors, set the scale's unit.

In a fully adaptive test everyone gets about half right, so flat items explain the answers nearly as well as
the true ones. With few responses to each item, the priors' volume then draws all slopes down together. The
chains can converge there, but the mode, which takes no account of volume, stays near the truth.
"""

import numpy as np

from irt.gates import Gate, at_most
from irt.inference.design import Design
from irt.inference.mode import Mode

# A sound posterior is skewed too, so a move must be both this large in the log slope and this many SDs.
_MAX_MOVE, _MAX_SDS = 0.25, 3.0


def unit_gates(design: Design, mode: Mode, means: np.ndarray) -> list[Gate]:
    """Compares the nearest of the chains' `means` with the mode, if log slopes are sampled."""
    slopes = design.bundles[0][[spec.family.slope == "free" for spec in design.specs.values()]]
    slopes = slopes[slopes >= 0]
    if not len(slopes) or design.structure.slope.kind == "flat":
        return []
    move = float(min((means - mode.point)[:, slopes].mean(axis=1), key=abs))
    limit = max(_MAX_MOVE, _MAX_SDS * float(np.linalg.norm(mode.root[slopes].mean(axis=0))))
    detail = f"On average the slopes are {np.exp(move):.2f} times those at the mode."
    if not abs(move) <= limit:
        detail += (
            " The answers hardly fix the scale's unit, as when a fully adaptive test is calibrated from "
            "nothing. Hold calibrated items fixed, or add students or items that are not chosen adaptively."
        )
    return [at_most("unit", abs(move), limit, detail)]
