import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt.errors import InputError
from programme.rules import Rules, load_rules, rules_text


def rules_from(folder, text):
    (folder / "programme.yaml").write_text(text, encoding="utf-8")
    return load_rules(folder)


def test_the_commented_file_holds_the_defaults_and_every_line_can_be_uncommented(tmp_path):
    assert rules_from(tmp_path, rules_text()) == Rules()
    everything = rules_from(tmp_path, re.sub("(?m)^# ", "", rules_text()))
    assert everything.model_fields_set == set(Rules.model_fields) - {"query", "database", "password_env"}
    assert (everything.gates, everything.priors, everything.sampler) == (
        Rules().gates,
        Rules().priors,
        Rules().sampler,
    )


def test_every_setting_is_in_the_docs():
    docs = "".join(
        path.read_text(encoding="utf-8") for path in (Path(__file__).parents[2] / "docs").glob("*.md")
    )
    names = [name.rpartition(".")[2] for name in Rules.setting_names() if name.count(".") < 2]
    assert [name for name in names if not re.search(rf"\b{name}\b", docs)] == []


@given(st.lists(st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1), max_size=4))
def test_any_column_name_survives_the_file(tmp_path_factory, names):
    assert rules_from(tmp_path_factory.mktemp("rules"), rules_text(ignore=names)).ignore == tuple(names)


def test_labels_stay_text(tmp_path):
    rules = rules_from(tmp_path, "waves: [2026.10, 010, no]\nscreening: no\nreference_grade: ３\nseed:\n")
    assert (rules.waves, rules.screening, rules.reference_grade) == (("2026.10", "010", "no"), False, "3")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("min_ess: 500", "Did you mean `gates.min_ess`"),
        ("gates: {max_r_hat: 1.1}", "gates.max_r_hat"),
        ("model: 2pl\nmodel: 3pl", "line 2: `model` is set twice"),
        ("model:2pl", "space after the colon"),
        ("starting_bank: bank.csv", "state the table's D"),
        ("waves: [a, a]", "listed twice"),
        ("scale: [", "line 1"),
        ("schedule: */5 * * * *", "in quotes"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        rules_from(tmp_path, text)


def test_labels_sort_naturally_unless_they_are_listed():
    assert Rules().wave_order(["w10", "w2"]) == ["w2", "w10"]
    listed = Rules(waves=("spring", "autumn"))
    assert listed.wave_order(["autumn", "spring"]) == ["spring", "autumn"]
    with pytest.raises(InputError, match="lacks the wave winter"):
        listed.wave_order(["winter"])
