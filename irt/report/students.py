"""A printable page for each student: the score and its range, the level, change, topics and history."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from irt.errors import InputError
from irt.progress import with_progress
from irt.report.audience import chosen, file_names, suffix, words_in
from irt.report.charts import INK, MUTED, Axis, Bars, Chart, Labels, Line, Mark, Points
from irt.report.content import with_text_labels
from irt.report.page import macros
from irt.report.student_rows import in_list_order, student_rows, waves_up_to
from irt.scoring.settings import PinnedScale


class Card(NamedTuple):
    """What one student's page shows: rows of `student_rows`, oldest first, and rows of the topics."""

    now: Any
    history: list[Any]
    topics: list[Any]


class StudentPages:
    """The pages of one wave. Each shows a student's own results up to that wave, and nobody else's.

    Args:
        scores: The table of scores.csv, for all waves. If it has a column `name`, names are printed.
        growth: The table of growth.csv. Without it a page has no history, since ids may not follow students.
        scale: The reporting scale, with its levels and cuts.
        wave: The wave to print. By default it is the last.
        waves: All waves, oldest first. By default their labels are sorted.
        topics: Each student's points in this wave, as `student_id, domain, possible, earned, verdict`.
        title: The programme and the subject, which are printed above the heading.
        release: The number of the release, which is printed at the foot.
        language: `en` or `ja`.
    """

    def __init__(
        self,
        scores: pd.DataFrame,
        growth: pd.DataFrame | None,
        scale: PinnedScale,
        wave: str | None = None,
        *,
        waves: Sequence[str] | None = None,
        topics: pd.DataFrame | None = None,
        title: str = "",
        release: int | None = None,
        language: str = "en",
    ) -> None:
        self.title, self.release = title, release
        self.language, self.words = language, words_in(language)["student"]
        scores = with_text_labels(scores)
        self.waves = waves_up_to(wave, scores, waves)
        self.wave = self.waves[-1]
        self.scale = scale.in_wave(self.wave, self.waves)
        # With no growth at all, ids may not follow students, and an earlier row may be another child's.
        self.follows = (growth is not None and len(growth) > 0) or len(self.waves) == 1
        scores = scores[scores["wave"].isin(self.waves if self.follows else [self.wave])]
        rows = student_rows(scores, growth, scale)
        self._rows = rows.iloc[np.lexsort([rows["scored"], pd.Index(self.waves).get_indexer(rows["wave"])])]
        self._now = self._rows[self._rows["wave"] == self.wave].drop_duplicates("student_id", keep="last")
        self._topics = pd.DataFrame(columns=["student_id"]) if topics is None else with_text_labels(topics)
        # Many students have the same score, and so the same drawing.
        self.ruler = lru_cache(20_000)(self._draw_ruler)

    def students(
        self, schools: Sequence[str] = (), grades: Sequence[str] = (), classes: Sequence[str] = ()
    ) -> list[str]:
        """Returns the ids of those in any of `schools`, `grades` and `classes`. An empty list allows all."""
        rows = self._now
        for column, wanted in (("school", schools), ("grade", grades), ("class", classes)):
            if wanted:
                rows = rows[rows[column].isin(chosen(wanted, rows[column].unique(), column, self.wave))]
        return rows["student_id"].tolist()

    def render(self, student_ids: Sequence[str] | None = None) -> str:
        """Returns one document with a sheet for each of `student_ids`, or for the whole wave."""
        return self._document(self._cards(self._listed(student_ids)))

    def write(
        self, folder: Path | str, student_ids: Sequence[str] | None = None, per_file: int = 200
    ) -> list[Path]:
        """Writes the sheets of `student_ids`, or of the whole wave, into `folder`, and returns the paths.

        Each school has a folder. A file holds at most `per_file` sheets, all of one grade and class. With 1,
        each file is named after its student's id.
        """
        if per_file < 1:
            raise InputError("A file must hold at least one student's page.")
        listed = self._listed(student_ids)
        schools, grades, classes = (
            file_names(self._now[name].unique()) for name in ("school", "grade", "class")
        )
        ids = file_names(self._now["student_id"]) if per_file == 1 else {}
        paths = []
        labels = listed[["school", "grade", "class"]].itertuples(index=False, name=None)
        told = with_progress(self._cards(listed), "Students' pages", len(listed))
        for (school, grade, class_), own in groupby(zip(labels, told, strict=True), itemgetter(0)):
            cards = [card for _, card in own]
            where = Path(folder) / (schools[school] if school else "")
            where.mkdir(parents=True, exist_ok=True)
            # No label's file name holds a `+`, so two classes can never share a file.
            stem = f"{grades[grade]}+{classes[class_]}" if class_ else grades[grade]
            for part, first in enumerate(range(0, len(cards), per_file), 1):
                name = ids[cards[first].now.student_id] if ids else f"{stem}-{part:03}"
                paths.append(where / (name + suffix(self.language, "html")))
                text = self._document(cards[first : first + per_file])
                paths[-1].write_text(text, encoding="utf-8", newline="\n")
        return paths

    def chart(self, student_id: str) -> Chart:
        """Returns the chart of the scores of `student_id` over time."""
        return self.history_chart(self._cards(self._listed([student_id]))[0].history, (640, 200))

    def _listed(self, student_ids: Sequence[str] | None) -> pd.DataFrame:
        if student_ids is None:
            return in_list_order(self._now)
        wanted = {student_ids} if isinstance(student_ids, str) else set(map(str, student_ids))
        listed = self._now[self._now["student_id"].isin(wanted)]
        if missing := sorted(wanted - set(listed["student_id"])):
            raise InputError(f"Wave {self.wave} has no student {', '.join(missing[:10])}.")
        return in_list_order(listed)

    def _cards(self, listed: pd.DataFrame) -> list[Card]:
        histories: dict[str, list] = defaultdict(list)
        topics: dict[str, list] = defaultdict(list)
        for table, rows_of in ((self._rows, histories), (self._topics, topics)):
            own = table[table["student_id"].isin(listed["student_id"])]
            for row in own.rename(columns={"class": "class_"}).itertuples():
                rows_of[row.student_id].append(row)
        return [Card(histories[key][-1], histories[key], topics[key]) for key in listed["student_id"]]

    def text(self, score: float) -> str:
        return f"{score:z.{self.scale.decimals}f}".replace("-", "−")

    def _draw_ruler(self, grade: str, score: float, low: float, high: float, level: str) -> Markup:
        """Draws the score and its likely range along the scale, and under them the grade's levels."""
        cuts = self.scale.cuts.get(grade, ())
        landmarks = [low, high, *(cuts or (self.scale.mean - self.scale.sd, self.scale.mean + self.scale.sd))]
        start, end = min(landmarks) - self.scale.sd / 2, max(landmarks) + self.scale.sd / 2
        start = start if self.scale.min is None else max(start, self.scale.min - self.scale.sd / 20)
        end = end if self.scale.max is None else min(end, self.scale.max + self.scale.sd / 20)
        marks: list[Mark] = [
            *(Line([cut, cut], [0, 1], MUTED, dashed=True, width=1) for cut in cuts),
            Bars([(low + high) / 2], [0.75], low=[0.25], width=high - low, opacity=0.25),
            Points([score], [0.5], radius=9),
        ]
        x = Axis("", {cut: f"{cut:g}" for cut in cuts} or None, (start, end))
        chart = Chart(self.words["your_score"], x, Axis("", {}, (0, 1)), marks, (640, 76))
        reached = self.scale.levels[bisect(cuts, low) : bisect(cuts, high) + 1]
        near = [name for name in reached if name != level]
        return macros("student.html").ruler(self, chart.svg(), cuts, level, near)

    def history_chart(self, history: list[Any], size: tuple[int, int]) -> Chart:
        waves = self.waves[self.waves.index(history[0].wave) :]
        x = [waves.index(row.wave) for row in history]
        y, low, high = zip(*((row.score, row.low, row.high) for row in history), strict=True)
        marks = [
            Bars(x, high, low=low, width=0.04 * len(waves), opacity=0.25),
            Line(x, y, width=2.5),
            Points(x, y, radius=5),
            Labels(x, y, INK, texts=list(map(self.text, y)), align="right", offset=(-11, 11)),
        ]
        return Chart(self.words["history"], Axis.of_labels("", waves), Axis(), marks, size)

    def _document(self, cards: list[Card]) -> str:
        return str(macros("student.html").sheets(self, cards))
