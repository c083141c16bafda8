import mirt
from mirt.multigroup import fit_multigroup
from protocol import CALIBRATION_SAMPLE, given, timed

group, answers, model, task = given()
answers, model = answers.astype(int), model.upper()

if task == "wle":
    fit = mirt.fit_mirt(answers[:CALIBRATION_SAMPLE], model)
    timed(lambda: mirt.fscores(fit, answers, method="WLE", n_jobs=-1).theta)
elif group.any():
    timed(
        lambda: (
            fit_multigroup(answers, group, model, "strict")
            .model.get_group_model(0)
            .parameters["discrimination"]
        )
    )
else:
    timed(lambda: mirt.fit_mirt(answers, model).model.parameters["discrimination"])
