"""`vertiscale init` and `vertiscale check`."""

import pandas as pd

from programme.ingest import ingest
from programme.programme import Programme
from programme.request import Request
from programme.rules import load_rules
from tests.intake.exams import chosen, item_ids, keys_of, marks, scored


def contents(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def drafted(path):
    return pd.read_csv(path / "items.csv", dtype=str, keep_default_na=False).set_index("item_id")


def test_init_drafts_a_programme_that_takes_its_own_files(folder, vertiscale):
    frame = scored().rename(columns={"student_id": "pupil"})
    frame = frame.assign(
        M112=2 * frame["M112"], year=2026, school="北", total=marks(frame).sum(axis=1), lunch=1
    )
    files = [
        folder.write(f"{n}.csv", half.to_csv(index=False).encode("cp932"))
        for n, half in enumerate((frame[:99], frame[99:]))
    ]
    new = folder.path / "new"
    options = [
        "--column",
        "student_id=pupil",
        "--column",
        "wave=year",
        "--ignore",
        "lunch",
        "--encoding",
        "cp932",
    ]
    outcome = vertiscale("init", new, "--from", *files, *options)
    assert outcome.status == 0
    assert "Left out the columns 'total', 'lunch'" in outcome.out
    assert drafted(new)["scores"].to_dict() == dict.fromkeys(item_ids(11), "0 1") | {"M112": "0 2"}
    rules = load_rules(new)
    assert (rules.ignore, rules.attributes, rules.encoding) == (("lunch", "total"), (), "cp932")
    assert vertiscale("check", new, *files).status == 0


def test_init_leaves_options_ratings_codes_and_possible_roles_to_the_user(folder, vertiscale):
    frame = chosen(scored(), "1234").assign(M112=[0, 1, 9, 0] * 50, cohort=[1, 2] * 100)
    path, new = folder.write("a.csv", frame), folder.path / "new"
    outcome = vertiscale("init", new, "--from", path)
    assert set(drafted(new)["scores"]) == {""}
    assert "a `key` if their values" in outcome.out
    assert "Column cohort was not added" in outcome.out
    assert "not in items.csv: cohort" in vertiscale("check", new, path, "--wave", "1").err


def test_init_again_only_adds_new_items_in_the_tables_own_dialect(folder, vertiscale):
    table = "\ufeffRole;Item_ID;Scores;Note\r\nexcluded;m101;;mine"
    folder.write("items.csv", table)
    rules = (folder.path / "programme.yaml").read_bytes()
    path = folder.write("a.csv", scored(items=3))
    for _ in range(2):
        assert vertiscale("init", folder.path, "--from", path).status == 0
        assert (folder.path / "items.csv").read_bytes().decode() == table + "\n;M102;0 1;\n;M103;0 1;\n"
    assert (folder.path / "programme.yaml").read_bytes() == rules


def test_init_writes_nothing_after_bad_input(folder, vertiscale):
    new = folder.path / "new"
    for arguments, cause in (
        (["--from", folder.write("a.csv", "student_id,M1\na,1\nb,1,1\n")], "a.csv, row 3"),
        (["--from", folder.path / "absent.csv"], "does not exist"),
        (["--column", "pupil=id"], "pupil is not a role"),
        (["--encoding", "latin-99"], "Unknown encoding"),
    ):
        outcome = vertiscale("init", new, *arguments)
        assert (outcome.status, cause in outcome.err, new.exists()) == (2, True, False)


def test_check_stores_nothing_whatever_it_finds(folder, vertiscale):
    files = {
        0: folder.write("good.csv", scored().assign(grade="中1").to_csv(index=False).encode("cp932")),
        2: folder.write("bad.csv", scored().assign(M101=7)),
        3: folder.write("few.csv", scored(5)),
    }
    before = contents(folder.path)
    for status, path in files.items():
        assert vertiscale("check", folder.path, path, "--wave", "1", "--encoding", "cp932").status == status
    assert contents(folder.path) == before


def test_check_says_how_files_are_read_and_lists_the_problems_of_them_all(folder, vertiscale):
    files = [
        folder.write("a.csv", scored().assign(total=1)),
        folder.write("b.csv", scored(first=500).assign(M1=1)),
    ]
    arguments = ["check", folder.path, *files, "--wave", "1", "--grade", "5", "--subject", "maths"]
    refusal = vertiscale(*arguments).err
    assert '`ignore: ["total"]`' in refusal
    assert "b.csv has columns that are not in items.csv: M1" in refusal
    folder.rules(ignore="total")
    report = vertiscale(*arguments[:3], *arguments[4:]).out
    assert "a.csv: 200 students, 12 items (M101 to M112); subject maths; wave 1; grade 5." in report
    assert "Left out the columns 'total'." in report


def test_check_judges_a_stored_file_under_todays_keys(folder, vertiscale):
    path = folder.write("a.csv", chosen(scored()))
    folder.items(12, key=keys_of(12) | {"M101": "E"})
    ingest(Programme.open(folder.path), Request((str(path),), "2026"))
    assert vertiscale("check", folder.path, path, "--wave", "2026").status == 3
    folder.items(12, key=keys_of(12))
    assert vertiscale("check", folder.path, path, "--wave", "2026").status == 0


def test_check_blocks_grades_that_share_no_item(folder, vertiscale):
    frame = scored(items=24)
    lower, upper = (
        frame.iloc[:100, :13].assign(grade=3),
        frame[100:].drop(columns=item_ids(12)).assign(grade=4),
    )
    folder.items(24)
    outcome = vertiscale(
        "check", folder.path, folder.write("a.csv", pd.concat([lower, upper])), "--wave", "1"
    )
    assert outcome.status == 3
    assert "No answered item ties grade 4" in outcome.out


def test_users_text_stays_text_in_the_store(folder):
    text = "x'); DROP TABLE sittings; --"
    frame = scored(3).assign(student_id=["=1+1", text, "{0}"], subject="../x", grade=text)
    programme = Programme.open(folder.path)
    ingest(programme, Request((str(folder.write("a.csv", frame)),), text))
    deliveries = programme.store.deliveries.load(programme.receipts("../x")[text], "../x", text)
    group = folder.group(*deliveries, subject="../x", wave=text)
    assert (group.grade, set(group.students["student_id"])) == (text, set(frame["student_id"]))
    assert programme.published("../x").resolve().parent == folder.path.resolve() / "published"
