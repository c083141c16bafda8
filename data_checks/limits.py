"""The limits of the data checks, which are set under `gates:`."""

from pydantic import Field

from irt.settings import Settings


class DataLimits(Settings):
    min_students: int = Field(default=30, ge=1)
    """Blocks a smaller group, unless the bank holds all of its items."""
    min_item_responses: int = Field(default=30, ge=0)
    """Warns of a new item with fewer responses."""
    max_omit_rate: float = Field(default=0.25, ge=0, le=1)
    """Warns of an item that a larger share of a group omits or does not reach."""
    max_blank_rate: float = Field(default=0.5, ge=0, le=1)
    """Blocks a booklet in which a larger share of the cells are blanks that count as wrong."""
    max_unscored_rate: float = Field(default=0.2, ge=0, le=1)
    """Warns of a group in which a larger share gets no score."""
    max_size_change: float = Field(default=0.3, ge=0)
    """Warns of a grade that grew or shrank by a larger share since the last wave."""
    max_share_moved_down: float = Field(default=0.05, ge=0, le=1)
    """Blocks a wave in which a larger share of the students seen before are now in a lower grade."""
    min_year_to_year_correlation: float = Field(default=0.3, ge=0, lt=0.5)
    """The least correlation between two waves' abilities, that is, of scores corrected for unreliability."""
