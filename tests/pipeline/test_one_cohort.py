import pandas as pd
import pytest


@pytest.mark.slow
def test_one_cohort_followed_over_two_waves_publishes_its_growth(data, new_school):
    folder = data / "learning_to_learn_grades6and9"
    answers = pd.read_csv(folder / "responses.csv").drop(columns=["student_id", "track"])
    answers = answers.rename(columns={"person": "student_id"})
    # Both waves sat the same paper, which a programme has to declare. Every gate keeps its default.
    school = new_school(answers.columns[2:], shared_ids="same-item")
    for grade, wave in ((6, "2020"), (9, "2023")):
        school.run(answers[answers["grade"] == grade], f"{wave}.csv", "--wave", wave)

    assert len(school.table("growth")) == 782
    assert school.table("matched_growth")["verdict"].tolist() == ["higher"]
    # mirt keeps every anchor and screening does not, so the two may differ by the error of both.
    reference = pd.read_csv(folder / "reference_concurrent_groups.csv").iloc[-1]
    ours = school.table("groups").iloc[-1]
    assert (
        abs(ours["mean"] - reference["mean"]) < 2 * (ours["total_se"] ** 2 + reference["se_mean"] ** 2) ** 0.5
    )
    assert "Growth of each cohort" in (school.release() / "report.html").read_text(encoding="utf-8")
