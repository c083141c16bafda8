"""What can be set about a simulated programme."""

from pydantic import Field

from irt.errors import InputError
from irt.settings import Settings


class Scenario(Settings):
    """By default the answers follow the model exactly. The later settings add what real exams have."""

    grades: int = Field(3, ge=1)
    waves: int = Field(3, ge=1)
    students: int = Field(500, ge=1)
    """In each grade."""
    items: int = Field(30, ge=1)
    """On each paper."""
    anchors: int = Field(10, ge=0)
    """The items that a paper shares with each neighbouring grade's, and with its own grade's last one."""
    model: str = "2pl"
    categories: int = 2
    growth: float = 0.5
    """The distance between neighbouring grades, in SDs."""
    trend: float = 0.0
    """How much better each wave is than the last, in SDs."""
    seed: int = Field(0, ge=0)

    options: int = Field(0, ge=0, le=26)
    """With two or more, items are multiple choice: they have a key, and the answers are letters."""
    guessing: float = Field(0.0, ge=0, le=0.6)
    """The mean lower asymptote. Each item's own lies within a quarter of it."""
    open_share: float = Field(0.0, ge=0, le=1)
    """The share of items that are open. They have no key and cannot be guessed."""
    open_categories: int = Field(2, ge=2, le=20)
    """The scores of an open item. With more than two it follows the graded response model."""
    passage_size: int = Field(1, ge=1)
    """The items in a passage. A passage is reused and shuffled as a whole."""
    passage_sd: float = Field(0.0, ge=0)
    """The SD of each student's own advantage on a passage, in logits."""
    drift: float = Field(0.0, ge=0)
    """The SD of each item's change from one wave to the next, in logits."""
    passage_drift: float = Field(0.0, ge=0)
    """The same for a change that all items of a passage share."""
    position_effect: float = 0.0
    """How many logits harder an item is at the end of a paper than at its start."""
    shuffle: bool = False
    """Whether each paper is put in a random order. Otherwise its anchors come first."""
    skew: float = Field(0.0, ge=-2, le=2)
    """The skewness of each group's abilities."""
    schools: int = Field(0, ge=0)
    """The same schools, of equal size, sit every wave."""
    classes: int = Field(1, ge=1)
    """In each grade of a school. A class stays together."""
    school_sd: float = Field(0.4, ge=0, le=0.7)
    """The SD of the schools' intakes. Like the next two it is in SDs of ability, and needs `schools`."""
    class_sd: float = Field(0.15, ge=0, le=0.5)
    """The SD of the classes' intakes within a school."""
    school_growth_sd: float = Field(0.0, ge=0)
    """The SD of what schools add to their students' growth in each grade."""
    sex_gap: float | None = Field(None, ge=-1, le=1)
    """If given, students have a sex, and boys are this many SDs above girls."""
    domains: int = Field(0, ge=0)
    domain_sd: float = Field(0.0, ge=0)
    """The SD of a class's strength in a domain, in logits."""
    omitted: float = Field(0.0, ge=0, le=1)
    """The share of wrong answers that are omissions."""
    unreached: float = Field(0.0, ge=0, le=1)
    """The share of students who run out of time somewhere in the last third of the paper."""

    def require_consistent(self) -> None:
        shared = self.anchors * (min(self.grades - 1, 2) + (self.waves > 1))
        problems = {
            f"a paper of {self.items} items has no room for {shared} anchors": shared > self.items,
            "`items` and `anchors` must be multiples of `passage_size`": (
                self.items % self.passage_size or self.anchors % self.passage_size
            ),
            "multiple choice needs two or more `options`": self.options == 1,
            "items with `options` have two scores; use `open_share` for others": (
                self.options and self.categories > 2
            ),
            "`guessing` is added to rasch, 1pl or 2pl items": (
                self.guessing and self.model not in ("rasch", "1pl", "2pl")
            ),
            "there are more classes than students": self.schools * self.classes > self.students,
            "`classes` and `school_growth_sd` need `schools`": (
                not self.schools and (self.classes > 1 or self.school_growth_sd)
            ),
            "`domain_sd` needs `domains` and `schools`": self.domain_sd
            and not (self.domains and self.schools),
        }
        if found := [problem for problem, present in problems.items() if present]:
            raise InputError(f"This programme cannot be simulated: {'; '.join(found)}.")
