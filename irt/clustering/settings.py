"""What a user can set about a clustering."""

from typing import Literal

from pydantic import Field

from irt.settings import Settings

Method = Literal["biclustering", "ranklustering", "unfolding"]

# Beyond this, Shojima's smoothing would weigh a rank's neighbours above the rank itself.
MAX_CLASSES = 20
MAX_FIELDS = 50


class ClusterOptions(Settings):
    """Whatever is None is chosen from the data."""

    method: Method | None = None
    classes: int | None = Field(default=None, ge=1, le=MAX_CLASSES)
    fields: int | None = Field(default=None, ge=1, le=MAX_FIELDS)
    monotone: bool | None = None
    """Whether each field's profile must rise from class to class. Binary methods only."""
    seed: int | None = Field(default=None, ge=0)
    """Unfolding only."""
