"""How often schools' results are right, in simulated programmes with known truth.

python -m benchmarks.results_studies [STUDY...] [--replications N]

Students are scored with the true items, so these studies leave linking error out. A paper has 32 items.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import kstest

from irt.inference.result import Population
from irt.linking import LinkingError
from irt.results.breakdowns import Breakdowns
from irt.results.classification import classification_table
from irt.results.domains import domain_points, domains_table, student_domains_table
from irt.results.imputation import conditioned_values, factors_of
from irt.results.summaries import gaps_table, levels_table, results_table
from irt.scoring import Scale, growth_table, scaled_scores
from irt.scoring.abilities import abilities
from irt.scoring.population import Likelihoods, fit_population
from irt.scoring.progress import beyond_intake
from irt.simulation import draw_items, draw_responses

CUTS = (450, 575)
SCALE = Scale(levels=("low", "middle", "high"), cuts=dict.fromkeys(("G3", "G4"), CUTS)).pinned()
NO_LINK = LinkingError([])
WAVES, GRADES = ["2024", "2025"], ["G3", "G4"]
ITEMS, DOMAINS = 32, 4
STANDARD = Population(0, 0.0, 1.0, 0.0, 0.0)


def paper(rng, guessing=0.0, centre=0.0, items=ITEMS):
    drawn = draw_items(rng, [f"M{k}" for k in range(items)], centre=centre)
    return {item.item_id: replace(item, model="3pl", c=guessing) if guessing else item for item in drawn}


def roll(schools, size, classes=1):
    """Returns the students of equal schools, and each one's school as a number."""
    school = np.repeat(np.arange(schools), size)
    who = {"student_id": np.arange(len(school)), "school": school, "class": np.arange(len(school)) % classes}
    return pd.DataFrame(who).astype("str"), school


def scored(who, responses, items, wave="2024", grade="G3"):
    """Returns the frame of students that a release's tables are made from, and their population."""
    theta, se = abilities(responses, items)
    weights = who["weight"].to_numpy() if "weight" in who else None
    population, mean, variance = fit_population(responses, items, STANDARD, weights)
    scores = scaled_scores(who.assign(wave=wave, grade=grade, theta=theta, theta_se=se), SCALE)
    return scores.assign(posterior_mean=mean, posterior_variance=variance), population


def sat(rng, who, theta, items, wave="2024", grade="G3"):
    return scored(who, draw_responses(rng, list(items.values()), theta), items, wave, grade)[0]


def divided(students):
    return Breakdowns(students, students.columns.intersection(["sex", "sector"]), WAVES, GRADES)


def results_of(students):
    growth = growth_table(students, NO_LINK, SCALE, waves=WAVES)
    growth["beyond_intake"] = SCALE.points * beyond_intake(students, WAVES)
    return results_table(divided(students), growth, NO_LINK, SCALE), growth


def growth(rng, guessing=0.0, schools=100):
    """Schools of 60 differ only in intake (SD 0.5), but for the first, which adds 0.3 SD."""
    who, school = roll(schools, 60)
    intake = rng.normal(0, 0.5, schools)
    first = intake[school] + rng.normal(0, np.sqrt(0.75), len(school))
    second = 0.5 + 0.85 * first + rng.normal(0, np.sqrt(1 - 0.85**2), len(school)) + 0.3 * (school == 0)
    before = sat(rng, who, first, paper(rng, guessing))
    after = sat(rng, who, second, paper(rng, guessing, 0.5), "2025", "G4")
    results, gains = results_of(pd.concat([before, after], ignore_index=True))
    own = results.query("by == 'school' and wave == '2025'")
    residuals = after["theta"] - np.polyval(np.polyfit(before["theta"], after["theta"], 1), before["theta"])
    percentile = gains["percentile"].sort_index().to_numpy(float)
    fifths = pd.Series(percentile).groupby(pd.qcut(before["theta"], 5, labels=False))
    return {
        "correlation with intake": np.corrcoef(own["growth"][1:], intake[1:])[0, 1],
        "its absolute value": abs(np.corrcoef(own["growth"][1:], intake[1:])[0, 1]),
        "the same, uncorrected": np.corrcoef(residuals.groupby(school).mean()[1:], intake[1:])[0, 1],
        "sound schools that stand out": np.mean(own["growth_verdict"][1:] != "no clear difference"),
        "the good school is found": own["growth_verdict"].iloc[0] == "above",
        "percentiles' distance from uniform": max(kstest(part / 100, "uniform")[0] for _, part in fifths),
    }


def _covered(table, truth):
    return np.mean((table["low"] <= truth) & (truth <= table["high"]))


def coverage(rng, guessing=0.0, schools=40):
    """Schools of 50 in two classes are sampled, with unequal weights. The truth is their population's."""
    who, school = roll(schools, 50, classes=2)
    intake, boy = rng.normal(0, 0.5, schools), rng.random(len(school)) < 0.5
    # More schools are public, and more students are girls, so that those are the references.
    boy &= rng.random(len(school)) < 0.9
    private = np.arange(schools) < 0.3 * schools
    who["sex"], who["sector"] = np.where(boy, "boy", "girl"), np.where(private[school], "private", "public")
    who["weight"] = rng.lognormal(0, 0.3, schools)[school] * rng.lognormal(0, 0.2, len(school))
    centre, within = intake + 0.3 * private, np.sqrt(0.75)
    items = paper(rng, guessing)
    students = sat(rng, who, centre[school] + 0.2 * boy + rng.normal(0, within, len(school)), items)
    results, breakdowns = results_of(students)[0], divided(students)
    high = levels_table(breakdowns, NO_LINK, SCALE).query("level == 'high'")
    gaps = gaps_table(breakdowns)

    def share(mean, sd):
        """The share of published scores above the cut, among a great many such students."""
        theta = np.linspace(-5, 5, 10_000)
        above = sat(rng, roll(1, len(theta))[0], theta, items)["level"] == "high"
        density = np.exp(-(((theta - np.asarray(mean)[..., None]) / sd) ** 2) / 2)
        return density @ above.to_numpy(float) / density.sum(axis=-1)

    means = 500 + 100 * (centre + 0.2 * 0.45)
    shares = share(centre + 0.2 * 0.45, np.hypot(within, 0.1))
    return {
        "schools' means": _covered(results.query("by == 'school'"), means),
        "classes' means": _covered(results.query("by == 'class'"), np.repeat(means, 2)),
        "everyone's mean": _covered(results.query("by == 'all'"), 518),
        "schools' shares": _covered(high.query("by == 'school'"), shares),
        "everyone's share": _covered(high.query("by == 'all'"), share(0.18, np.sqrt(1.03))),
        "gap within schools": _covered(gaps.query("by == 'sex'"), 20),
        "gap between schools": _covered(gaps.query("by == 'sector'"), 30),
    }


def plausible(rng, guessing=0.0, schools=40):
    """Boys are 0.8 SD above girls, on a paper of only 16 items. Errors are against the true abilities."""
    who, school = roll(schools, 50)
    boy = rng.random(len(school)) < 0.5
    theta = rng.normal(0, 0.4, schools)[school] + 0.8 * (boy - 0.5) + rng.normal(0, np.sqrt(0.68), len(boy))
    items = paper(rng, guessing, items=16)
    students, population = scored(
        who.assign(sex=boy), draw_responses(rng, list(items.values()), theta), items
    )
    likelihoods = Likelihoods.behind(
        *students[["posterior_mean", "posterior_variance"]].to_numpy().T, population
    )

    def gap(values):
        return values[boy].mean() - values[~boy].mean()

    def between(values):
        return pd.DataFrame(values).groupby(school).mean().std().mean()

    plain, values = (
        conditioned_values(likelihoods, population, f, 5, rng) for f in ([], factors_of(students, ["sex"]))
    )
    return {
        "error of the gap": gap(values) - gap(theta),
        "the same, unconditioned": gap(plain) - gap(theta),
        "error of the SD between schools": between(values) - between(theta),
        "error of the SD": values.std() - theta.std(),
    }


def domains(rng, guessing=0.0, schools=30, size=35, classes=2):
    """Each school has two classes of 35. One class is 0.8 logits weaker in a domain of eight items."""
    who, school = roll(schools, size * classes, classes)
    theta = rng.normal(0, 0.5, schools)[school] + rng.normal(0, np.sqrt(0.75), len(school))
    items, weak = paper(rng, guessing), (school == 0) & (who["class"] == "0").to_numpy()
    domain = {key: f"D{place % DOMAINS}" for place, key in enumerate(items)}
    responses = draw_responses(rng, list(items.values()), theta)
    for column, item in enumerate(items.values()):
        if domain[item.item_id] == "D0":
            responses.categories[weak, column] = draw_responses(
                rng, [item], theta[weak] - 0.8 / item.slope
            ).categories[:, 0]
    students = scored(who, responses, items)[0]
    points = domain_points(responses, items, students["theta"].to_numpy(), domain)
    table, own = domains_table(divided(students), points), student_domains_table(students, points)
    table["flag"], own["flag"] = (part["verdict"].isin(["weaker", "stronger"]) for part in (table, own))
    sound = table.query("school not in ('', '0')")
    return {
        "the weak class is found": table.query("by == 'class'")["verdict"].iloc[0] == "weaker",
        "sound classes with a flag": sound.query("by == 'class'")
        .groupby(["school", "value"])["flag"]
        .any()
        .mean(),
        "sound schools with a flag anywhere": sound.groupby("school")["flag"].any().mean(),
        "sound students with a flag": own.groupby(points["student"])["flag"].any()[~weak].mean(),
    }


def classification(rng, guessing=0.0):
    """Compares the stated figures with the truth, and with a second sitting of the same paper."""
    who, theta, items = roll(1, 4000)[0], rng.normal(size=4000), paper(rng, guessing)
    first, second = (sat(rng, who, theta, items) for _ in range(2))
    stated = classification_table(first, SCALE, WAVES).iloc[0]
    true = np.searchsorted(np.array(CUTS) - 0.5, 500 + 100 * theta)
    return {
        "accuracy, stated": stated["accuracy"],
        "accuracy, true": np.mean(first["level"].cat.codes == true),
        "consistency, stated": stated["consistency"],
        "consistency, true": np.mean(first["level"] == second["level"]),
    }


STUDIES = {study.__name__: study for study in (growth, coverage, plausible, domains, classification)}


def replicate(study, replications, seed=0, **settings):
    """Returns a row of figures for each replication."""
    rows = [study(np.random.default_rng([seed, run]), **settings) for run in range(replications)]
    return pd.DataFrame(rows).astype(float)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument("--replications", type=int, default=100)
    arguments = parser.parse_args()
    for name in arguments.studies or STUDIES:
        for guessing in (0.0, 0.2):
            figures = replicate(STUDIES[name], arguments.replications, guessing=guessing)
            print(
                f"\n{name}, guessing {guessing}",
                figures.agg(["mean", "sem"]).T.round(3),
                sep="\n",
                flush=True,
            )


if __name__ == "__main__":
    main()
