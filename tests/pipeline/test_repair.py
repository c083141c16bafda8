import shutil

import pytest

from programme.hashing import folder_hashes

DAMAGE = {
    "published/ deleted": lambda school: shutil.rmtree(school.folder / "published"),
    "the live folder deleted": lambda school: shutil.rmtree(school.release(2)),
    "scores.csv emptied": lambda school: (school.release() / "scores.csv").open("w").close(),
    "the manifest deleted": lambda school: (school.release() / "manifest.json").unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_reported_and_repaired_byte_for_byte(older_school, damage):
    school, before = older_school, [folder_hashes(older_school.release(number)) for number in (1, 2)]
    (school.release() / "scores.csv").chmod(0o644)
    DAMAGE[damage](school)
    assert school.status()["state"] == "damaged"
    assert "vertiscale repair" in school.do("run", "--scheduled", expect=2)
    assert "byte for byte" not in school.do("repair")
    assert [folder_hashes(school.release(number)) for number in (1, "latest")] == before
    assert school.status()["state"] == "up to date"


def test_a_release_whose_folder_is_missing_can_be_rolled_back(older_school, first_year):
    shutil.rmtree(older_school.release(2))
    older_school.do("rollback")
    assert older_school.live() == first_year.live()
