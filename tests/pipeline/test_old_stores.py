"""Programmes that released versions stored. stores/make.py says what each holds, and made the archives."""

import shutil
import tarfile
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from programme.hashing import folder_hashes
from programme.store import Store
from tests.pipeline.school import School


@pytest.fixture(params=[1, 2])
def old(request, tmp_path):
    with tarfile.open(Path(__file__).with_name("stores") / f"format{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return School(tmp_path / "school")


def test_the_migrations_lead_to_the_schema(old, tmp_path):
    columns = (
        "SELECT table_name, column_name, data_type FROM duckdb_columns ORDER BY table_name, column_index"
    )
    with duckdb.connect(old.folder / "store.duckdb") as before:
        tables = [name for (name,) in before.sql("SELECT table_name FROM duckdb_tables").fetchall()]
        counts = {name: before.sql(f"SELECT count(*) FROM {name}").fetchall() for name in tables}
    database = old.programme.store.database
    assert database.rows(columns) == Store(tmp_path / "new.duckdb").database.rows(columns)
    for name in counts.keys() - {"store", "markings", "announced"}:
        assert database.rows(f"SELECT count(*) FROM {name}") == counts[name], name
    # Neither its publications nor its rollback are announced again.
    assert database.rows("SELECT count(*) - 1 FROM announced") == counts["announced"]
    assert old.programme.store.releases.unannounced("main") == {}


def test_an_old_programme_opens_whole_and_takes_its_next_waves(old):
    def published(subject, wave):
        return (
            old.table("scores", subject=subject).query("wave == @wave").reset_index(drop=True)[before.columns]
        )

    before = old.table("scores", subject="maths")
    states = {subject: old.status(subject)["state"] for subject in ("maths", "reading", "science")}
    assert states == {"maths": "awaiting approval", "reading": "rolled back", "science": "pending"}
    assert "Rounded, halves up" in old.do("explain", before["student_id"][5], "--subject", "maths")

    # What awaited approval is published as it was reviewed, and the next wave changes none of it.
    reviewed = folder_hashes(old.folder / "review/maths/2")
    old.do("approve", "--subject", "maths")
    assert folder_hashes(old.release(subject="maths")) == reviewed
    second = published("maths", "2025")
    old.set_rules(approval="automatic", blank="omitted")  # The published waves must be marked again.
    old.do("run", old.folder / "maths-2026.csv", "--scheduled")
    assert old.status("maths")["live_release"] == 3
    pd.testing.assert_frame_equal(published("maths", "2024"), before)
    pd.testing.assert_frame_equal(published("maths", "2025"), second)
    assert old.table("differences", subject="maths").empty
    assert set(old.table("gates", subject="maths")["waiver"].dropna()) == {"She sat both"}
    assert len(old.table("plausible_values", subject="maths")) == 3 * 300 * 2

    # The waiver that no run had used still holds, and so does the rollback.
    assert set(old.table("gates", subject="science")["waiver"].dropna()) == {"Two like items"}
    assert old.status("reading")["state"] == "rolled back"

    # A release that the old version wrote is rebuilt with the same scores.
    shutil.rmtree(old.release(1, "maths"))
    old.do("repair", 1, "--subject", "maths")
    old.do("rollback", 1, "--subject", "maths")
    pd.testing.assert_frame_equal(published("maths", "2024"), before)
