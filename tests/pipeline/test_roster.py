from itertools import pairwise
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt.errors import InputError
from irt.labels import natural_sorted
from programme.intake.roster import Roster
from tests.pipeline.school import one_grade

NEW = "S2021-9005"


def order(waves):
    return natural_sorted(set(waves))


def latest(text, ids, wave):
    return (
        Roster(f"student_id,former_id,wave\n{text}".encode()).latest_ids(pd.Series(ids), wave, order).tolist()
    )


@given(st.lists(st.permutations("abcdef"), min_size=2, max_size=4))
def test_students_are_followed_however_their_ids_are_dealt_anew(deals):
    """Four students stay throughout. In each wave a fifth sits once, under an id that others have held."""
    changes = [
        f"{now[student]},{before[student]},{wave}"
        for wave, (before, now) in enumerate(pairwise(deals), 1)
        for student in range(4)
    ]
    found = [latest("\n".join(changes), deal[:5], str(wave)) for wave, deal in enumerate(deals)]
    assert all(own[:4] == deals[-1][:4] for own in found)
    assert all(own[4] not in deals[-1][:4] for own in found)


def test_changes_without_a_wave_form_a_chain():
    assert latest("b,a,\nc,b,", ["a", "x"], "2024") == latest("b,a,\nc,b,", ["b", "x"], "2025") == ["c", "x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("b,a,", "both sat in wave 2024"),
        ("b,a,\na,b,", "in a circle"),
        ("c,a,\nd,a,", "row 3: an earlier row gives another student"),
        ("c,a,\nc,b,", "row 3: an earlier row has this student"),
        (",a,", "row 2: the student id is missing"),
    ],
)
def test_a_roster_that_contradicts_itself_or_the_answers_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        latest(text, ["a", "b"], "2024")


def test_a_row_for_the_wave_prevails_and_lost_zeros_are_refused():
    roster = Roster(b"Student ID,wave,school,class\n7.0,,North,1A\n7,2025,,2B\n")
    assert roster.about(pd.Series(["7", "8"]), "2025").to_numpy().tolist() == [["North", "2B"], ["", ""]]
    with pytest.raises(InputError, match="leading zeros"):
        roster.about(pd.Series(["007"]), "2025")
    with pytest.raises(InputError, match="cannot use: 'house'"):
        Roster(b"student_id,house\n7,red\n").about(pd.Series(["7"]), "2025")


def test_a_changed_id_is_noticed_and_the_roster_restores_its_growth_without_a_fit(school, forbid):
    first, second = (one_grade().frame(wave) for wave in ("2024", "2025"))
    ranks = one_grade().abilities.groupby("wave")["theta"].rank().astype(int).to_numpy()
    ids = pd.Series(first["student_id"].to_numpy(), ranks[:250])[ranks[250:500]].to_numpy()
    old, roster = (
        ids[0],
        pd.DataFrame({"student_id": [*ids, NEW], "name": [f"Child {k % 250}" for k in range(251)]}),
    )
    roster.to_csv(school.folder / "roster.csv", index=False)
    said = school.run(second.assign(student_id=[NEW, *ids[1:]]), "2025.csv")
    assert "1 new ids have the name of a student who is no longer there, first in row 2 of 2025.csv" in said
    before = school.table("scores")
    assert len(school.table("growth")) == 249

    forbid("irt.linking.wave.calibrate")
    roster = roster.assign(school="North", former_id=[*[""] * 250, old])
    roster.to_csv(school.folder / "roster.csv", index=False)
    assert "changed_ids" not in school.do("run", "--scheduled")
    scores = school.table("scores")
    assert scores[before.columns].equals(before)
    assert set(scores["school"]) == {"North"}
    gain = scores.query("student_id in (@NEW, @old)")["scaled_score"].diff().iloc[1]
    assert school.table("growth").set_index("student_id")["gain"][NEW] == gain
    page = Path(school.do("cards", NEW).split()[-1].rstrip("."))
    assert f">{scores.query('student_id == @old')['scaled_score'].item()}<" in page.read_text()
    assert not [path for path in school.release().iterdir() if b"Child" in path.read_bytes()]

    # Former ids that pair strangers are stopped by the gate that stops seat numbers.
    shuffled = pd.DataFrame({"student_id": [NEW, *ids[1:]], "former_id": ids[::-1], "wave": "2025"})
    shuffled.to_csv(school.folder / "roster.csv", index=False)
    assert "year_to_year_correlation" in school.do("run", expect=3)
