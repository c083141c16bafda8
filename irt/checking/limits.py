"""When misfit becomes a warning."""

from pydantic import Field

from irt.settings import Settings


class FitLimits(Settings):
    """Misfit warns when it is both beyond chance and beyond its limit: any large sample rejects any model."""

    misfit_level: float = Field(default=0.01, ge=0.005, lt=1)
    """Each check's chance of significance in a wave that follows the model; for raw scores, in a group."""
    max_item_rmsd: float = Field(default=0.04, ge=0)
    max_pair_correlation: float = Field(default=0.2, ge=0)
    max_misfitting_share: float = Field(default=0.02, ge=0)
    max_raw_score_gap: float = Field(default=0.025, ge=0)
    min_reliability: float = Field(default=0.7, ge=0, le=1)
