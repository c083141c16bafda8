import pytest

from tests.intake.exams import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
