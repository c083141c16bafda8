"""The rows that name students: scores, sittings that were set aside, plausible values and p-values."""

import pandas as pd

from programme.edition import Calibration, Result
from programme.store.database import Database, owned, select


class Students:
    def __init__(self, database: Database) -> None:
        self._database = database

    def scores(self, result: Result, student_id: str | None = None) -> pd.DataFrame:
        return self._of(result, "scores", student_id)

    def set_aside(self, result: Result, student_id: str | None = None) -> pd.DataFrame:
        return self._of(result, "set_aside", student_id)

    def of_calibration(self, table: str, calibration: Calibration) -> pd.DataFrame:
        if calibration.of_students is not None:
            return calibration.of_students.get(table, pd.DataFrame())
        with self._database.reading() as connection:
            return owned(connection, table, "calibration_id", calibration.id).to_pandas()

    def _of(self, result: Result, table: str, student_id: str | None) -> pd.DataFrame:
        if result.rows is not None:
            rows = getattr(result.rows, table)
            return rows if student_id is None else rows[rows["student_id"] == student_id]
        query = f"""
            SELECT * EXCLUDE (result_id) FROM {table}
            WHERE result_id = $1 AND ($2 IS NULL OR student_id = $2)
        """
        with self._database.reading() as connection:
            return select(connection, query, result.id, student_id).to_pandas()
