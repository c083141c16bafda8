"""One step of a subject: from one release to the next."""

from irt.settings import Settings


class Step(Settings):
    subject: str
    parent: int | None
    """The live release that it starts from."""
    waves: tuple[str, ...]
    """One, as a rule. Several in a recalibration, and none when only the files' layout changes."""
    recalibrated: tuple[str, ...] = ()
    """The published waves whose calibrations it gives up."""

    @property
    def label(self) -> str:
        waves = dict.fromkeys((*self.waves[:1], *self.waves[-1:]))
        return " ".join([self.subject, " to ".join(waves)]).strip()

    @property
    def purpose(self) -> str:
        if self.recalibrated:
            return f"recalibration of wave {', '.join(self.recalibrated)}"
        return f"wave {', '.join(self.waves)}" if self.waves else "new settings, same scores"
