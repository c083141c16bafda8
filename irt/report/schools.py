"""The reports of one wave: a page and a workbook for each school, and an overview of them all."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from irt.progress import with_progress
from irt.report.audience import chosen, file_names, suffix, words_in
from irt.report.growth_charts import cohorts
from irt.report.page import render
from irt.report.school_figures import Figures, ResultTables
from irt.report.school_page import SchoolPage
from irt.report.settings import MIN_GROUP_SIZE
from irt.report.student_rows import in_list_order, student_rows, waves_up_to
from irt.report.workbook import ClassList, Workbook
from irt.scoring.settings import PinnedScale

_LISTED = [
    "student_id",
    "name",
    "score",
    "low",
    "high",
    "level",
    "from_score",
    "gain",
    "change",
    "percentile",
]


class SchoolReports:
    """Pages hold no student and hide small groups. A workbook lists the students of its own school.

    Args:
        scores: The table of scores.csv, for all waves, with any `name`.
        growth, matched_growth: The published tables of these names.
        tables: The published results of schools, classes and attributes.
        scale: The reporting scale, with its levels.
        wave: The wave to report. By default it is the last.
        waves: All waves, oldest first.
        topics: Each student's points in this wave, as `student_id, grade, domain, possible, earned, verdict`.
        title: The programme and the subject.
        release: The number of the release.
        language: `en` or `ja`.
        min_group_size: The fewest students whose results may be worked out from a page.
    """

    def __init__(
        self,
        scores: pd.DataFrame,
        growth: pd.DataFrame,
        matched_growth: pd.DataFrame,
        tables: ResultTables,
        scale: PinnedScale,
        wave: str | None = None,
        *,
        waves: Sequence[str],
        topics: pd.DataFrame,
        title: str = "",
        release: int | None = None,
        language: str = "en",
        min_group_size: int = MIN_GROUP_SIZE,
    ) -> None:
        self.scale, self.title, self.release, self.language = scale, title, release, language
        self.words = words_in(language)["school"]
        waves = waves_up_to(wave, scores, waves)
        self.wave = waves[-1]
        self._public, self._staff = (Figures(tables, waves, min_group_size, staff) for staff in (False, True))
        self._cohorts = cohorts(tables.results[tables.results["by"] == "all"], matched_growth)
        rows = student_rows(scores, growth[growth["to_wave"] == self.wave], scale)
        self._students = self._with_weak(rows[rows["wave"] == self.wave])
        self._topics = topics
        self.schools = [school for school in self._students["school"].unique() if school]
        self.left_out = int((self._students["school"] == "").sum()) if self.schools else 0
        """The students who are in no workbook, because others have a school and they have none."""

    def page(self, school: str = "") -> str:
        """Returns the page of `school`, or the overview."""
        page = SchoolPage(self._public, school, self._cohorts, self.scale, self.language)
        return render("school.html", page=page, reports=self)

    def write(self, folder: Path | str, schools: Sequence[str] = ()) -> list[Path]:
        """Writes the files of `schools` into `folder`, or of all with the overview. Returns the paths."""
        wanted = chosen(schools, self.schools, "school", self.wave) or self.schools
        stems = {"": "overview"} | {
            key: f"schools/{name}/{name}" for key, name in file_names(self.schools).items()
        }
        paths = []

        def save(stem: str, extension: str, content: bytes) -> None:
            paths.append(Path(folder) / (stem + suffix(self.language, extension)))
            paths[-1].parent.mkdir(parents=True, exist_ok=True)
            paths[-1].write_bytes(content)

        if not schools:
            save(stems[""], "html", self.page().encode())
        workbook = Workbook(self.scale, self.language)
        for school, lists in with_progress(self._lists(wanted or [""]), "Schools", len(wanted)):
            grades = self._staff.of_school(school) if school else self._staff.of_everyone("class")
            title = " · ".join(filter(None, (school, self.title, self.wave, self.edition)))
            save(stems[school] if school else "students", "xlsx", workbook.content(title, grades, lists))
            if school:
                save(stems[school], "html", self.page(school).encode())
        return paths

    @property
    def edition(self) -> str:
        return self.words["release"].format(self.release) if self.release else ""

    def _with_weak(self, rows: pd.DataFrame) -> pd.DataFrame:
        if self.scale.levels:
            return rows.assign(weak=rows["level"] == self.scale.levels[0])
        return rows.assign(weak=rows.groupby("grade")["score"].rank(pct=True) <= 0.1)

    def _lists(self, schools: Sequence[str]) -> Iterator[tuple[str, list[ClassList]]]:
        """Yields each school's classes. Slices of arrays keep this quick for a million students."""
        rows = in_list_order(self._students[self._students["school"].isin(schools)]).reset_index(drop=True)
        columns = {name: rows[name].to_numpy() for name in (*_LISTED, "scored", "sheet", "weak")}
        topics = {}
        for domain, own in self._topics.groupby("domain", observed=True):
            own = rows[["student_id", "grade"]].merge(own, "left")
            topics[domain] = (
                (own["earned"] / own["possible"]).to_numpy(float),
                own["verdict"].to_numpy(object),
            )
        by_school: dict[str, list] = {}
        for (school, *labels), places in rows.groupby(["school", "grade", "class"]).indices.items():
            by_school.setdefault(school, []).append((places[0], places[-1] + 1, *labels))
        for school, classes in by_school.items():
            lists = []
            for first, end, grade, name in sorted(classes):
                students = {key: values[first:end].tolist() for key, values in columns.items()}
                points = {
                    domain: (shares[first:end].tolist(), verdicts[first:end].tolist())
                    for domain, (shares, verdicts) in topics.items()
                    if not np.isnan(shares[first:end]).all()
                }
                lists.append(ClassList(grade, name, students, points))
            yield school, lists
