"""A printable page for each student: the score and its likely range, the level, history and change."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from irt.errors import InputError
from irt.files.paths import safe_name
from irt.labels import natural_key, natural_sorted
from irt.report.charts import INK, MUTED, Axis, Bars, Chart, Labels, Line, Mark, Points
from irt.report.content import with_text_labels
from irt.report.fonts import font_face
from irt.report.page import macros, words_in
from irt.scoring.settings import PinnedScale

_Z_95 = 1.959964


class StudentPages:
    """The pages of one wave. Each shows a student's own results up to that wave, and nobody else's.

    Args:
        scores: The table of scores.csv, for all waves.
        growth: The table of growth.csv. Without it a page has no history, since ids may not follow students.
        scale: The reporting scale, with its levels and cuts.
        wave: The wave to print. By default it is the last.
        waves: All waves, oldest first. By default their labels are sorted.
        title: The subject, which is printed above the heading.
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
        title: str = "",
        release: int | None = None,
        language: str = "en",
    ) -> None:
        self.scale, self.title, self.release = scale, title, release
        self.language, self.words = language, words_in(language)
        scores = with_text_labels(scores)
        present = set(scores["wave"].unique())
        order = [label for label in waves or natural_sorted(present) if label in present]
        if not order or wave not in (None, *order):
            raise InputError(
                f"There are no scores for wave {wave}. Waves with scores: {', '.join(order) or 'none'}."
            )
        self.wave = order[-1] if wave is None else wave
        self.waves = order[: order.index(self.wave) + 1]
        self._growth = None if growth is None or growth.empty else with_text_labels(growth)
        # With no growth at all, ids may not follow students, and an earlier row may be another child's.
        self.follows = self._growth is not None or len(self.waves) == 1
        self._scores = scores[scores["wave"].isin(self.waves if self.follows else [self.wave])]
        # Many students have the same score, and so the same drawing.
        self.ruler = lru_cache(20_000)(self._draw_ruler)

    def render(self, student_ids: Sequence[str] | None = None) -> str:
        """Returns one document with a sheet for each of `student_ids`, or for the whole wave."""
        return self._document(list(self._histories(student_ids)))

    def write(
        self, folder: Path | str, student_ids: Sequence[str] | None = None, per_file: int = 200
    ) -> list[Path]:
        """Writes the sheets of `student_ids`, or of the whole wave, into `folder`, and returns the paths.

        A file holds one grade and at most `per_file` sheets. With 1, each file is named after its student.
        """
        if per_file < 1:
            raise InputError("A file must hold at least one student's page.")
        paths = []
        taken: Counter[str] = Counter()
        for grade, own in groupby(self._histories(student_ids), lambda history: history[-1].grade):
            histories = list(own)
            for part, first in enumerate(range(0, len(histories), per_file), 1):
                student_id = histories[first][-1].student_id
                name = safe_name(student_id) if per_file == 1 else f"{safe_name(grade)}-{part:03}"
                # On Windows and macOS, the page of `a` would replace that of `A`.
                taken[name.casefold()] += 1
                twin = taken[name.casefold()]
                paths.append(Path(folder) / f"{name}{f'~{twin}' * (twin > 1)}.html")
                paths[-1].parent.mkdir(parents=True, exist_ok=True)
                text = self._document(histories[first : first + per_file])
                paths[-1].write_text(text, encoding="utf-8", newline="\n")
        return paths

    def chart(self, student_id: str) -> Chart:
        """Returns the chart of the scores of `student_id` over time."""
        return self.history_chart(next(self._histories([student_id])))

    def _histories(self, student_ids: Sequence[str] | None) -> Iterator[list[Any]]:
        """Yields each student's rows, oldest first, by grade and id. They hold the range and the gain too."""
        rows = self._scores
        chosen = set(rows.loc[rows["wave"] == self.wave, "student_id"])
        if student_ids is not None:
            wanted = {student_ids} if isinstance(student_ids, str) else set(map(str, student_ids))
            if missing := sorted(wanted - chosen):
                raise InputError(f"Wave {self.wave} has no student {', '.join(missing[:10])}.")
            chosen = wanted
        rows = rows[rows["student_id"].isin(chosen)]
        rows = rows.iloc[np.argsort(pd.Index(self.waves).get_indexer(rows["wave"]), kind="stable")]
        if self._growth is not None:
            gains = self._growth[["student_id", "to_wave", "from_wave", "gain", "verdict"]]
            rows = rows.merge(gains.rename(columns={"to_wave": "wave"}), "left", ["student_id", "wave"])
        score, se = (rows[name].to_numpy(float, na_value=np.nan) for name in ("scaled_score", "scaled_se"))
        low, high = (
            np.clip(score + side * _Z_95 * se, self.scale.min, self.scale.max).round(self.scale.decimals)
            for side in (-1, 1)
        )
        texts = rows.reindex(columns=["level", "status", "verdict"]).astype("str").fillna("")
        histories = defaultdict(list)
        for row in rows.assign(
            score=score, low=low, high=high, scored=~np.isnan(score), **texts
        ).itertuples():
            histories[row.student_id].append(row)
        yield from sorted(
            histories.values(), key=lambda own: (natural_key(own[-1].grade), natural_key(own[-1].student_id))
        )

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

    def history_chart(self, history: list[Any]) -> Chart:
        waves = self.waves[self.waves.index(history[0].wave) :]
        x = [waves.index(row.wave) for row in history]
        y, low, high = zip(*((row.score, row.low, row.high) for row in history), strict=True)
        marks = [
            Bars(x, high, low=low, width=0.04 * len(waves), opacity=0.25),
            Line(x, y, width=2.5),
            Points(x, y, radius=6),
            Labels(x, y, INK, texts=list(map(self.text, y)), align="right", offset=(-15, 12), size=14),
        ]
        return Chart(self.words["history"], Axis.of_labels("", waves), Axis(), marks, (640, 200))

    @cached_property
    def _font(self) -> Markup:
        """One subset of the font serves every file, because cutting it takes longer than a thousand pages."""
        labels = [self.title, *self.waves, *self._scores["grade"].unique(), *self.scale.levels]
        return font_face("".join([str(self.words), *labels, *self._scores["student_id"].tolist()]))

    def _document(self, histories: list[list[Any]]) -> str:
        return str(macros("student.html").sheets(self, histories, self._font))
