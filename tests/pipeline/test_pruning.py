import pytest

from programme.hashing import folder_hashes


@pytest.fixture
def pruned(older_school):
    assert "Nothing was freed" in older_school.do("prune")
    assert "Kept" not in older_school.do("prune", "--keep", 0)
    return older_school


def test_pruning_leaves_the_manifest_and_is_no_damage(pruned, second_year):
    assert pruned.live() == second_year.live()
    assert pruned.status()["state"] == "up to date"
    assert "1 of main: pruned" in pruned.do("repair")
    assert set(folder_hashes(pruned.release(1))) == {"manifest.json", "PRUNED.txt"}
    pruned.do("repair", 1)
    assert folder_hashes(pruned.release(1)) == folder_hashes(second_year.release(1))


def test_a_pruned_release_comes_back_the_same_in_a_folder_of_another_name(pruned, second_year, tmp_path):
    restored = pruned.copy(tmp_path / "restored")
    restored.do("repair", 1)
    assert folder_hashes(restored.release(1)) == folder_hashes(second_year.release(1))


def test_rolling_back_rebuilds_a_pruned_release_and_pruning_then_spares_it(pruned, first_year):
    pruned.do("rollback")
    assert "Release 2" in pruned.do("prune", "--keep", 0)
    assert pruned.live() == first_year.live()


def test_a_file_that_would_not_come_back_the_same_is_kept(older_school, second_year, monkeypatch):
    (edited := older_school.release(1) / "groups.csv").chmod(0o644)
    edited.write_text("a teacher's notes")
    monkeypatch.setattr("programme.publishing.preparing.write_report", lambda _, path: path.write_text("new"))
    assert "byte for byte: groups.csv, report.html." in older_school.do("prune", "--keep", 0)
    left = folder_hashes(older_school.release(1))
    assert left["report.html"] == folder_hashes(second_year.release(1))["report.html"]
    assert "groups.csv" in left and "scores.csv" not in left
