import pandas as pd
import pytest

from benchmarks.linking_designs import History
from benchmarks.linking_studies import booklets
from irt import ItemSpec, Responses


def groups_of(table, column, items):
    """Each group's answers to the items it was given."""
    specs = [
        ItemSpec(item, "gpcm", (0, 1, 2)) if table[item].max() == 2 else ItemSpec(item) for item in items
    ]
    groups = {}
    for label, rows in table.groupby(column):
        test = Responses(tuple(specs), rows[items].fillna(-1).to_numpy("int8"))
        groups[str(label)] = test.of_items({item for item, n in test.answered.items() if n})
    return groups


def dropped(linked):
    return set(linked.anchors.table.query("status == 'dropped'").item_id)


@pytest.mark.slow
def test_pisa_passes_the_default_gates_and_names_what_drifted(data):
    table = pd.read_csv(data / "pisa_math_2003_2009_2012" / "responses.csv.gz")
    history = History()
    for year, test in groups_of(table, "year", list(table.columns[4:])).items():
        history.add(year, {"all": test})
    # 61% of German students solved it, and 38% of American ones, who were only 0.26 SD behind.
    assert history.waves["2009"].anchors.table.set_index("item_id")["shift"]["M603Q01T"] < -0.5
    # But all anchors vary by 0.4 logits between these countries, so only the largest shifts stand out.
    assert "M446Q01" in dropped(history.waves["2009"]) and len(dropped(history.waves["2009"])) <= 4
    # Screening changes the anchors, so mirt's means on all of them should be within the linking error.
    for year, reference in (("2009", -0.2587), ("2012", 0.1052)):
        contrast = history.errors.between_means(history.populations, ("2003", "all"), (year, "all"))
        assert abs(contrast.change - reference) < 2 * contrast.link_se < 0.2
    # The textbook's error for 2009 is the standard error of the kept anchors' mean shift, over their slope.
    # Dropping the tails of these anchors would pass for precision, and halve it.
    kept = history.waves["2009"].anchors.table.query("status == 'kept'")
    slope = pd.Series([history.waves["2003"].newest[key].slope for key in kept.item_id]).mean()
    link_se = history.errors.between_means(history.populations, ("2003", "all"), ("2009", "all")).link_se
    assert link_se == pytest.approx(kept["shift"].sem() / slope, rel=0.3) and link_se > 0.045


def test_learning_to_learn_keeps_its_growth(data):
    table = pd.read_csv(data / "learning_to_learn_grades6and9" / "responses_anchor_design.csv")
    linked = History().add("all", groups_of(table, "grade", list(table.columns[3:])))
    assert len(linked.anchors.table) == 13 and not dropped(linked)
    # mirt's value on all 13 anchors; its standard error is about 0.2.
    assert linked.fit.groups["9"].mean == pytest.approx(2.538, abs=0.1)


def test_kolen_and_brennans_anchors_all_stay(data):
    table = pd.read_csv(data / "kolen_brennan" / "responses.csv")
    groups = groups_of(table, "form", list(table.columns.drop(["student_id", "form"])))
    linked = History().add("all", groups, reference="Y")
    assert len(linked.anchors.table) == 12 and not dropped(linked)
    reference = pd.read_csv(data / "kolen_brennan" / "reference_concurrent_groups.csv", index_col="group")
    # mirt has no priors; ours move a mean by a small part of its standard error of 0.04.
    assert linked.fit.groups["X"].mean == pytest.approx(reference["mean"]["X"], abs=0.015)


def test_timss_booklets_whose_blocks_changed_places_keep_both_blocks(data):
    """The true change is zero. Dropping the anchors of one block would give -0.25 SD."""
    result = booklets([0], data / "timss2011_grade4_austria", cuts=[6])
    assert (result["blocked"], result["covered"]) == (0, 1) and result["RMS change"] < 0.1
