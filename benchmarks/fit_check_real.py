"""The warnings that public exams get under the default limits.

python -m benchmarks.fit_check_real DATA_FOLDER [CASE...]
"""

import sys
from pathlib import Path

from irt.checking import check_fit
from irt.files import Reading, read_dataset
from irt.inference.calibration import calibrate

CASES = {
    "sat12": ("sat12/responses.csv", None, "2pl"),
    "sat12-3pl": ("sat12/responses.csv", None, "3pl"),
    "kolen-brennan": ("kolen_brennan/responses.csv", "form", "2pl"),
    "kolen-brennan-3pl": ("kolen_brennan/responses.csv", "form", "3pl"),
    "pisa": ("pisa_math_2003_2009_2012/responses.csv.gz", "year", "2pl"),
    "timss": ("timss2011_grade4_austria/responses.csv", None, "2pl"),
    "matura": ("czech_matura_2019/responses.csv", None, "2pl"),
}


def warnings_of(data, case, **settings):
    file, group, model = CASES[case]
    rules = Reading(model=model, polytomous="gpcm", ignore=("booklet", "country"))
    groups = read_dataset(data / file, group=group, rules=rules).groups
    checks = check_fit(groups, calibrate(groups, **settings))
    return checks, {gate.name: gate.detail for gate in checks.gates if gate.verdict == "warn"}


if __name__ == "__main__":
    for name in sys.argv[2:] or CASES:
        found, warnings = warnings_of(Path(sys.argv[1]), name)
        print(f"\n{name}: {found.items['flagged'].sum()} of {len(found.items)} items flagged")
        print(found.groups.round(3).to_string(index=False), *warnings.values(), sep="\n", flush=True)
