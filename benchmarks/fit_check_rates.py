"""How often the fit checks flag clean data, and how often they catch a planted fault.

python -m benchmarks.fit_check_rates [clean] [faults] [dif] [dif-warnings] [bayesian] [comparison]
    [--replications N]
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from irt.checking import check_fit, compare, mantel_haenszel, person_fit, predictive_checks
from irt.checking.attributes import check_dif
from irt.inference.calibration import calibrate
from irt.inference.options import Options
from irt.responses import MISSING, Responses
from irt.simulation import draw_items, draw_responses, simulate

MODE = Options(method="map")
ALL_PAIRS = 10**6
RANDOM_SHARE = 0.05


def paper(rng, items=30, model="2pl", categories=2):
    return draw_items(rng, [f"I{number}" for number in range(items)], model, categories)


def as_model(responses, model):
    return Responses(tuple(replace(item, model=model) for item in responses.items), responses.categories)


def clean(rng, students=2000, items=30, model="2pl", categories=2):
    return {"all": draw_responses(rng, paper(rng, items, model, categories), rng.normal(size=students))}


def with_blanks(rng, groups, share=0.15):
    for responses in groups.values():
        responses.categories[rng.random(responses.categories.shape, np.float32) < share] = MISSING
    return groups


def linked_grades_with_blanks(rng):
    tests = simulate(waves=1, students=700, seed=int(rng.integers(2**31))).tests
    return with_blanks(rng, {grade: test for (_, grade), test in tests.items()})


def banked(rng, bank_students=300):
    """Every item is held at its value in an earlier, small calibration."""
    items = paper(rng)
    sizes = {"bank": bank_students, "all": 2000}
    return {label: draw_responses(rng, items, rng.normal(size=size)) for label, size in sizes.items()}


def guessing(rng, students=2000):
    """I0 is hard, sharp and guessed right one time in four. It is fitted as a 2PL like the rest."""
    items = paper(rng)
    items[0] = replace(items[0], model="3pl", slope=2.5, intercepts=(-2.5,), c=0.25)
    return {"all": as_model(draw_responses(rng, items, rng.normal(size=students)), "2pl")}


def guessing_everywhere(rng, students=2000):
    return {"all": as_model(clean(rng, students, model="3pl")["all"], "2pl")}


def duplicate(rng, students=2000):
    """I1 repeats I0."""
    groups = clean(rng, students)
    groups["all"].categories[:, 1] = groups["all"].categories[:, 0]
    return groups


def random_responders(rng, students=2000):
    """The first rows toss a coin for every answer."""
    groups = clean(rng, students)
    rows = groups["all"].categories[: int(RANDOM_SHARE * students)]
    rows[:] = rng.integers(2, size=rows.shape)
    return groups


def flat_rasch_item(rng, students=2000):
    """I0 has a third of the slope that the model gives it."""
    items = paper(rng, model="rasch")
    items[0] = replace(items[0], slope=1 / 3, intercepts=(0.0,))
    return {"all": draw_responses(rng, items, rng.normal(size=students))}


def biased(rng, bias=0.8, model="2pl", categories=2, students=1000):
    """Focal students are half an SD weaker, and I0 is a further `bias` logits harder for them."""
    items = paper(rng, 30, model, categories)
    harder = [replace(items[0], intercepts=tuple(np.subtract(items[0].intercepts, bias))), *items[1:]]
    return {
        "reference": draw_responses(rng, items, rng.normal(size=students)),
        "focal": draw_responses(rng, harder, rng.normal(-0.5, size=students)),
    }


def biased_with_blanks(rng):
    return with_blanks(rng, biased(rng))


def share_below(p, level):
    return (p.dropna() < level).mean()


def checked(groups):
    bank = calibrate({"bank": groups.pop("bank")}, options=MODE).items if "bank" in groups else None
    fit = calibrate(groups, fixed=bank, options=MODE)
    checks = check_fit(groups, fit, worst_pairs=ALL_PAIRS)
    return fit, checks, {gate.name: gate for gate in checks.gates}


def false_alarms(design, rng):
    _, checks, gates = checked(design(rng))
    misfit = [gate for name, gate in gates.items() if name != "reliability"]
    return {
        "items p<.05": share_below(checks.items["p"], 0.05),
        "pairs p<.05": share_below(checks.pairs["p"], 0.05),
        "students p<.01": checks.groups["misfitting_share"].mean(),
        "raw scores p<.05": share_below(checks.groups["raw_score_p"], 0.05),
        "infit outside .9-1.1": (abs(checks.items["infit"] - 1) > 0.1).mean(),
        "outfit outside .8-1.2": (abs(checks.items["outfit"] - 1) > 0.2).mean(),
        "any item significant": gates["item_fit"].value > 0,
        "any pair significant": gates["local_dependence"].value > 0,
        "any warning": any(gate.verdict == "warn" for gate in misfit),
    }


def catches(design, rng):
    groups = design(rng)
    fit, checks, gates = checked(groups)
    first, pair = checks.items.iloc[0], checks.pairs.iloc[0]
    students = person_fit(groups, fit)["p"]
    return {
        **{f"{name} warns": gate.verdict == "warn" for name, gate in gates.items() if name != "reliability"},
        "I0 p<.05": first["p"] < 0.05,
        "I0 flagged": first["flagged"],
        "I0 infit>1.1": first["infit"] > 1.1,
        "I0 outfit>1.2": first["outfit"] > 1.2,
        "I0-I1 flagged": pair["flagged"] and (pair["item_1"], pair["item_2"]) == ("I0", "I1"),
        "first rows p<.01": share_below(students[: int(RANDOM_SHARE * len(students))], 0.01),
        "raw scores p<.05": share_below(checks.groups["raw_score_p"], 0.05),
    }


def dif_rates(design, rng):
    groups = design(rng)
    pooled = Responses(groups["focal"].items, np.vstack([part.categories for part in groups.values()]))
    attribute = np.repeat(list(groups), [len(part) for part in groups.values()])
    table = mantel_haenszel(pooled, attribute, reference="reference")
    first, rest = table.iloc[0], table.iloc[1:]
    return {
        "I0 p<.05": first["p"] < 0.05,
        "I0 B or C": first["category"] in ("B", "C"),
        "I0 log odds ratio": first["log_odds_ratio"],
        "others p<.05": share_below(rest["p"], 0.05),
        "others B or C": rest["category"].isin(["B", "C"]).mean(),
    }


def dif_warnings(design, rng):
    """Each grade has 30 items. The first is `bias` logits harder for the first value of an attribute."""
    grades, size, values, gap, bias, model = design
    groups, attributes = {}, {}
    for grade in map(str, range(grades)):
        items, value = paper(rng, model=model), np.arange(size * values) % values
        theta = rng.normal(size=len(value)) - gap * (value == 0)
        groups[grade] = draw_responses(rng, items, theta)
        harder = theta[value == 0] - bias / items[0].slope
        groups[grade].categories[value == 0, :1] = draw_responses(rng, items[:1], harder).categories
        attributes[grade] = pd.DataFrame({"first": value.astype(str)})
    table, (gate,) = check_dif(groups, attributes, 30)
    return {
        "warned": gate.verdict == "warn",
        "I0 named": "I0 in grade" in gate.detail,
        "any in class C": (table["category"] == "C").any(),
    }


def bayesian_rates(design, rng):
    groups = design(rng)
    checks = predictive_checks(groups, calibrate(groups), draws=100)
    items = checks.items[checks.items["statistic"] == "item_rest_correlation"]
    students = checks.students["p"]
    return {
        "item-rest p outside .025-.975": (abs(items["p"] - 0.5) > 0.475).mean(),
        "pairs p outside .025-.975": (abs(checks.pairs["p"] - 0.5) > 0.475).mean(),
        "students p<.05": share_below(students, 0.05),
        "raw scores p<.05": share_below(checks.groups["raw_score_p"], 0.05),
        "I0-I1 p<.025": checks.pairs["p"][0] < 0.025,
        "first rows p<.05": share_below(students[: int(RANDOM_SHARE * len(students))], 0.05),
    }


def preferences(design, rng):
    truth, rival, categories, students = design
    responses = clean(rng, students, 20, truth, categories)["all"]
    fits = {model: calibrate({"all": as_model(responses, model)}) for model in (truth, rival)}
    table = compare({"all": responses}, fits, draws=200)
    return {
        "truth preferred": table["model"][0] == truth,
        "by over 2 SE": table["model"][0] == truth
        and -table["difference"][1] > 2 * table["difference_se"][1],
        "unreliable students": table["unreliable"].sum(),
    }


STUDIES = {
    "clean": (
        false_alarms,
        50,
        {
            "2PL 200 x 30": partial(clean, students=200),
            "2PL 2,000 x 30": clean,
            "2PL 20,000 x 10": partial(clean, students=20_000, items=10),
            "Rasch 2,000 x 30": partial(clean, model="rasch"),
            "3PL 2,000 x 30": partial(clean, model="3pl"),
            "GRM 1,000 x 20 x 5": partial(clean, students=1000, items=20, model="grm", categories=5),
            "3 grades of 700, 15% blank": linked_grades_with_blanks,
            "2,000 on a bank of 300": banked,
        },
    ),
    "faults": (
        catches,
        50,
        {
            "guessing on I0": guessing,
            "guessing everywhere": guessing_everywhere,
            "I1 duplicates I0": duplicate,
            "random responders": random_responders,
            "flat I0 under Rasch": flat_rasch_item,
            "I0 biased": biased,
        },
    ),
    "dif": (
        dif_rates,
        200,
        {
            "2PL, no bias": partial(biased, bias=0),
            "2PL, 0.8 logits": biased,
            "2PL, 0.8 logits, 15% blank": biased_with_blanks,
            "GRM, 0.8 logits": partial(biased, model="grm", categories=4),
        },
    ),
    "dif-warnings": (
        dif_warnings,
        200,
        {
            "2 x 500": (1, 500, 2, 0, 0, "2pl"),
            "2 x 500, 1 SD apart": (1, 500, 2, 1, 0, "2pl"),
            "2 x 500, 1 SD apart, 3PL": (1, 500, 2, 1, 0, "3pl"),
            "3 grades of 2 x 60": (3, 60, 2, 0.3, 0, "2pl"),
            "8 x 40": (1, 40, 8, 0.3, 0, "2pl"),
            "2 x 500, 1 logit": (1, 500, 2, 0, 1, "2pl"),
            "2 x 500, 0.5 SD apart, 1 logit": (1, 500, 2, 0.5, 1, "2pl"),
            "2 x 500, 1 logit, 3PL": (1, 500, 2, 0, 1, "3pl"),
        },
    ),
    "bayesian": (
        bayesian_rates,
        5,
        {
            "clean": clean,
            "guessing everywhere": guessing_everywhere,
            "I1 duplicates I0": duplicate,
            "random responders": random_responders,
        },
    ),
    "comparison": (
        preferences,
        5,
        {
            "2PL against 1PL": ("2pl", "1pl", 2, 1000),
            "1PL against 2PL": ("1pl", "2pl", 2, 1000),
            "3PL against 2PL": ("3pl", "2pl", 2, 3000),
            "2PL against 3PL": ("2pl", "3pl", 2, 3000),
            "GRM against GPCM": ("grm", "gpcm", 4, 1000),
            "GPCM against GRM": ("gpcm", "grm", 4, 1000),
        },
    ),
}


def rates(measure, design, replications):
    results = [measure(design, np.random.default_rng(seed)) for seed in range(replications)]
    return pd.DataFrame(results).astype(float).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    parser.add_argument("--replications", type=int)
    arguments = parser.parse_args()
    for study in arguments.studies:
        measure, replications, designs = STUDIES[study]
        replications = arguments.replications or replications
        table = pd.DataFrame({name: rates(measure, design, replications) for name, design in designs.items()})
        print(f"\n{study}, {replications} replications\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
