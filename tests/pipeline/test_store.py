import os

import duckdb
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irt.errors import InputError
from irt.results.edition import Calibration, Edition, ScoredGroup, ScoredWave, Version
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


@pytest.mark.parametrize("kept", [0, 0.01, 0.3, 0.6])
def test_a_truncated_store_is_bad_input_that_says_to_restore(school, kept):
    path = school.folder / "store.duckdb"
    os.truncate(path, int(kept * path.stat().st_size))
    for command in ("status", "run", "repair"):
        assert "restore it from a backup" in school.do(command, expect=2).lower()


def test_a_store_that_is_missing_beside_its_releases_is_not_started_afresh(school):
    (school.folder / "store.duckdb").unlink()
    for command in ("status", "run"):
        assert "store.duckdb is missing" in school.do(command, expect=2)
    assert not (school.folder / "store.duckdb").exists()


@given(st.data())
def test_giving_up_waves_leaves_no_group_without_its_items(data):
    """Waves are calibrated in any order, and each is scored on its own item and on some that came before."""
    edition, items = Edition("main"), list(one_grade().items.values())
    for wave, item in zip(data.draw(st.permutations("abcde")), items, strict=False):
        borrowed = [key for key in edition.versions if data.draw(st.booleans())]
        group = ScoredGroup(1, 1, dict([*borrowed, (item.item_id, 1)]), ())
        calibration = Calibration(
            id=wave, kind="groups", versions=(Version(item, 1),), provenance={}, wave=wave, grades=("G",)
        )
        scored = ScoredWave(wave=wave, delivery_ids=(), groups={"G": group}, scoring={}, tables={})
        edition = edition.with_calibration(calibration).with_wave(scored)
    given_up = data.draw(st.sets(st.sampled_from("abcde")))
    kept = edition.without(given_up)
    assert not given_up & kept.waves.keys()
    for (wave, _), group in edition.groups.items():
        own = {version.key for c in edition.calibrations if c.wave == wave for version in c.versions}
        can_stand = set(group.versions.items()) - own <= kept.versions.keys()
        assert (wave in kept.waves) == (can_stand and wave not in given_up)
