"""When an anchor has drifted, and when a link is too weak to publish."""

from pydantic import Field

from irt.settings import Settings


class LinkLimits(Settings):
    drift_level: float = Field(0.01, gt=0, lt=1)
    """The chance that sampling error alone makes a sound anchor look different."""
    max_anchor_shift: float = Field(0.5, gt=0)
    """The change in an anchor's difficulty that matters, in logits."""
    max_anchor_gap: float = Field(0.1, gt=0)
    """The RMS gap between an anchor's two curves, as a share of its score range."""
    max_anchor_spread: float = Field(0.65, gt=0)
    """The SD, in logits, by which a grade's anchors may vary beyond sampling error and their testlets."""
    min_anchors: int = Field(5, ge=2)
    warn_anchors: int = Field(10, ge=0)
    max_share_dropped: float = Field(0.5, ge=0, le=1)
    warn_share_dropped: float = Field(0.2, ge=0, le=1)
    max_camp_distance: float = Field(0.25, gt=0)
    """How far a rival camp of anchors may put a group's mean from the screened link's, in its SDs."""
    max_link_disagreement: float = Field(0.25, gt=0)
    """How far the concurrent link may lie from the chained one beyond two standard errors, in SDs."""
    warn_link_disagreement: float = Field(0.1, gt=0)
    warn_anchor_position: float = Field(0.25, gt=0)
    """How much earlier or later than before the anchors may sit on average, as a share of the paper."""
    max_trend: float = Field(0.5, gt=0)
    """A grade's change from one wave to the next, in the reference group's SDs."""
    warn_trend: float = Field(0.2, gt=0)
