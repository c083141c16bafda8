"""Makes the archive of a programme that a released version stored.

Run it in an empty folder, with a checkout of that version on PYTHONPATH: `python make.py ARCHIVE.tar.xz`.
"""

import sys
import tarfile
from pathlib import Path

import pandas as pd

from flows.cli import main
from irt.simulation import simulate

FOLDER = Path("school")


def do(command, *arguments, expect=0):
    try:
        main([command, str(FOLDER), *arguments])
    except SystemExit as stop:
        assert stop.code == expect, (command, arguments, stop.code)


def save(subject, wave, frame):
    """The files stay in the archive, so that tests can deliver the later waves."""
    frame.assign(subject=subject).to_csv(path := FOLDER / f"{subject}-{wave}.csv", index=False)
    return str(path)


def make():
    FOLDER.mkdir()
    sizes = {"waves": 3, "students": 150, "items": 20, "anchors": 10}
    maths, other = simulate(grades=2, seed=4, **sizes), simulate(grades=1, seed=3, **sizes)
    rows = [("maths", key) for key in maths.items]
    rows += [(subject, key) for subject in ("reading", "science") for key in other.items]
    pd.DataFrame(rows, columns=["subject", "item_id"]).to_csv(FOLDER / "items.csv", index=False)
    rules = (
        "attributes: [sex]\nplausible_values: 2\nscale: {levels: [low, high], cuts: {G3: [500], G4: [550]}}\n"
    )
    (FOLDER / "programme.yaml").write_text(rules)
    files = {}
    for subject, simulation in (("maths", maths), ("reading", other), ("science", other)):
        for wave in ("2024", "2025", "2026"):
            frame = simulation.frame(wave).assign(sex=lambda own: ["F", "M"] * (len(own) // 2))
            if (subject, wave) == ("maths", "2024"):
                frame.loc[len(frame) - 1, "student_id"] = frame["student_id"][0]
            if (subject, wave) == ("science", "2024"):
                frame["M002"] = frame["M001"]
            files[subject, wave] = save(subject, wave, frame)

    # Reading ends rolled back.
    do("run", files["reading", "2024"], files["reading", "2025"])
    do("rollback", "--subject", "reading", "--reason", "A leak")
    # Maths has a published waiver, and ends with a release that awaits approval.
    do("run", files["maths", "2024"], expect=3)
    do("waive", "two_grades", "--subject", "maths", "--reason", "She sat both")
    do("run", "--subject", "maths")
    (FOLDER / "programme.yaml").write_text(rules + "approval: manual\n")
    do("run", files["maths", "2025"])
    # Science ends blocked, with a waiver that no run has used yet.
    do("run", files["science", "2024"], expect=3)
    do("waive", "copied_columns", "--subject", "science", "--reason", "Two like items")


if __name__ == "__main__":
    make()
    with tarfile.open(sys.argv[1], "w:xz") as archive:
        archive.add(FOLDER)
