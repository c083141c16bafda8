"""A SQL query as a source, on SQLite and on a PostgreSQL server that the tests start."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa

from irt.errors import InputError, Unavailable
from programme.ingest import ingest
from programme.request import Request
from programme.waves import stored_wave
from tests.conftest import lacking
from tests.pipeline.school import LABELS, School, one_grade, renamed

PASSWORD = "p@ss/w0rd-%-山"
QUERY = "SELECT * FROM answers WHERE item_id LIKE 'M%'"


@pytest.fixture(scope="module")
def postgres():
    """The URL, without its password, of a server on loopback."""
    debian = os.pathsep.join(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    initdb = shutil.which("initdb") or shutil.which("initdb", path=debian) or lacking("PostgreSQL is absent")
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    with socket.create_server(("127.0.0.1", 0)) as free, tempfile.TemporaryDirectory() as folder:
        port, data = free.getsockname()[1], f"{folder}/data"
        free.close()
        Path(folder).chmod(0o777)
        Path(folder, "password").write_text(PASSWORD, "utf-8")

        def call(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", data, *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call(
            "initdb", "-U", "exams", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-sync"
        )
        call("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F", "start")
        try:
            yield f"postgresql://exams@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(params=["sqlite", "postgres"])
def source(request, tmp_path, monkeypatch):
    """The source's settings, and a function that adds a wide frame's answers to its long table."""
    if request.param == "sqlite":
        settings = {"database": f"sqlite:///{tmp_path / 'the lms.db'}"}
        url = sa.make_url(settings["database"])
    else:
        settings = {"database": request.getfixturevalue("postgres"), "password_env": "LMS_PASSWORD"}
        url = sa.make_url(settings["database"]).set(drivername="postgresql+psycopg", password=PASSWORD)
        monkeypatch.setenv("LMS_PASSWORD", PASSWORD)
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("DROP TABLE IF EXISTS answers")

    def add(frame):
        long = frame.melt(LABELS, var_name="item_id", value_name="response").astype({"wave": int})
        long.to_sql("answers", engine, if_exists="append", index=False)

    return settings | {"query": QUERY}, add


def taken(school, **request):
    ingest(school.programme, Request(scheduled=True, **request))
    return [receipt.file for receipt in school.programme.store.deliveries.receipts() if not receipt.withdrawn]


def ready(school, wave):
    (school.folder / "inbox" / wave).mkdir(parents=True)
    (school.folder / "inbox" / wave / "READY").touch()


def test_the_schedule_takes_each_wave_once_it_is_ready_and_again_only_if_it_changes(source, tmp_path):
    settings, add = source
    school = School.start(tmp_path / "school", one_grade().items, sources={"lms": settings})
    add(first := one_grade().frame("2024")[:40])
    assert taken(school) == []
    ready(school, "2024")
    assert taken(school) == ["2024/lms"]
    (group,) = stored_wave(school.programme, "main", "2024").groups.values()
    assert (group.scoring.categories == first[group.scoring.item_ids].to_numpy()).all()

    add(one_grade().frame("2025")[:40])
    assert taken(school) == ["2024/lms"]
    ready(school, "2025")
    assert taken(school) == ["2024/lms", "2025/lms"]
    add(renamed(first[:1]))
    assert taken(school) == ["2025/lms", "2024/lms"]
    assert len(stored_wave(school.programme, "main", "2024").groups["G3"]) == 41


def test_a_query_cannot_write_and_its_faults_are_bad_input(source, tmp_path):
    settings, add = source
    add(one_grade().frame("2024")[:5])
    school = School.start(tmp_path / "school", one_grade().items)
    for query, cause in (("DELETE FROM answers RETURNING *", "read.?only"), ("SELECT * FROM none", "none")):
        school.set_rules(sources={"lms": settings | {"query": query}})
        with pytest.raises(InputError, match=cause):
            taken(school, files=("lms",))
    school.set_rules(sources={"lms": settings})
    assert taken(school, files=("lms",)) == ["2024/lms"]


@pytest.mark.parametrize("source", ["postgres"], indirect=True)
def test_the_password_reaches_no_message_store_or_release(source, school, monkeypatch):
    settings, add = source
    add(renamed(one_grade().frame("2024")[:3]))
    school.set_rules(sources={"lms": settings})
    said = school.do("run")
    assert len(school.table("scores")) == 253
    monkeypatch.setenv("LMS_PASSWORD", f"{PASSWORD}!")
    with pytest.raises(Unavailable, match="authentication failed"):
        taken(school)
    said += school.do("run", expect=2)
    school.set_rules(sources={"lms": {"database": "postgresql://exams:w0rd@127.0.0.1/lms", "query": QUERY}})
    said += school.do("run", expect=2)
    assert "`password_env`" in said
    assert "w0rd" not in said
    files = [path for path in school.folder.rglob("*") if path.is_file() and path.name != "programme.yaml"]
    assert not [path for path in files if b"w0rd" in path.read_bytes()]


def test_a_sqlite_file_is_read_by_the_query_of_its_pattern(tmp_path):
    school = School.start(tmp_path / "school", ["x", "y"], sources={"*.sqlite": {"query": "SELECT * FROM t"}})
    school.set_rules(blank="omitted")
    ready(school, "2024")
    frame = pd.DataFrame({"student_id": [2**60 + 1, 7], "x": [1, 0], "y": pd.array([None, 1], "Int64")})
    frame.to_sql("t", f"sqlite:///{school.folder}/inbox/2024/lms.sqlite", index=False)
    assert taken(school) == ["inbox/2024/lms.sqlite"]
    (group,) = stored_wave(school.programme, "main", "2024").groups.values()
    assert group.students["student_id"].tolist() == [str(2**60 + 1), "7"]
    assert group.scoring.categories.tolist() == [[1, 0], [0, 1]]
