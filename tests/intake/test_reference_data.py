"""Real exams: the key check finds the one wrong key and no other, and gaps in scores shift nothing."""

import numpy as np
import pandas as pd
import pytest

import irt
from data_checks import DataLimits, check_wave
from irt.checking.keys import key_gates
from irt.files import Reading, read_dataset
from tests.intake.exams import findings


def test_sat12_is_blocked_for_its_published_key_and_passes_with_the_corrected_one(folder, data, vertiscale):
    keys = pd.read_csv(data / "sat12/key.csv", index_col="item")
    raw = data / "sat12/responses_raw.csv"
    folder.rules(codes={"omitted": 8})
    folder.items(keys.index, key=keys["key"].to_dict())
    published_marks = pd.read_csv(data / "sat12/responses.csv", index_col="student_id")
    group = folder.group(raw)
    assert (group.scoring.categories == published_marks.loc[group.students["student_id"].astype(int)]).all(
        axis=None
    )

    blocked = vertiscale("check", folder.path, raw, "--wave", "2026")
    (line,) = [line for line in blocked.out.splitlines() if line.startswith("  block")]
    assert blocked.status == 3
    assert "item item32: option 3 looks more like the key than 5" in line

    folder.items(keys.index, key=keys["corrected_key"].to_dict())
    assert vertiscale("check", folder.path, raw, "--wave", "2026").status == 0


@pytest.mark.parametrize(
    ("file", "group", "columns"),
    [
        ("pisa_math_2003_2009_2012/responses.csv.gz", "year", {}),
        ("pisa_math_2003_2009_2012/responses.csv.gz", "year", {"form": "booklet"}),
        ("timss2011_grade4_austria/responses.csv", None, {"form": "booklet"}),
        ("kolen_brennan/responses.csv", None, {}),
        ("learning_to_learn_grades6and9/responses.csv", "grade", {}),
        ("learning_to_learn_grades6and9/responses_anchor_design.csv", "grade", {}),
        ("czech_matura_2019/responses.csv", None, {}),
    ],
)
def test_sound_exams_raise_no_block(data, file, group, columns):
    dataset = read_dataset(data / file, group=group, rules=Reading(columns=columns))
    gates = check_wave(dataset.marked, DataLimits()).gates
    assert not findings(gates)
    assert "key" in findings(gates, "pass")


def test_pisas_booklets_and_waves_share_real_ids(data, tmp_path, vertiscale):
    file = data / "pisa_math_2003_2009_2012/responses.csv.gz"
    vertiscale("init", tmp_path, "--from", file, "--column", "wave=year", "--column", "form=booklet")
    assert "`blank: not-presented`" in vertiscale("check", tmp_path, file).err
    with (tmp_path / "programme.yaml").open("a") as rules:
        rules.write("blank: not-presented\n")
    assert vertiscale("check", tmp_path, file).status == 0


def test_bfi_blocks_as_one_scale_and_its_neuroticism_items_do_not(data):
    frame = pd.read_csv(data / "bfi/responses.csv")
    assert not findings(key_gates(read_dataset(frame.filter(regex="^N")).marked))
    assert "item E1: stronger students score lower" in findings(key_gates(read_dataset(frame).marked))["key"]


def test_kolen_brennan_without_its_form_column_cannot_count_blanks_as_wrong(folder, data):
    frame = pd.read_csv(data / "kolen_brennan/responses.csv").drop(columns="form")
    folder.items(frame.columns[1:])
    folder.rules(blank="omitted")
    assert "one of X01 and Y01 but not both" in findings(folder.gates(frame))["hidden_booklets"]


@pytest.mark.parametrize("model", ["gpcm", "grm"])
def test_czech_matura_whose_items_may_score_0_or_2_matches_mirt(data, tmp_path, vertiscale, model):
    folder = data / "czech_matura_2019"
    assert vertiscale("init", tmp_path, "--from", folder / "responses.csv").status == 0
    analysis = irt.fit(
        folder / "responses.csv",
        items=tmp_path / "items.csv",
        polytomous=model,
        method="map",
        priors="flat",
        estimator="eap",
    )
    items = analysis.items.set_index("item_id")
    assert set(items.loc["q17":"q24", "scores"]) == {"0 2"}
    reference = pd.read_csv(folder / f"reference_{model}_items.csv", index_col="item")
    names = ["a", "b", "b1", "b2", "b3", "b4"]
    # mirt stops its EM at changes of 0.0001, which leaves the second decimal in doubt.
    np.testing.assert_allclose(items.loc[reference.index, names], reference[names], atol=0.02)
    scores = pd.read_csv(folder / f"reference_{model}_scores.csv")
    np.testing.assert_allclose(analysis.scores["theta"][: len(scores)], scores["eap"], atol=0.01)
