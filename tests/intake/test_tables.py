"""Written tables, names of files, and tables of item parameters."""

import csv
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from irt.errors import InputError
from irt.files import read_item_parameters, read_table, safe_name, write_csv
from irt.files.table import Column
from irt.files.text import tidy
from irt.simulation import draw_items
from irt.tables import items_table


@given(st.lists(st.text("=+-@'\",;\t a1中", max_size=6), min_size=1, max_size=5))
@example(["=1+1", "'=x", "-5", "a;=b"])
def test_written_text_is_never_a_formula_and_reads_back(texts):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.csv")
        write_csv(pd.DataFrame({"student_id": texts, "theta": -1.5}), path)
        rows = list(csv.reader(path.read_text("utf-8").splitlines()))[1:]
        assert not any(row[0].startswith(("=", "+", "-", "@", "\t")) for row in rows)
        assert {row[1] for row in rows} == {"-1.5"}
        read = read_table(path, ["student_id", "theta"]).cells["student_id"].tolist()
    assert [text.strip('" ') for text in read] == [tidy(text).strip('" ') for text in texts]


@given(st.lists(st.text(max_size=80), min_size=2, max_size=2, unique=True))
@example(["../x", ".._x"])
@example(["..", "NUL"])
def test_a_label_is_one_path_component_of_its_own(labels):
    names = [safe_name(label) for label in labels]
    assert names[0] != names[1]
    for name in names:
        assert Path(name).name == name != "NUL"
        assert not name.startswith(".")
        assert not set(name) & set("/\\:\0")
        assert len(name.encode()) <= 255


@pytest.mark.parametrize("D", [1, 1.7])
def test_a_published_item_table_reads_back_in_every_family(tmp_path, D):
    rng = np.random.default_rng(0)
    families = {"2pl": 2, "3pl": 2, "4pl": 2, "5pl": 2, "ogive": 2, "grm": 4, "gpcm": 3}
    items = [draw_items(rng, [f"={model}"], model, categories)[0] for model, categories in families.items()]
    write_csv(items_table(items, D), tmp_path / "items.csv")
    read = read_item_parameters(tmp_path / "items.csv", D)
    for item in items:
        assert (read[item.item_id].model, read[item.item_id].scores) == (item.model, item.scores)
        np.testing.assert_allclose(read[item.item_id].vector, item.vector)


def test_another_programs_table_and_the_newest_version(folder):
    table = "Bank\n\nItem;Version;Slope;Difficulty;Guessing\nM1;2;1,5;−0,5;0,2\nM1;1;1;0;0\nM2;1;2;1;0\n"
    items = read_item_parameters(folder.write("bank.csv", table))
    assert (items["M1"].model, items["M1"].a, *items["M1"].b, items["M1"].c) == ("3pl", 1.5, -0.5, 0.2)
    assert items["M2"].model == "2pl"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("item,a,b\nM1,,0\n", "row 2: the slope a is missing"),
        ("item,a,b\nM1,1,inf\n", "row 2: b is 'inf', which is not a number"),
        ("item,a,b1,b2\nM1,1,0,1\n", "grm or of gpcm"),
        ("item,a,b\nM1,1,0\nM1,1,1\n", "row 3: item M1 has other values in row 2"),
        ("item,model,a,b\nM1,3pl,1,0\n", "needs a value for c"),
        ("item,a,d\nM1,1,0.5\n", "has no column b"),
    ],
)
def test_a_faulty_parameter_table_is_refused(folder, table, message):
    with pytest.raises(InputError, match=message):
        read_item_parameters(folder.write("bank.csv", table))


@pytest.mark.parametrize("name", ["Total", "MEAN", "平均"])
def test_a_row_of_totals_is_no_anchor(name):
    with pytest.raises(InputError, match="row 3: this is a row of totals"):
        read_item_parameters(pd.DataFrame({"item": ["A", "B", name], "b": [0.5, 1, 1.5]}))


@pytest.mark.parametrize("cells", [["1", "0", "A"], ["1", "", "10"], ["1", "ア"]])
def test_a_long_column_keeps_its_cells_whatever_their_widths(cells):
    """A long column of single bytes is encoded in another way. This one is also a slice."""
    column = Column.of(pa.array(cells * 3000)[1:])
    assert column.texts().to_pylist() == (cells * 3000)[1:]
