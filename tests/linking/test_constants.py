import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irt import InputError, Item
from irt.linking import METHODS, Quadrature, linking_constants
from irt.models import FAMILIES
from irt.simulation import draw_items

# The references are printed to six decimals, and plink's optimiser stops at about 1e-5.
TOLERANCE = 1e-4


def method_of(row):
    return row.method.lower().replace("/", "-")


def kolen_brennan(data, slope_column):
    table = pd.read_csv(data / "kolen_brennan" / "item_parameters_3pl.csv")
    return {
        form: {
            row["item"]: Item(
                row["item"], "3pl", slope=row[slope_column], intercepts=(-row[slope_column] * row.b,), c=row.c
            )
            for _, row in rows.iterrows()
        }
        for form, rows in table.groupby("form")
    }


@pytest.mark.parametrize("source", ["published", "plink"])
def test_kolen_brennan_constants(data, source):
    reference = pd.read_csv(data / "kolen_brennan" / f"reference_3pl_linking_{source}.csv")
    assert len(reference) >= 12
    for _, row in reference.iterrows():
        forms = kolen_brennan(data, row.slope_column)
        forms["X"].pop(row.get("excluded"), None)
        quadrature = Quadrature(points=row.points, weights=row.weights, symmetric=bool(row.symmetric))
        link = linking_constants(
            forms[row.get("from", "X")], forms[row.get("to", "Y")], method_of(row), quadrature
        )
        assert link == pytest.approx((row.A, row.B), abs=TOLERANCE), dict(row)


def reading_forms(data):
    forms = {}
    for row in pd.read_csv(data / "reading_vertical_scale_parameters" / "item_parameters.csv").itertuples():
        b = [row.b] if row.model == "3PL" else [row.b1, row.b2, row.b3, row.b4][: row.n_categories - 1]
        forms.setdefault(row.form, {})[row.item] = Item(
            row.item,
            row.model.lower(),
            tuple(range(row.n_categories)),
            slope=row.a,
            intercepts=tuple(-row.a * step for step in b),
            c=np.nan_to_num(row.c),
        )
    return forms


@pytest.mark.parametrize("source", ["published", "plink"])
def test_reading_constants_with_mixed_families(data, source):
    forms = reading_forms(data)
    reference = pd.read_csv(data / "reading_vertical_scale_parameters" / f"reference_linking_{source}.csv")
    assert len(reference) >= 10
    for _, row in reference.iterrows():
        link = linking_constants(
            forms[row["from"]], forms[row.to], method_of(row), Quadrature(weights=row.weights)
        )
        assert link == pytest.approx((row.A, row.B), abs=TOLERANCE), dict(row)


def some_items(model="2pl", count=6, seed=0):
    categories = 4 if FAMILIES[model].polytomous else 2
    ids = [f"I{k}" for k in range(count)]
    return {item.item_id: item for item in draw_items(np.random.default_rng(seed), ids, model, categories)}


@given(st.sampled_from(list(FAMILIES)), st.floats(0.4, 2.5), st.floats(-3, 3), st.integers(0, 99))
def test_every_method_recovers_an_exact_change_of_scale(model, stretch, shift, seed):
    source = some_items(model, seed=seed)
    target = {key: item.rescaled(stretch, shift) for key, item in reversed(source.items())}
    for method in METHODS:
        assert linking_constants(source, target, method) == pytest.approx((stretch, shift), abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_rasch_items_are_only_shifted(method):
    source = some_items("rasch")
    target = {key: item.with_vector([1, 1.5 * item.intercepts[0]]) for key, item in source.items()}
    assert linking_constants(source, target, method).stretch == 1


def test_curves_are_paired_by_item_when_the_two_sides_use_different_models():
    source = some_items()
    target = {
        key: Item(key, "gpcm" if place % 2 else "3pl", slope=item.slope, intercepts=item.intercepts).rescaled(
            1.2, 0.4
        )
        for place, (key, item) in enumerate(source.items())
    }
    assert linking_constants(source, target, "haebara") == pytest.approx((1.2, 0.4), abs=1e-6)


def test_what_cannot_be_linked_is_refused():
    with pytest.raises(InputError, match="share no item"):
        linking_constants(some_items(), {})
    with pytest.raises(InputError, match="I0 has 2 scores in one calibration and 4"):
        linking_constants(some_items(), some_items("grm"))
    with pytest.raises(InputError, match="difficulties that differ"):
        linking_constants(some_items(count=1), some_items(count=1), "mean-sigma")
    with pytest.raises(InputError, match="no linking method"):
        linking_constants(some_items(), some_items(), "median")


@pytest.fixture
def tables(data, tmp_path):
    """Kolen and Brennan's two forms as printed, for D = 1.7."""
    table = pd.read_csv(data / "kolen_brennan" / "item_parameters_3pl.csv")
    for form, rows in table.assign(a=table.a_d17).groupby("form"):
        rows[["item", "a", "b", "c"]].to_csv(tmp_path / f"{form}.csv", index=False)
    return tmp_path / "X.csv", tmp_path / "Y.csv"


def constants_of(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out), index_col="method")


def test_command_gives_the_references_under_either_d(vertiscale, tables):
    plain = constants_of(vertiscale("link", *tables))
    assert list(plain.index) == list(METHODS)
    assert list(plain.loc["haebara"]) == pytest.approx([1.112133, -0.465667, 12], abs=TOLERANCE)
    outcome = vertiscale("link", *tables, "--D", 1.7, "--weights", "normal", "--exclude", "C27")
    assert list(constants_of(outcome).loc["stocking-lord"]) == pytest.approx(
        [1.084978, -0.473034, 11], abs=TOLERANCE
    )
    assert "D = 1.7" in outcome.err


def test_the_written_table_is_on_the_target_scale(vertiscale, tables, tmp_path):
    constants_of(vertiscale("link", *tables, "--D", 1.7, "--out", tmp_path / "moved.csv"))
    again = constants_of(vertiscale("link", tmp_path / "moved.csv", tables[1], "--D", 1.7))
    assert list(again.loc["stocking-lord"]) == pytest.approx([1, 0, 12], abs=TOLERANCE)


def test_command_refuses_bad_input(vertiscale, tables, tmp_path):
    before = tables[1].read_bytes()
    (tmp_path / "other.csv").write_text("item_id,a,b\nZ1,1,0\n")
    for arguments, message in [
        ((*tables, "--exclude", "C99"), "C99"),
        ((*tables, "--out", tables[1]), "overwrite"),
        ((*tables, "--D", 0), "D"),
        ((tables[0], tmp_path / "other.csv"), "no item id in common"),
        ((tables[0], tmp_path / "absent.csv"), "absent.csv"),
    ]:
        outcome = vertiscale("link", *arguments)
        assert (outcome.status, outcome.out) == (2, "") and message in outcome.err
    assert tables[1].read_bytes() == before
