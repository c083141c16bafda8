import duckdb
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irt.errors import InputError
from programme.edition import Calibration, Edition, Result, ScoredGroup, Version
from programme.ingest import ingest
from programme.request import Request
from programme.store import Store
from programme.waves import stored_wave
from tests.pipeline.school import School, one_grade

AWKWARD = ["'; DROP TABLE sittings; --", '"', "007", "7", "12E3", "=1+1", "?", "$1", "山田", "a,b"]


@settings(max_examples=8)
@given(st.lists(st.sampled_from(AWKWARD), min_size=2, unique=True), st.sampled_from(AWKWARD))
def test_users_text_comes_back_from_the_store_as_it_went_in(tmp_path_factory, ids, text):
    school = School.start(
        tmp_path_factory.mktemp("text") / "school", one_grade().items, blank="not-presented"
    )
    frame = one_grade().frame("2024")[: len(ids)].assign(student_id=ids, subject=text, wave=text, grade=text)
    ingest(school.programme, Request(files=(school.file(frame, "answers.csv"),)))
    group = stored_wave(school.programme, text, text).groups[text]
    stored = pd.DataFrame(group.scoring.categories, group.students["student_id"], group.scoring.item_ids)
    assert (stored.loc[ids].to_numpy() == frame[stored.columns].to_numpy()).all()


@pytest.mark.parametrize(
    ("sql", "message"),
    [("UPDATE store SET format = 99", "Upgrade"), ("DROP TABLE store", "not a Vertiscale store")],
)
def test_a_store_of_another_format_is_refused(tmp_path, sql, message):
    store = Store(tmp_path / "store.duckdb")
    with store.database.writing():
        pass
    with duckdb.connect(tmp_path / "store.duckdb") as connection:
        connection.execute(sql)
    with pytest.raises(InputError, match=message):
        store.deliveries.receipts()


def test_a_store_of_format_1_opens_whole_and_takes_the_next_wave(school):
    before = school.status(), school.live()
    with duckdb.connect(school.folder / "store.duckdb") as connection:
        connection.execute("DROP TABLE intervals; DROP TABLE predictive; UPDATE store SET format = 1")
    assert (school.status(), school.live()) == before
    school.run(one_grade().frame("2025"), "2025.csv")
    new_items = school.table("items").query("wave == '2025'")["item_id"]
    assert set(school.table("intervals")["item_id"]) == set(new_items)
    pd.testing.assert_frame_equal(school.table("scores").query("wave == '2024'"), school.table("scores", 1))


@given(st.data())
def test_giving_up_waves_leaves_no_group_without_its_items(data):
    """Waves are calibrated in any order, and each is scored on its own item and on some that came before."""
    edition, items = Edition("main"), list(one_grade().items.values())
    for wave, item in zip(data.draw(st.permutations("abcde")), items, strict=False):
        borrowed = [key for key in edition.versions if data.draw(st.booleans())]
        group = ScoredGroup(1, 1, "", dict([*borrowed, (item.item_id, 1)]), ())
        calibration = Calibration(
            id=wave, kind="groups", versions=(Version(item, 1),), provenance={}, wave=wave, grades=("G",)
        )
        result = Result(
            id=wave,
            wave=wave,
            delivery_ids=(),
            groups={"G": group},
            scoring={},
            markings=frozenset(),
            findings=(),
            conversions=pd.DataFrame(),
        )
        edition = edition.with_calibration(calibration).with_result(result)
    given_up = data.draw(st.sets(st.sampled_from("abcde")))
    kept = edition.without(given_up)
    assert not given_up & kept.results.keys()
    for (wave, _), group in edition.groups.items():
        own = {version.key for c in edition.calibrations if c.wave == wave for version in c.versions}
        can_stand = set(group.versions.items()) - own <= kept.versions.keys()
        assert (wave in kept.results) == (can_stand and wave not in given_up)
