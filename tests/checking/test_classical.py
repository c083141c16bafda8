import numpy as np
import pandas as pd

from irt.checking.classical import item_statistics
from irt.files import Reading, read_dataset


def statistics_of(answers, items, **rules):
    (group,) = read_dataset(answers, items=items, rules=Reading.checked(rules)).marked
    return item_statistics(group)


def test_sat12_gives_the_textbooks_figures(data):
    raw = pd.read_csv(data / "sat12" / "responses_raw.csv")
    key = pd.read_csv(data / "sat12" / "key.csv").rename(columns={"item": "item_id"})[["item_id", "key"]]
    table = statistics_of(raw, key, codes={"omitted": [8]})
    right = (raw[key["item_id"]] == key["key"].to_numpy()).astype(int)
    items = table.groupby("item_id").first().loc[right.columns]
    np.testing.assert_allclose(items["proportion"], right.mean())
    np.testing.assert_allclose(items["item_rest"], right.corrwith(right.rsub(right.sum(axis=1), axis=0)))
    shares = raw["item32"].astype(str).replace("8", "(blank)").value_counts(normalize=True)
    own = table[table["item_id"] == "item32"].set_index("answer")
    assert own["share"].to_dict() == shares.to_dict() and own["correct"].idxmax() == "5"


def test_a_rare_typed_answer_is_never_quoted_and_scores_have_their_shares():
    typed = ["paris"] * 20 + ["Rome"] * 12 + ["I am Ann"] * 8
    answers = pd.DataFrame({"student_id": range(40), "city": typed, "essay": [0, 2, 5, 5] * 10, "sum": "4"})
    items = pd.DataFrame(
        {"item_id": ["city", "essay", "sum"], "key": ["Paris", "", "4"], "scores": ["", "0 2 5", ""]}
    )
    table = statistics_of(answers, items, min_answers=1).query("item_id != 'sum'")
    assert table["answer"].tolist() == ["PARIS", "ROME", "(other)", "0", "2", "5"]
    assert table["share"].tolist() == [0.5, 0.3, 0.2, 0.25, 0.25, 0.5]
    assert table["proportion"].tolist() == [0.5] * 3 + [0.6] * 3
