import pytest

from irt.errors import InputError
from programme.ingest import ingest
from programme.request import Request
from tests.pipeline.school import School, one_grade, renamed


@pytest.fixture
def empty(tmp_path):
    return School.start(tmp_path / "school", one_grade().items)


def taken(school, **request):
    ingest(school.programme, Request(**request))
    return [(r.file, r.withdrawn) for r in school.programme.store.deliveries.receipts()]


def test_a_folder_is_taken_once_it_is_ready_and_litter_never_is(empty):
    empty.drop(one_grade().frame("2024"), "2024", ready=False)
    for name in (".DS_Store", "Thumbs.db", "~$answers.xlsx", "more.csv.part"):
        (empty.folder / "inbox/2024" / name).write_bytes(b"\0\1")
    assert taken(empty) == []
    (empty.folder / "inbox/2024/READY.txt").touch()
    assert taken(empty) == [("inbox/2024/answers.csv", False)]


def test_a_file_that_is_overwritten_before_publication_replaces_the_old_one(empty):
    empty.drop(one_grade().frame("2024"), "2024")
    taken(empty)
    empty.drop(one_grade().frame("2024")[:100], "2024")
    assert [withdrawn for _, withdrawn in taken(empty)] == [True, False]


def test_a_published_file_may_grow_but_not_lose_students(school):
    frame = one_grade().frame("2024")
    school.drop(frame[:-3], "2024")
    with pytest.raises(InputError, match="lacks 3 of its students"):
        taken(school)
    school.drop(frame.merge(renamed(frame[:2]), how="outer"), "2024")
    assert [withdrawn for _, withdrawn in taken(school)] == [False, False]


def test_the_schedule_reads_a_bad_file_once(empty, monkeypatch, forbid):
    empty.drop(one_grade().frame("2024").assign(class_code="4b"), "2024")
    for _ in range(2):
        with pytest.raises(InputError, match="class_code"):
            taken(empty, scheduled=True)
        forbid("programme.ingest.read_delivery")
    monkeypatch.undo()
    empty.set_rules(ignore=["class_code"])
    assert len(taken(empty, scheduled=True)) == 1


def test_files_of_one_name_are_told_apart_and_an_encoding_can_be_given(empty, tmp_path):
    frame, paths = one_grade().frame("2024").assign(grade="中1"), [tmp_path / own / "x.csv" for own in "ab"]
    for path, rows in zip(paths, (frame[:100], frame[100:]), strict=True):
        path.parent.mkdir()
        rows.to_csv(path, index=False, encoding="cp932")
    assert taken(empty, files=paths, encoding="shift-jis") == [(str(path), False) for path in paths]
    assert "Several deliveries" in empty.do("withdraw", "x.csv", expect=2)
    assert "delivery 2" in empty.do("withdraw", "b/x.csv")
    assert "No delivery in use" in empty.do("withdraw", "2", expect=2)
