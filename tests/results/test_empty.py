from irt.results.edition import Edition
from irt.results.summary import Summary
from irt.results.tables import release_tables
from irt.scoring import Scale


def test_an_edition_whose_every_wave_is_withdrawn_has_empty_tables():
    scale = Scale(levels=["low", "high"], cuts={"G3": [500]}).pinned()
    tables = release_tables(Summary(Edition("main"), scale, [], [], plausible_values=2, describe=dict))
    assert "mean" in tables["results"]
    assert all(table.empty for table in tables.values())
