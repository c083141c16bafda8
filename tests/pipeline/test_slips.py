"""Slips that leave every value legal stop a run before it fits or scores anything."""

import pandas as pd

from tests.intake.exams import chosen, keys_of, scored
from tests.pipeline.school import answers, one_grade


def test_sheets_coded_from_0_block_in_any_wave_and_in_a_late_file(new_school):
    keys = keys_of(20, "1234")
    table = pd.DataFrame({"item_id": list(keys), "key": list(keys.values())})
    school = new_school(table, shared_ids="same-item")

    def deliver(students, options, name, wave, *flags, first=0, expect=0):
        frame = chosen(scored(students, 20, seed=first, first=first), options)
        return school.run(frame, name, "--wave", wave, *flags, expect=expect)

    assert "options 1 lower than the keys" in deliver(250, "0123", "first.csv", "2024", expect=3)
    deliver(250, "1234", "mended.csv", "2024", "--correction")
    before = school.live()
    for name, wave in (("few.csv", "2025"), ("late.csv", "2024")):
        said = deliver(3, "0123", name, wave, first=250, expect=3)
        assert "did not pass shifted_coding" in said and f"file {name}: 3 sheets" in said
    assert school.live() == before


def test_a_pasted_column_blocks_before_any_fit(school, forbid):
    frame = one_grade().frame("2025")
    original, copy = answers(frame)[-2:]
    forbid("irt.linking.wave.calibrate")
    said = school.run(frame.assign(**{copy: frame[original]}), "2025.csv", expect=3)
    assert "did not pass copied_columns" in said and f"items {original}, {copy}" in said
