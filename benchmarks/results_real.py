"""Errors that respect schools, on real data whose answer is known.

python -m benchmarks.results_real DATA [--splits 100]

DATA holds timss2011_grade4_austria and pisa2009_math_austria_schools. Modes stand in for sampling.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.results_studies import SCALE, divided, results_of, scored
from irt.files import read_item_parameters
from irt.inference.options import Options
from irt.linking import LinkingError, link_wave
from irt.models.item import ItemSpec
from irt.responses import MISSING, Responses
from irt.results.summaries import gaps_table
from irt.scoring import trend_table


def _responses(frame):
    answers = frame.filter(regex="^M")
    return Responses(tuple(map(ItemSpec, answers)), answers.fillna(MISSING).to_numpy(np.int8))


def timss(data):
    """Scores come from mirt's items, and the figures are in SDs of the weighted latent distribution."""
    folder = data / "timss2011_grade4_austria"
    answers = pd.read_csv(folder / "responses.csv", dtype={"student_id": str})
    who = answers[["student_id"]].merge(pd.read_csv(folder / "students.csv", dtype=str))
    who["weight"] = who["weight"].astype(float)
    items = read_item_parameters(folder / "reference_2pl_items.csv")
    students, population = scored(who, _responses(answers), items)
    results, sd = results_of(students)[0], SCALE.points * population.sd
    (gap,) = gaps_table(divided(students)).itertuples()
    official = pd.read_csv(folder / "reference_official_plausible_values.csv", dtype={"student_id": str})
    official = who.merge(official).assign(
        value=lambda own: own.filter(regex="^pv").mean(axis=1) * own["weight"]
    )
    totals = official.groupby("school")[["value", "weight"]].sum()
    schools = results.query("by == 'school'").set_index("value")["mean"]
    return {
        "error of the mean (official 0.042)": results["mean_se"].iloc[0] / sd,
        "boys less girls (official 0.149)": gap.gap / sd * (1 if gap.value == "boy" else -1),
        "its error (official 0.042)": gap.gap_se / sd,
        "correlation of schools' means": schools.corr(totals["value"] / totals["weight"]),
    }


def _trends(frame, later):
    """Links the two parts of `frame` as two waves. Returns their trend with and without the schools."""
    bank, records, populations, students = {}, [], {}, []
    for wave, own in (("2024", frame[~later]), ("2025", frame[later])):
        responses = _responses(own)
        linked = link_wave(wave, {"G3": responses}, bank, records=records, options=Options(method="map"))
        bank |= linked.newest
        records.append(linked.record)
        populations[wave, "G3"] = linked.fit.groups["G3"]
        students.append(scored(own[["student_id", "school"]], responses, bank, wave)[0])
    errors, order = LinkingError(records), {"waves": ["2024", "2025"], "grades": ["G3"]}
    return [
        trend_table(populations, errors, SCALE, **order, students=known).iloc[0]
        for known in (pd.concat(students, ignore_index=True), None)
    ]


def pisa(data, splits):
    """One cohort is split at random into two waves, so the true change is 0."""
    frame = pd.read_csv(data / "pisa2009_math_austria_schools" / "responses.csv", dtype={"school": str})
    rows, schools = [], frame["school"].unique()
    for split in range(splits):
        rng = np.random.default_rng(split)
        apart = _trends(frame, frame["school"].isin(rng.permutation(schools)[: len(schools) // 2]))
        together = _trends(frame, rng.permutation(len(frame)) % 2 == 1)
        widths = [(new["high"] - new["low"]) / (old["high"] - old["low"]) for new, old in (apart, together)]
        changes = [trend["verdict"] != "no clear change" for trend in (*apart, together[0])]
        rows.append((*changes, *widths))
    names = [
        "called a change",
        "the same, ignoring schools",
        "called a change, same schools",
        "width, other schools",
        "width, same schools",
    ]
    return pd.DataFrame(rows, columns=names).astype(float)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, default=100)
    arguments = parser.parse_args()
    print(pd.Series(timss(arguments.data)).round(3).to_string(), flush=True)
    print(pisa(arguments.data, arguments.splits).agg(["mean", "max"]).T.round(3))


if __name__ == "__main__":
    main()
