"""The columns that describe students and items."""

import pandas as pd
import pytest

from irt.errors import InputError
from irt.files import Answers

TEXT = "student_id,氏名,School,組,weight,sex,M101\nb,山田,北,1.0,2.5,f,1\na,Ann,南,2,1,m,0\n"


def test_names_and_weights_are_stored_and_are_no_attributes(folder):
    folder.rules(columns={"name": "氏名", "class": "組"}, attributes=["School", "sex"])
    delivery = folder.deliver(TEXT)
    stored = Answers.restore("a.csv", delivery.answers.header(), delivery.answers.to_arrow())
    group = folder.group(delivery._replace(answers=stored))
    assert group.attributes.to_dict("list") == {
        "school": ["南", "北"],
        "class": ["2", "1"],
        "sex": ["m", "f"],
    }
    assert (group.names.tolist(), group.weights.tolist()) == (["Ann", "山田"], [1, 2.5])


def test_an_ignored_name_is_not_stored_and_a_weight_among_the_attributes_weighs_nothing(folder):
    folder.rules(ignore="name", attributes="weight")
    group = folder.group("student_id,name,weight,M101\na,Ann,heavy,1\n")
    assert (group.names.tolist(), group.weights, list(group.attributes)) == ([""], None, ["weight"])


def test_a_description_fills_in_and_overrides_but_never_erases(folder):
    group = folder.group("student_id,school,M101\na,N,1\nb,S,0\n")
    group = group.described(pd.DataFrame({"school": ["", "E"], "name": ["Ann", ""], "weight": ["2", ""]}))
    assert group.attributes.to_dict("list") == {"school": ["N", "E"]}
    assert group.names.tolist() == ["Ann", ""]
    with pytest.raises(InputError, match="row 3: this student has no weight"):
        _ = group.weights


@pytest.mark.parametrize("weight", ["-1", "heavy", "1,250"])
def test_a_weight_that_is_no_plain_number_stops(folder, weight):
    with pytest.raises(InputError, match="row 2: the weight must be a number"):
        folder.group(f"student_id;weight;M101\na;{weight};1\n")


def test_items_carry_their_domain_passage_and_position(folder):
    folder.items(3, domain="algebra", passage={"M102": "P1"})
    assert folder.group("student_id,M101\na,1\n").positions == {}
    folder.write("forms.csv", "column,item_id\nQ10,M101\nQ2,M102\nQ1,M103\n")
    group = folder.group("student_id,Q1,Q10,Q2\na,1,0,1\n")
    assert group.positions == {"": {"M103": 1, "M102": 2, "M101": 3}}
    assert [(entry.domain, entry.passage) for entry in group.entries[:2]] == [
        ("algebra", ""),
        ("algebra", "P1"),
    ]
