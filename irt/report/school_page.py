"""The page that a principal reads: a few plain sentences, then the pictures and tables behind them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scipy.special import ndtri

from irt.report.audience import class_label, grade_label, words_in
from irt.report.charts import INK, Axis, Chart, Labels, Line, Mark, Points, colour
from irt.report.content import Group
from irt.report.school_figures import Figures, GradeRows, Row
from irt.report.tables import number
from irt.scoring.settings import PinnedScale

_MOST_NAMED = 6
_TONES = {
    **dict.fromkeys(("above", "higher", "stronger"), "up"),
    **dict.fromkeys(("below", "lower", "weaker"), "down"),
}


class Sentence(NamedTuple):
    tone: str
    """`up`, `down`, or empty for news that is neither good nor bad."""
    text: str


class SchoolPage:
    """One school and its classes. If `school` is empty, the page is about everyone and the schools.

    `cohorts` are the chains of groups that students moved through. The template `school.html` does the rest.
    """

    def __init__(
        self, figures: Figures, school: str, cohorts: list[list[Group]], scale: PinnedScale, language: str
    ) -> None:
        self.figures, self.school, self.scale, self.language = figures, school, scale, language
        self.words, self._cohorts = words_in(language)["school"], cohorts
        self.kind = "school" if figures.by_school and not school else "class"
        self.grades = figures.of_school(school) if school else figures.of_everyone(self.kind)
        self.subgroups = {} if school else {by: figures.of_everyone(by) for by in figures.attributes}
        self.parts = [part for grade in self.grades for part in grade.parts]

    @staticmethod
    def tone(verdict: str | None) -> str:
        return _TONES.get(verdict or "", "")

    def grade(self, grade: str) -> str:
        return grade_label(grade, self.language)

    def part(self, row: Row) -> str:
        return class_label(row["value"], self.language) if row["by"] == "class" else row["value"]

    def points(self, value: float | None, signed: bool = False) -> str:
        return "" if value is None else number(value, self.scale.decimals, signed)

    def roughly(self, gain: float | None) -> str:
        """An exact gain and the means of two waves would give away the score of a single newcomer."""
        step = self.scale.sd / 10
        return "" if gain is None else self.points(step * round(gain / step), signed=True)

    def span(self, grades: Iterable[GradeRows], parts: bool) -> tuple[float, float]:
        """Returns the lowest score and the width of an axis that holds every interval of these grades."""
        rows = [row for own in grades for row in (own.whole, own.everyone, *own.parts * parts) if row]
        ends = [row[end] for row in rows for end in ("low", "mean", "high") if row[end] is not None] or [0]
        return min(ends) - self.scale.sd / 10, max(ends) - min(ends) + self.scale.sd / 5

    def summary(self) -> dict[str, list[Sentence]]:
        """Returns the opening sentences under the keys of their headings, leaving out any with no data."""
        wholes = [grade.whole for grade in self.grades if not grade.whole["hidden"]]
        averages = self._listed("", "averages", self._with(wholes, "mean"))
        standing = self._verdicts(wholes, "difference") or averages
        followed = [row for row in wholes if row["gain"] is not None]
        gains = [self._bracket(self._name(row), self.roughly(row["gain"])) for row in followed]
        sentences = {
            "standing": standing + self._verdicts(wholes, "change"),
            "growth": self._verdicts(wholes, "growth") or self._listed("", "gains", gains),
            self.kind: self._parts(),
            # Topics are judged within each school, so among many schools some would be named by chance.
            "topics": self._topics(wholes) if self.kind == "class" else [],
        }
        return {key: own for key, own in sentences.items() if own}

    def _name(self, row: Row) -> str:
        grade = self.grade(row["grade"])
        is_part = row["by"] == self.kind
        return self.words["part_of"].format(grade=grade, part=self.part(row)) if is_part else grade

    def _bracket(self, name: str, note: str) -> str:
        return self.words["bracket"].format(name, note)

    def _with(self, rows: list[Row], figure: str) -> list[str]:
        return [self._bracket(self._name(row), self.points(row[figure], figure != "mean")) for row in rows]

    def _joined(self, names: Sequence[str]) -> str:
        more = [self.words["more"].format(len(names) - _MOST_NAMED)] if len(names) > _MOST_NAMED else []
        return self.words["comma"].join([*names[:_MOST_NAMED], *more])

    def _listed(self, tone: str, key: str, names: Sequence[str]) -> list[Sentence]:
        return [Sentence(tone, self.words["says"][key].format(self._joined(names)))] if names else []

    def _verdicts(self, rows: list[Row], figure: str, prefix: str = "") -> list[Sentence]:
        """Writes one sentence for each verdict, and quotes the figure only where it is clear."""
        sentences = []
        for tone in ("up", "down", ""):
            own = [
                row for row in rows if (verdict := row[f"{figure}_verdict"]) and self.tone(verdict) == tone
            ]
            own.sort(key=lambda row: -abs(row[figure]) if prefix else 0)
            names = self._with(own, figure) if tone else [self._name(row) for row in own]
            sentences += self._listed(tone, f"{prefix}{figure}_{tone or 'level'}", names)
        return sentences

    def _parts(self) -> list[Sentence]:
        """Prefers growth, since a class's level mostly shows who was placed in it."""
        for figure in ("growth", "difference"):
            if len(judged := [row for row in self.parts if row[f"{figure}_verdict"]]) > 1:
                # Among twenty classes one would stand out by chance, so the limit rises with their number.
                limit = ndtri(1 - 0.025 / len(judged))
                clear = [row for row in judged if self.tone(row[f"{figure}_verdict"])]
                clear = [row for row in clear if abs(row[figure]) > limit * row[f"{figure}_se"]]
                nothing = Sentence("", self.words["says"][f"no_{self.kind}_{figure}"])
                return self._verdicts(clear, figure, "part_") or [nothing]
        return []

    def _topics(self, wholes: list[Row]) -> list[Sentence]:
        weaker, stronger = (self._topics_that_are(verdict, wholes) for verdict in ("weaker", "stronger"))
        judged = any(verdict for row in wholes + self.parts for _, verdict in row["topics"].values())
        if judged and not weaker:
            weaker = [Sentence("", self.words["says"]["no_weaker"])]
        return weaker + stronger

    def _topics_that_are(self, verdict: str, wholes: list[Row]) -> list[Sentence]:
        places: dict[str, list[str]] = {}
        for row in wholes + self.parts:
            for domain, (_, own) in row["topics"].items():
                # If a whole grade is named, its classes need not be.
                if own == verdict and self.grade(row["grade"]) not in places.get(domain, ()):
                    places.setdefault(domain, []).append(self._name(row))
        names = [self._bracket(domain, self._joined(own)) for domain, own in places.items()]
        return self._listed(self.tone(verdict), verdict, names)

    def charts(self) -> list[Chart]:
        """Draws the means of the cohorts that are still at school, and of each grade, over the waves."""
        waves, wave = self.figures.waves, self.figures.wave
        cohorts = [[group for group in chain if group[0] in waves] for chain in self._cohorts]
        series = {
            "cohorts": [chain for chain in cohorts if chain and chain[-1][0] == wave],
            "trend": [[(each, own.grade) for each in waves] for own in self.grades],
        }
        charts = []
        for key, chains in series.items():
            # A cohort that stayed in its grade is the same line as that grade's trend.
            if key == "trend" and sorted(chains) == sorted(series["cohorts"]):
                continue
            if marks := [mark for chain in chains for mark in self._line(chain, key)]:
                compared = any(isinstance(mark, Line) and mark.dashed for mark in marks)
                x, note = Axis.of_labels("", waves, 0.3), self.words["dashed"] * compared
                charts.append(Chart(self.words[key], x, Axis(), marks, (440, 270), note))
        return charts

    def _line(self, chain: list[Group], key: str) -> list[Mark]:
        rows = [
            row for group in chain if (row := self.figures.at(*group, self.school)).get("mean") is not None
        ]
        if len(rows) < 2:
            return []
        x, y = [self.figures.waves.index(row["wave"]) for row in rows], [row["mean"] for row in rows]
        everyone = [
            float("nan") if row["difference"] is None else row["mean"] - row["difference"] for row in rows
        ]
        tint = colour(self.figures.grades.index(chain[-1][1]))
        label = self.words[f"{key}_label"].format(self.grade(chain[-1][1]))
        compared = sum(row["difference"] is not None for row in rows) > 1
        return [
            *[Line(x, everyone, tint, dashed=True, width=1.2)] * compared,
            Line(x, y, tint, width=2.5),
            Points(x, y, tint, label, radius=4.5),
            Labels(x[-1:], y[-1:], INK, texts=[self.points(y[-1])], offset=(9, 0)),
        ]
