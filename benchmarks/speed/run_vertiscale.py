import importlib

import numpy as np
from protocol import CALIBRATION_SAMPLE, given, timed

from irt import ItemSpec, Options, Responses, abilities, calibrate

group, answers, model, task = given()
scores = tuple(map(float, range(answers.max() + 1)))
responses = Responses(tuple(ItemSpec(f"I{j:03}", model, scores) for j in range(answers.shape[1])), answers)
if task == "posterior":
    importlib.import_module("irt.inference.sampling")  # Imports are outside every contender's time.


def slopes():
    groups = {str(label): responses.of_students(group == label) for label in np.unique(group)}
    fit = calibrate(groups, options=Options(method="map" if task == "mode" else "mcmc"))
    assert all(gate.verdict != "block" for gate in fit.gates), fit.gates
    return [fit.items[item_id].a for item_id in responses.item_ids]


if task == "wle":
    sample = {"all": responses.of_students(slice(CALIBRATION_SAMPLE))}
    items = calibrate(sample, options=Options(method="map", priors="flat")).items
    timed(lambda: abilities(responses, items).theta)
else:
    timed(slopes)
