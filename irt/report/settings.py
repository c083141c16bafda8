"""What a programme can set about its report and its students' pages."""

from typing import Literal

from pydantic import Field

from irt.settings import Settings

Language = Literal["en", "ja"]
MIN_GROUP_SIZE = 10


class ReportSettings(Settings):
    min_group_size: int = Field(default=MIN_GROUP_SIZE, ge=1)
    """The report hides the results of smaller groups, which could point to one student."""
    language: Language = "en"
    """The language of the students' pages."""
