import shutil

import pytest

from programme import students
from programme.hashing import folder_hashes
from tests.pipeline.school import one_grade, renamed


def flip_a_byte(school):
    (path,) = (school.folder / ".cache" / "main").iterdir()
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


CHANGES = {
    "nothing": lambda school: None,
    "a damaged cache": flip_a_byte,
    "a new domain": lambda school: school.set_item(one_grade().frame("2024").columns[-1], domain="Algebra"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_earlier_waves_are_marked_again_only_if_the_cache_cannot_serve(older_school, monkeypatch, change):
    school, remark, marked = older_school, students.remark, []
    monkeypatch.setattr(students, "remark", lambda *given: marked.append(given[1]) or remark(*given))
    CHANGES[change](school)
    school.run(renamed(one_grade().frame("2025")[:1]), "late.csv")
    assert marked == ([] if change == "nothing" else ["2024"])
    assert len(list((school.folder / ".cache" / "main").iterdir())) == 1

    published = folder_hashes(school.release(3))
    shutil.rmtree(school.release(3))
    school.do("repair", 3)
    assert "2024" in marked
    assert folder_hashes(school.release(3)) == published
