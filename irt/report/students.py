"""A printable page for each student: the score with its band, the level, the history and the change."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from irt.errors import InputError
from irt.files.paths import safe_name
from irt.labels import natural_key, natural_sorted
from irt.report.charts import BLUE, MUTED, Axis, Band, Chart, Labels, Line, Mark, Points, Rule
from irt.report.content import with_text_labels
from irt.report.fonts import font_face
from irt.report.page import TEMPLATES, document
from irt.report.wording import WORDINGS
from irt.scoring.settings import PinnedScale

# What one sheet of paper holds.
_MOST_ROWS = 6
_Z_95 = 1.959964


class Result(NamedTuple):
    """One student in one wave. The numbers are NaN where there is no score."""

    wave: str
    grade: str
    score: float
    low: float
    high: float
    level: str
    status: str


class Change(NamedTuple):
    since: str
    gain: float
    verdict: str


class StudentPages:
    """The pages of one wave, from the published `scores` and `growth` of all waves.

    A page shows the student's own results up to that wave, and nothing of anyone else's.
    """

    def __init__(
        self,
        scores: pd.DataFrame,
        growth: pd.DataFrame | None,
        scale: PinnedScale,
        wave: str | None = None,
        *,
        waves: Sequence[str] | None = None,
        title: str = "",
        release: int | None = None,
        language: str = "en",
    ) -> None:
        if language not in WORDINGS:
            raise InputError(f"There are no pages in {language!r}. Choose from {', '.join(WORDINGS)}.")
        scores = with_text_labels(scores)
        present = set(scores["wave"].unique())
        order = [label for label in waves or natural_sorted(present) if label in present]
        if not order or wave not in (None, *order):
            raise InputError(
                f"There are no scores for wave {wave}. Waves with scores: {', '.join(order) or 'none'}."
            )
        self.wave = order[-1] if wave is None else wave
        self.waves = order[: order.index(self.wave) + 1]
        self.scale, self.title, self.language, self.words = scale, title, language, WORDINGS[language]
        self.release = release
        self._scores = scores[scores["wave"].isin(self.waves)]
        growth = (
            pd.DataFrame(columns=["student_id", "from_wave", "to_wave", "gain", "verdict"])
            if growth is None
            else with_text_labels(growth)
        )
        # With no growth at all, ids may not follow students, and an earlier row may be another child's.
        if growth.empty:
            self._scores = self._scores[self._scores["wave"] == self.wave]
        self._growth = growth[growth["to_wave"] == self.wave]
        self._follows = not growth.empty or len(self.waves) == 1
        # Many students share a score, and so a drawing.
        self._ruler = lru_cache(20_000)(self._draw_ruler)

    def render(self, student_ids: Sequence[str] | None = None) -> str:
        """One document with a sheet for each student; by default the whole wave, by grade and id."""
        return self._document([sheet for _, _, sheet in self._sheets(student_ids)])

    def write(
        self, folder: Path | str, student_ids: Sequence[str] | None = None, per_file: int = 200
    ) -> list[Path]:
        """Files of one grade and at most `per_file` sheets. With 1, each file is named after its student."""
        if per_file < 1:
            raise InputError("A file must hold at least one student's page.")
        sheets = self._sheets(student_ids)
        paths = []
        taken: Counter[str] = Counter()
        for grade, own in groupby(sheets, lambda sheet: sheet[0]):
            for part, batch in groupby(enumerate(own), lambda pair: pair[0] // per_file):
                _, ids, texts = zip(*(sheet for _, sheet in batch), strict=True)
                name = safe_name(ids[0]) if per_file == 1 else f"{safe_name(grade)}-{part + 1:03}"
                # On Windows and macOS, the page of `a` would replace that of `A`.
                taken[name.casefold()] += 1
                twin = taken[name.casefold()]
                paths.append(Path(folder) / f"{name}{f'~{twin}' * (twin > 1)}.html")
                paths[-1].parent.mkdir(parents=True, exist_ok=True)
                paths[-1].write_text(self._document(texts), encoding="utf-8", newline="\n")
        return paths

    def chart(self, student_id: str) -> Chart:
        """The student's history."""
        (history,) = self._histories(self._chosen([student_id])).values()
        return self._history_chart(history)

    def _chosen(self, student_ids: Sequence[str] | None) -> list[str]:
        sat = self._scores[self._scores["wave"] == self.wave]
        if student_ids is not None:
            wanted = [student_ids] if isinstance(student_ids, str) else list(map(str, student_ids))
            sat = sat[sat["student_id"].isin(wanted)]
            if missing := sorted(set(wanted) - set(sat["student_id"])):
                raise InputError(f"Wave {self.wave} has no student {', '.join(missing[:10])}.")
        grades = {grade: natural_key(grade) for grade in sat["grade"].unique()}
        pairs = zip(sat["grade"].tolist(), sat["student_id"].tolist(), strict=True)
        return [id_ for _, id_ in sorted(pairs, key=lambda pair: (grades[pair[0]], natural_key(pair[1])))]

    def _histories(self, student_ids: list[str]) -> dict[str, list[Result]]:
        rows = self._scores[self._scores["student_id"].isin(student_ids)]
        rows = rows.iloc[np.argsort(pd.Index(self.waves).get_indexer(rows["wave"]), kind="stable")]
        score, se = (rows[name].to_numpy(float, na_value=np.nan) for name in ("scaled_score", "scaled_se"))
        ends = (
            np.clip(score + side * _Z_95 * se, self.scale.min, self.scale.max).round(self.scale.decimals)
            for side in (-1, 1)
        )
        texts = (
            rows[name].astype("str").fillna("") if name in rows else np.full(len(rows), "")
            for name in ("level", "status")
        )
        columns = (column.tolist() for column in (rows["wave"], rows["grade"], score, *ends, *texts))
        histories = defaultdict(list)
        for student_id, result in zip(rows["student_id"].tolist(), map(Result, *columns), strict=True):
            histories[student_id].append(result)
        return histories

    def _sheets(self, student_ids: Sequence[str] | None) -> Iterator[tuple[str, str, str]]:
        """The grade, the id and the HTML of each."""
        chosen = self._chosen(student_ids)
        histories = self._histories(chosen)
        growth = self._growth[self._growth["student_id"].isin(chosen)]
        columns = (growth[name].tolist() for name in ("from_wave", "gain", "verdict"))
        changes = dict(zip(growth["student_id"].tolist(), map(Change, *columns), strict=True))
        sheet = TEMPLATES.get_template("student.html").module.sheet  # type: ignore[attr-defined]
        for student_id in chosen:
            history = histories[student_id]
            now, scored = history[-1], [result for result in history if result.score == result.score]
            has_score = bool(scored) and scored[-1] is now
            yield (
                now.grade,
                student_id,
                sheet(
                    self,
                    student_id,
                    now,
                    self._ruler(now.grade, now.score, now.low, now.high, now.level) if has_score else None,
                    changes.get(student_id),
                    self._follows and len(scored) == 1,
                    scored[-_MOST_ROWS:],
                    self._history_chart(history).svg() if len(scored) > has_score else None,
                ),
            )

    def text(self, score: float) -> str:
        return f"{score:z.{self.scale.decimals}f}".replace("-", "−")

    def span(self, result: Result) -> str:
        return self.words.span.format(low=self.text(result.low), high=self.text(result.high))

    def near(self, levels: Sequence[str]) -> str:
        return self.words.near_level.format(
            levels=self.words.joiner.join(map(self.words.quoted.format, levels))
        )

    def moved(self, change: Change) -> str:
        points = self.words.points[abs(change.gain) != 1].format(self.text(abs(change.gain)))
        direction = (change.gain > 0) + (change.gain >= 0)
        return (
            self.words.moved[direction].format(points=points, wave=change.since)
            + self.words.meanings[change.verdict]
        )

    def _draw_ruler(self, grade: str, score: float, low: float, high: float, level: str) -> Markup:
        """The score and its band along the scale, and under them the grade's levels."""
        cuts = self.scale.cuts.get(grade, ())
        landmarks = [low, high, *(cuts or (self.scale.mean - self.scale.sd, self.scale.mean + self.scale.sd))]
        start, end = min(landmarks) - self.scale.sd / 2, max(landmarks) + self.scale.sd / 2
        start = start if self.scale.min is None else max(start, self.scale.min - self.scale.sd / 20)
        end = end if self.scale.max is None else min(end, self.scale.max + self.scale.sd / 20)
        marks: list[Mark] = [
            *(Rule(x=cut, colour=MUTED) for cut in cuts),
            Band([low, high], [0.25, 0.25], [0.75, 0.75], opacity=0.25),
            Points([score], [0.5], radius=9),
        ]
        ticks = {cut: f"{cut:g}" for cut in cuts} or None
        chart = Chart(
            self.words.your_score, Axis("", ticks, (start, end)), Axis("", {}, (0, 1)), marks, (640, 76)
        )
        edges = [-np.inf, *cuts, np.inf]
        levels = [
            (name, edges[k], edges[k + 1], low < edges[k + 1] and high >= edges[k])
            for k, name in enumerate(self.scale.levels if cuts else ())
        ]
        return TEMPLATES.get_template("student.html").module.ruler(self, chart.svg(), levels, level)  # type: ignore[attr-defined]

    def _history_chart(self, history: list[Result]) -> Chart:
        waves = self.waves[self.waves.index(history[0].wave) :]
        x = [waves.index(result.wave) for result in history]
        _, _, scores, lows, highs, _, _ = zip(*history, strict=True)
        marks: list[Mark] = [
            *(
                Band(
                    [at - 0.04 * len(waves) / 2, at + 0.04 * len(waves) / 2],
                    [low] * 2,
                    [high] * 2,
                    opacity=0.25,
                )
                for at, low, high in zip(x, lows, highs, strict=True)
            ),
            Line(x, scores, BLUE, width=2.5),
            Points(x, scores, radius=6),
            Labels(x, scores, list(map(self.text, scores)), align="right", offset=(-15, 12), size=14),
        ]
        return Chart(self.words.history, Axis.of_labels("", waves), Axis(), marks, (640, 200))

    @cached_property
    def _font(self) -> Markup:
        """One subset serves every file: cutting a font takes longer than a thousand pages."""
        labels = [self.title, *self.waves, *self._scores["grade"].unique(), *self.scale.levels]
        return font_face("".join([str(self.words), *labels, *self._scores["student_id"].tolist()]))

    def _document(self, sheets: Sequence[str]) -> str:
        title = " ".join(filter(None, (self.title, self.wave)))
        return document(title, "student.css", "".join(sheets), self.language, self._font)
