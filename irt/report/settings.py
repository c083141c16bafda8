"""What a programme can set about its report and its students' pages."""

from typing import Literal

from pydantic import Field

from irt.settings import Settings

Language = Literal["en", "ja"]
MIN_GROUP_SIZE = 10


class ReportSettings(Settings):
    title: str = ""
    """The programme's name on reports and pages. By default it is that of its folder."""
    min_group_size: int = Field(default=MIN_GROUP_SIZE, ge=1)
    """Reports and schools' pages hide the results of smaller groups, which could point to one student."""
    language: Language = "en"
    """The language of the pages and workbooks for students and schools."""
