"""When an anchor has drifted, and when a link is too weak to publish."""

from pydantic import Field

from irt.settings import Settings


class LinkLimits(Settings):
    drift_level: float = Field(0.01, gt=0, lt=1)
    """The chance that sampling error alone makes a sound anchor look different."""
    max_anchor_shift: float = Field(0.5, gt=0)
    """In logits."""
    max_anchor_gap: float = Field(0.1, gt=0)
    """The RMS gap between an anchor's two curves, as a share of its score range."""
    min_anchors: int = Field(5, ge=2)
    warn_anchors: int = Field(10, ge=0)
    max_share_dropped: float = Field(0.5, ge=0, le=1)
    warn_share_dropped: float = Field(0.2, ge=0, le=1)
    max_camp_distance: float = Field(0.25, gt=0)
    """From the screened link to that of a camp of anchors which may be the sound one, in the group's SDs."""
    max_link_disagreement: float = Field(0.25, gt=0)
    """Between the concurrent and the chained link, in the group's SDs, beyond two standard errors."""
    warn_link_disagreement: float = Field(0.1, gt=0)
    max_trend: float = Field(0.5, gt=0)
    """A grade's change from one wave to the next, in the reference group's SDs."""
    warn_trend: float = Field(0.2, gt=0)
