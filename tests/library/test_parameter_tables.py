"""Other programs' tables of item parameters give the curves that those programs mean, or are refused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy.special import softmax

from irt import InputError, items_table, read_item_parameters
from tests.library.strategies import items_of, seeds

# Two rows that R wrote for simulated answers, the family to state, an ability, and R's probabilities there.
FROM_R = {
    "mirt, graded, intercepts": (
        '"","a1","d","g","u","d1","d2","d3"\n'
        '"Q1",0.5786,0.5112,0.0005,1,NA,NA,NA\n'
        '"Q4",1.8600,NA,NA,NA,1.1473,-1.6905,NA\n',
        "grm",
        0.7,
        [0.2856, 0.7144, 0.0795, 0.5164, 0.4041],
    ),
    "mirt, graded, difficulties": (
        '"","a","b","g","u","b1","b2","b3"\n'
        '"Q1",0.5786,-0.8834,0.0005,1,NA,NA,NA\n'
        '"Q4",1.8600,NA,NA,NA,-0.6169,0.9089,NA\n',
        "grm",
        0.7,
        [0.2856, 0.7144, 0.0795, 0.5164, 0.4041],
    ),
    "mirt, gpcm, intercepts": (
        '"","a1","d","g","u","ak0","ak1","ak2","d0","d1","d2","ak3","d3"\n'
        '"Q1",0.5815,0.5118,0.0000,1,NA,NA,NA,NA,NA,NA,NA,NA\n'
        '"Q4",1.5515,NA,NA,NA,0,1,2,0,0.8068,-0.4812,NA,NA\n',
        None,
        0.7,
        [0.2852, 0.7148, 0.0766, 0.5082, 0.4153],
    ),
    "mirt, gpcm, difficulties": (
        '"","a","b","g","u","b1","b2","b3"\n'
        '"Q1",0.5815,-0.8801,0.0000,1,NA,NA,NA\n'
        '"Q4",1.5515,NA,NA,NA,-0.5200,0.8301,NA\n',
        "gpcm",
        0.7,
        [0.2852, 0.7148, 0.0766, 0.5082, 0.4153],
    ),
    "TAM, item_irt": (
        '"","item","alpha","beta","tau.Cat1","tau.Cat2","tau.Cat3"\n'
        '"1","Q1",0.5827,-0.8790,NA,NA,NA\n'
        '"4","Q4",1.5554,0.1539,-0.6729,0.6729,NA\n',
        None,
        1.2,
        [0.2295, 0.7705, 0.0242, 0.3502, 0.6257],
    ),
    "TAM, item": (
        '"","item","N","M","xsi.item","AXsi_.Cat1","AXsi_.Cat2","AXsi_.Cat3","B.Cat1.Dim1","B.Cat2.Dim1","B.Cat3.Dim1"\n'
        '"Q1","Q1",300,0.6167,-0.5122,-0.5122,NA,NA,0.5827,0,0\n'
        '"Q4","Q4",300,0.9233,0.2394,-0.8072,0.4789,NA,1.5554,3.1107,0\n',
        None,
        1.2,
        [0.2295, 0.7705, 0.0242, 0.3502, 0.6257],
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(text, **settings):
        (tmp_path / "bank.csv").write_text(text)
        return read_item_parameters(tmp_path / "bank.csv", **settings)

    return read


@pytest.mark.parametrize("name", FROM_R)
def test_a_table_from_r_gives_the_probabilities_of_r(read, name):
    text, family, theta, expected = FROM_R[name]
    items = read(text, polytomous=family)
    assert list(items) == ["Q1", "Q4"]
    # The tables and the probabilities are rounded to four decimals.
    ours = np.concatenate([item.probabilities(theta) for item in items.values()])
    np.testing.assert_allclose(ours, expected, atol=3e-4)
    if family:
        with pytest.raises(InputError, match="row 3: its steps could be those of grm or of gpcm"):
            read(text)
    else:
        assert read(text, polytomous="grm") == items


def test_a_frame_that_pandas_read_from_r_keeps_its_row_names(read, tmp_path):
    items = read('"","a1","d","g","u"\n"M.1",2,1,0,1\n"M.2",0.5,-1,0.2,1\n')
    assert [(item.model, *item.b, item.c) for item in items.values()] == [("2pl", -0.5, 0), ("3pl", 2, 0.2)]
    assert read_item_parameters(pd.read_csv(tmp_path / "bank.csv")) == items


@given(seeds)
def test_a_location_with_offsets_follows_the_formula_of_naep(seed):
    rng = np.random.default_rng(seed)
    a, b, theta, offsets = (
        rng.uniform(0.3, 2),
        rng.normal(),
        rng.normal(),
        rng.normal(size=rng.integers(2, 5)),
    )
    offsets -= offsets.mean()
    rows = [{"item": "open", "a": a, "b": b, "c": 0} | {f"d{k}": d for k, d in enumerate(offsets, 1)}]
    table = pd.DataFrame([*rows, {"item": "choice", "a": a, "b": b, "c": 0.2}])
    items = read_item_parameters(table, D=1.7, polytomous="gpcm")
    expected = softmax(np.cumsum([0, *(1.7 * a * (theta - b + offsets))]))
    np.testing.assert_allclose(items["open"].probabilities(theta), expected)
    assert items["choice"].model == "3pl"


def test_link_writes_such_items_with_their_steps(vertiscale, tmp_path):
    bank, out = tmp_path / "bank.csv", tmp_path / "out.csv"
    bank.write_text("item,a,b,d1,d2\nA,1,0.5,0.4,-0.4\nB,1.2,-1,,\nC,0.8,0,,\n")
    assert vertiscale("link", bank, bank, "--out", out).status == 2
    assert vertiscale("link", bank, bank, "--out", out, "--polytomous", "gpcm").status == 0
    item = read_item_parameters(out)["A"]
    assert (item.model, item.b) == ("gpcm", pytest.approx((0.1, 0.9), abs=1e-4))


def test_one_negative_slope_loses_no_slopes(read):
    items = read('"","Gussng","Dffclt","Dscrmn"\n"A",0,1,-0.1\n"B",0.2,-1,1.5\n')
    assert [(item.model, item.a) for item in items.values()] == [("2pl", -0.1), ("3pl", 1.5)]


@pytest.mark.parametrize("values", [[0.95, 0.9], [-0.1, 1.4], [1, 2], [120, ""], ["5%", "20%"], ["0,9", "?"]])
@pytest.mark.parametrize("others", [{}, {"a": 1.0, "c": 0.2}, {"model": "rasch"}])
def test_numbers_that_were_not_understood_stop_the_reading(values, others):
    table = pd.DataFrame({"item": ["A", "B"], "b": [0, 1], "SE(b)": 0.1, "position": [1, 2], "topic": "area"})
    table = table.assign(**others)
    with pytest.raises(InputError, match="the numbers under slip were not understood"):
        read_item_parameters(table.assign(slip=values))
    assert read_item_parameters(table.assign(note_slip=values)) == read_item_parameters(table)


def test_our_own_table_may_carry_any_other_column():
    items = items_of(np.random.default_rng(0), ["3pl", "gpcm"])
    assert len(read_item_parameters(items_table(items).assign(responses_in_2026=300))) == 2


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("item,a,b,d1,d2\nM1,1,0,0.5,1.5\n", "offsets from b do not sum to 0"),
        ("item,a,b1,b3\nM1,1,0,1\n", "must be numbered 1, 2"),
        ("item,a,b1,b2,b3\nM1,1,0,,1\n", "none left empty"),
        ("item,a,b,b1,b2,d1,d2\nM1,1,0,-1,1,1,-1\n", "given in two ways"),
        ("item,a1,a2,d\nM1,1,0.5,0\n", "under a2 were not understood"),
        ("item,a1,ak0,ak1,ak2,d0,d1,d2\nM1,1,0,0.4,2,0,1,1\n", "nominal model"),
        ("item,a1,ak0,ak1,ak2,d0,d1\nM1,1,0,1,2,0,1\n", "do not match its steps"),
        ("item,b,\nM1,0.5,1.2\n", "under column 3 were not understood"),
        ("item,beta\nM1,0.5\n", "has no column b"),
        ("item,b,location\nM1,0.5,1\n", "under location were not understood"),
        ("item,model,alpha,beta,tau.Cat1,tau.Cat2\nM1,grm,1,0,-1,1\n", "those of the gpcm"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(read, table, message):
    with pytest.raises(InputError, match=message):
        read(table, polytomous="gpcm")
