"""How well screening, the link and its error do on simulated programmes. docs/scale.md gives the results.

python -m benchmarks.linking_studies [STUDY...] [--replications N]
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.linking_designs import (
    MODE,
    History,
    by_wave,
    cut,
    disturbed,
    history_of,
    ring_of_booklets,
    unequal_chain,
    with_position_effect,
)
from data_checks import DataLimits, check_identity, check_wave
from irt import Blocked
from irt.checking.keys import key_gates
from irt.files import read_dataset
from irt.gates import blocking
from irt.inference.options import Options
from irt.linking import LinkLimits, trend_gates
from irt.scoring import Scale, trend_table
from irt.scoring.abilities import abilities
from irt.simulation import simulate

SAMPLED = Options()
NO_TREND_LIMIT = LinkLimits(max_trend=100)
TIMSS = Path(__file__).resolve().parents[2] / "shared" / "data" / "timss2011_grade4_austria"
IN_SDS = Scale(mean=0, sd=1, decimals=3).pinned()


def first_to_last(simulation, history):
    """Each grade's published trend over the whole programme, beside the truth."""
    waves, grades = (list(simulation.groups[name].unique()) for name in ("wave", "grade"))
    trend = trend_table(history.populations, history.errors, IN_SDS, waves=waves, grades=grades)
    trend = trend[(trend.from_wave == waves[0]) & (trend.to_wave == waves[-1])]
    means = simulation.groups.pivot(index="grade", columns="wave", values="mean")
    return trend.assign(truth=trend.grade.map(means[waves[-1]] - means[waves[0]]))


def drift(seeds, screening=True, grades=1, items=30):
    """Three of the top grade's 15 anchors become a logit easier, in a cohort that is 0.2 SD better."""
    found, others, trends = [], [], []
    for seed in seeds:
        sound = simulate(grades=grades, waves=2, students=1000, items=items, anchors=15, trend=0.2, seed=seed)
        simulation, leaked = disturbed(sound, seed, leaked=3)
        history = history_of(simulation, screening=screening)
        dropped = history.waves["2025"].anchors.table.set_index("item_id").status == "dropped"
        found.append(dropped[leaked].to_numpy())
        others.append(dropped.drop(leaked).mean())
        trends.append(first_to_last(simulation, history).tail(1))
    trend = pd.concat(trends)
    return {
        "each dropped": np.mean(found, axis=0).round(3).tolist(),
        "all three dropped": np.all(found, axis=1).mean(),
        "others dropped": np.mean(others),
        "bias": (trend.change - trend.truth).mean(),
        "its error": trend.change.sem(),
        "higher": (trend.verdict == "higher").mean(),
    }


def _second_wave(history, wave, tests, **settings):
    """Returns the grade's change since the history's one wave, or None if a gate blocks."""
    history = History(history.bank, dict(history.waves))
    try:
        history.add(wave, tests, **settings)
    except Blocked:
        return None
    if blocking(trend_gates(history.populations, wave, waves=list(history.waves), grades=list(tests))):
        return None
    return history.errors.between_means(history.populations, *history.populations)


def leaks(
    seeds,
    students=1000,
    uneven=False,
    shares=(0.2, 0.3, 0.4, 0.5, 0.6, 0.7),
    sizes=(0.5, 1, 2),
    counts=(8, 15, 30),
):
    """Many anchors leak in a cohort that is no better. `uneven` leaks are 0.5 to 1.5 times their size."""
    rows = []
    for seed, anchors in product(seeds, counts):
        sound = simulate(grades=1, waves=2, students=students, anchors=anchors, seed=seed)
        first = History()
        first.add("2024", by_wave(sound)["2024"])
        truth = sound.abilities.groupby("wave").theta.mean().diff().iloc[-1]
        for share, size in product(shares, sizes):
            leaked = round(share * anchors)
            logits = size * np.linspace(1 - uneven / 2, 1 + uneven / 2, leaked)
            simulation, _ = disturbed(sound, seed, leaked=leaked, logits=logits)
            trend = _second_wave(first, "2025", by_wave(simulation)["2025"])
            rows.append((share, size, abs(trend.change - truth) if trend else np.nan))
    waves = pd.DataFrame(rows, columns=["share", "logits", "error"])
    waves = waves.assign(blocked=waves.error.isna(), wrong=waves.error > 0.2)
    cells = waves.pivot_table(["wrong", "blocked"], "share", "logits")
    return {
        **waves[["blocked", "wrong"]].mean(),
        "largest error published": waves.error.max(),
        "by share and size": f"\n{cells.round(2)}",
    }


def passages(seeds, declared=True, passage_drift=0.2):
    """Four anchor passages of five items each move by N(0, `passage_drift`), and the cohort is no better."""
    trends = []
    for seed in seeds:
        design = {"anchors": 20, "passage_size": 5, "passage_drift": passage_drift}
        simulation = simulate(grades=1, waves=2, students=1000, seed=seed, **design)
        waves, first = by_wave(simulation), History()
        first.add("2024", waves["2024"])
        known = simulation.item_table.set_index("item_id").passage.to_dict() if declared else {}
        trends.append(_second_wave(first, "2025", waves["2025"], passages=known))
    published = list(filter(None, trends))
    return {
        "blocked": len(trends) - len(published),
        "false verdicts": np.mean([abs(trend.change) > trend.margin for trend in published]),
        "RMS change": _rms(trend.change for trend in published),
        "RMS change_se": _rms(trend.se for trend in published),
    }


def _rms(values):
    return np.sqrt(np.mean(np.square(list(values))))


def booklets(seeds, folder=TIMSS, logits=None, cuts=range(7)):
    """Halves of TIMSS's ring of booklets as two waves: the real answers, or simulated ones given `logits`."""
    screened, unscreened = [], []
    for seed in seeds:
        ring = ring_of_booklets(folder) if logits is None else with_position_effect(folder, logits, seed)
        for k in cuts:
            (before, after), first = cut(*ring, k), History()
            first.add("1", {"all": before})
            screened.append(_second_wave(first, "2", {"all": after}))
            unscreened.append(
                _second_wave(first, "2", {"all": after}, screening=False, limits=NO_TREND_LIMIT)
            )
    published = list(filter(None, screened))
    pairs = [(on.change, off.change) for on, off in zip(screened, unscreened, strict=True) if on]
    return {
        "cuts": len(screened),
        "blocked": len(screened) - len(published),
        "first changes": [round(trend.change, 2) for trend in published[:7]],
        "RMS change": _rms(on for on, _ in pairs),
        "RMS of those cuts without screening": _rms(off for _, off in pairs),
        "covered": np.mean([abs(trend.change) < trend.margin for trend in published]),
        "median margin": np.median([trend.margin for trend in published]),
    }


def _judged_waves(simulation, options, check):
    """For each wave up to the first that is blocked: the gates that block it, and its anchors."""
    history, scores = History(), simulation.abilities.assign(theta=np.nan, theta_se=np.nan)
    order = {name + "s": list(scores[name].unique()) for name in ("wave", "grade")}
    for wave, tests in by_wave(simulation).items():
        gates = check(read_dataset(simulation.frame(wave)).marked)
        try:
            linked = history.add(wave, tests, options)
        except Blocked as error:
            yield blocking([*gates, *error.gates]), pd.DataFrame()
            return
        for grade, test in tests.items():
            rows = (scores.wave == wave) & (scores.grade == grade)
            scores.loc[rows, ["theta", "theta_se"]] = np.transpose(abilities(test, linked.items[grade]))
        gates += trend_gates(history.populations, wave, **order)
        yield blocking(gates + check_identity(scores, wave, DataLimits(), **order)), linked.anchors.table


def clean(seeds, students, sampled=False):
    """Three sound grades over three years. Sampling adds the convergence gate and every data check."""
    check = (lambda groups: check_wave(groups, DataLimits()).gates) if sampled else key_gates
    blocks, anchors = zip(
        *(
            judged
            for seed in seeds
            for judged in _judged_waves(
                simulate(students=students, seed=seed), SAMPLED if sampled else MODE, check
            )
        ),
        strict=True,
    )
    status = pd.concat(anchors).status
    return {
        "waves": len(blocks),
        "blocked": sum(map(bool, blocks)),
        "by": sorted({gate.name for gates in blocks for gate in gates}),
        "anchors": len(status),
        "dropped": (status == "dropped").mean(),
    }


def coverage(seeds, wobble=0.15, leaked=0, walk=False, grades=1, students=1000, anchors=15):
    """Every item wobbles from year to year, and year three is 0.2 SD better than year one."""
    trends = []
    for seed in seeds:
        sound = simulate(grades=grades, students=students, anchors=anchors, trend=0.1, seed=seed)
        simulation, _ = disturbed(sound, seed, leaked=leaked, wobble=wobble, walk=walk)
        try:
            history = history_of(simulation)
        except Blocked:
            continue
        trend, groups = first_to_last(simulation, history), history.populations
        ends = [[groups[wave, grade].mean_se for grade in trend.grade] for wave in ("2024", "2026")]
        trends.append(trend.assign(naive=np.hypot(*ends)))
    trend = pd.concat(trends)
    return {
        "blocked": len(seeds) - len(trends),
        "covered": trend.truth.between(trend.low, trend.high).mean(),
        "covered by mean_se alone": (abs(trend.change - trend.truth) < 1.96 * trend.naive).mean(),
        "mean change": trend.change.mean(),
        "its SD": trend.change.std(),
        "RMS change_se": np.sqrt((trend.change_se**2).mean()),
        "higher": (trend.verdict == "higher").mean(),
    }


def chain(seeds, sizes=(2000, 300, 20_000, 600, 5000), sampled=True):
    """Five very unequal groups, of which only the first has banked items. Errors are in `mean_se`s."""
    errors = []
    for seed in seeds:
        tests, bank, means = unequal_chain(seed, sizes)
        groups = History(bank).add("1", tests, SAMPLED if sampled else MODE).fit.groups.values()
        errors.append(
            [(group.mean - mean) / group.mean_se for group, mean in zip(groups, means, strict=True)]
        )
    return {
        "largest error": np.abs(errors).max(),
        "RMS": np.sqrt(np.square(errors).mean()),
        "mean": np.mean(errors),
    }


def growth(seeds, grades=6):
    """Grades of 500 students, 0.5 SD apart, sampled with default options."""
    tops = []
    for seed in seeds:
        simulation = simulate(grades=grades, waves=1, students=500, items=30, anchors=10, seed=seed)
        *_, top = history_of(simulation, SAMPLED).populations.values()
        tops.append(top)
    top, truth = pd.DataFrame(tops), 0.5 * (grades - 1)
    return {
        "truth": truth,
        "top grade": top["mean"].mean(),
        "its error": top["mean"].sem(),
        "RMS mean_se": np.sqrt((top.mean_se**2).mean()),
        "covered": (abs(top["mean"] - truth) < 1.96 * top.mean_se).mean(),
    }


def agreement(seeds, students=1000):
    """Whether modes may stand in for sampling: both on the same leaked and wobbling programmes."""
    trends, statuses = ([], []), ([], [])
    for seed in seeds:
        sound = simulate(grades=1, students=students, anchors=15, trend=0.1, seed=seed)
        simulation, _ = disturbed(sound, seed, leaked=3, wobble=0.15)
        for options, trend, status in zip((MODE, SAMPLED), trends, statuses, strict=True):
            history = history_of(simulation, options)
            trend.append(first_to_last(simulation, history))
            status.extend(linked.anchors.table.status for linked in history.waves.values())
    mode, sampled = (pd.concat(trend, ignore_index=True) for trend in trends)
    return {
        "same verdict on anchor": np.mean(np.concatenate(statuses[0]) == np.concatenate(statuses[1])),
        "mean difference in change": (mode.change - sampled.change).mean(),
        "RMS difference": np.sqrt(((mode.change - sampled.change) ** 2).mean()),
        "ratio of change_se": mode.change_se.mean() / sampled.change_se.mean(),
    }


SIZES = (200, 1000, 5000)
# Each study's function and its runs, as replications and settings.
STUDIES = {
    "agreement": (agreement, [(10, {})]),
    "drift": (drift, [(100, {}), (50, {"screening": False}), (50, {"grades": 3, "items": 45})]),
    "leaks": (leaks, [(10, {}), (5, {"uneven": True}), (5, {"students": 250})]),
    "booklets": (booklets, [(1, {}), (5, {"logits": 0.3}), (3, {"logits": 0.6})]),
    "passages": (passages, [(300, {}), (60, {"declared": False})]),
    "clean": (clean, [(20, {"students": size}) for size in SIZES]),
    "clean-sampled": (clean, [(3, {"students": size, "sampled": True}) for size in SIZES]),
    "coverage": (coverage, [(200, {})]),
    "stress": (
        coverage,
        [(400, {"leaked": 3, "walk": True}), (100, {"grades": 3, "anchors": 10}), (200, {"wobble": 0.3})],
    ),
    "chain": (chain, [(3, {}), (3, {"sizes": (300, 20_000, 600, 5000, 2000)})]),
    "growth": (growth, [(20, {})]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), help=", ".join(STUDIES))
    parser.add_argument("--replications", type=int, help="for every run, in place of its own number")
    arguments = parser.parse_args()
    for name in arguments.studies:
        study, runs = STUDIES[name]
        for replications, settings in runs:
            seeds = range(arguments.replications or replications)
            print(f"{name}, {len(seeds)} replications", settings or "", flush=True)
            for measure, value in study(seeds, **settings).items():
                print(f"  {measure}: {round(value, 4) if isinstance(value, float) else value}")


if __name__ == "__main__":
    main()
