import numpy as np
import pytest

from benchmarks.linking_designs import MODE, History, by_wave, disturbed, history_of
from irt.inference.calibration import calibrate
from irt.linking import LinkingError, LinkJob, LinkRecord, link_groups, screen_anchors
from irt.simulation import simulate


def test_the_linearised_jackknife_agrees_with_refitting_without_each_anchor():
    sound = simulate(grades=2, waves=2, students=1000, items=16, anchors=8)
    waves = by_wave(disturbed(sound, 0, wobble=0.2)[0])
    separate = {
        wave: {grade: calibrate({grade: test}, options=MODE) for grade, test in tests.items()}
        for wave, tests in waves.items()
    }

    def history_without(*barred):
        history = History()
        for wave, tests in waves.items():
            anchors = screen_anchors(tests, separate[wave], history.bank, barred=barred, screening=False)
            history.waves[wave] = link_groups(LinkJob(wave, tests, history.bank, options=MODE), anchors)
            history.bank |= history.waves[wave].newest
        return history

    history, target = history_without(), ("2025", "G4")
    errors, mean = history.errors, history.populations[target].mean
    anchors = [key for whole, key in errors._rows if whole]
    assert len(anchors) == 32
    changes = np.array([history_without(key).populations[target].mean - mean for key in anchors[::3]])
    moves = (errors.moves(target) @ [1, mean])[::3]
    assert np.corrcoef(changes, moves)[0, 1] > 0.95
    # Links of 8 have the jackknife's factor 7 / 8. The rest is linearisation, and items' correlated errors.
    assert moves @ moves == pytest.approx(7 / 8 * changes @ changes, rel=0.3)


def test_under_rasch_it_is_the_standard_error_of_the_anchors_mean_shift():
    simulation = simulate(grades=1, waves=2, students=20_000, items=24, anchors=16, model="rasch")
    history = history_of(disturbed(simulation, 0, wobble=0.2)[0], screening=False)
    contrast = history.errors.between_means(history.populations, ("2024", "G3"), ("2025", "G3"))
    # The fit weighs anchors by their information, and the textbook formula equally.
    assert contrast.link_se == pytest.approx(history.waves["2025"].anchors.table["shift"].sem(), rel=0.15)
    assert contrast.link_se > 3 * history.populations["2025", "G3"].mean_se


def test_the_error_of_bank_items_cancels_between_waves_tied_to_the_same_ones():
    simulation = simulate(grades=1, waves=2, students=20_000, items=16, anchors=16)
    first = by_wave(disturbed(simulation, 0, wobble=0.2)[0])["2024"]
    history = History()
    for wave, tests in {"1": first, **by_wave(simulation)}.items():
        history.add(wave, tests, screening=False)
    groups = list(history.populations)
    to_first, between = (
        history.errors.between_means(history.populations, g, groups[2]).link_se for g in groups[:2]
    )
    assert between < 0.01 and to_first > 0.03


def record(wave, anchors, new, size=0.05):
    """One grade, tied to the bank by `anchors` with equal weights."""
    moves = {key: [(size * (-1) ** place, 0)] for place, key in enumerate(anchors)}
    sensitivities = {key: [np.eye(2) / len(anchors)] for key in anchors}
    fields = {"moves": moves, "sensitivities": sensitivities, "sources": {key: {"G": 1} for key in new}}
    stored = LinkRecord(
        wave=wave, grades=["G"], reference=None if anchors else "G", **fields
    ).model_dump_json()
    return LinkRecord.model_validate_json(stored)


def test_errors_pile_up_along_a_chain_and_shared_links_cancel():
    chain = [
        record("1", "", "abcd"),
        record("2", "abcd", "efghijkl"),
        record("3", "efgh", ""),
        record("4", "ijkl", ""),
    ]
    errors = LinkingError(chain)
    links = {("1", "2"): 1, ("1", "3"): 2, ("2", "3"): 1, ("3", "4"): 2, ("4", "4"): 0}
    for (origin, target), count in links.items():
        assert errors.link_se((origin, "G"), (target, "G"), 0, 0) == pytest.approx(0.1 * np.sqrt(count))
    assert errors.contrast(("1", "G"), ("2", "G"), 0, 0, 0).df == 3


def test_records_of_old_stores_still_load():
    new = record("2", "abcd", "ef")
    assert LinkRecord.model_validate_json(new.model_dump_json().replace("sensitivities", "pulls")) == new


def test_an_uncertain_stretch_costs_more_far_from_where_it_pivots():
    moves = {"a": [(-0.1, 0.1)], "b": [(0.1, -0.1)]}
    errors = LinkingError(
        [LinkRecord(wave="2", grades=["G"], reference=None, moves=moves, sensitivities={}, sources={})]
    )
    assert errors.link_se(None, ("2", "G"), 0, [1, 2, 4]) == pytest.approx(
        0.1 * np.sqrt(2) * np.array([0, 1, 3])
    )


def test_under_rasch_passages_give_the_standard_error_of_their_mean_shifts():
    design = {"items": 24, "anchors": 16, "passage_size": 4, "passage_drift": 0.2, "model": "rasch"}
    simulation = simulate(grades=1, waves=2, students=20_000, **design)
    passages = simulation.item_table.set_index("item_id").passage
    history = history_of(simulation, screening=False, passages=passages.to_dict())
    contrast = history.errors.between_means(history.populations, ("2024", "G3"), ("2025", "G3"))
    shifts = history.waves["2025"].anchors.table.set_index("item_id")["shift"]
    assert contrast.link_se == pytest.approx(shifts.groupby(passages).mean().sem(), rel=0.15)
    assert contrast.link_se > 1.5 * shifts.sem() and contrast.df < 4


def test_testlets_that_agree_by_chance_leave_the_error_of_the_items():
    items = record("2", "abcd", "")
    for size, expected in ((0.01, 0.1), (0.2, 0.2 * np.sqrt(2))):
        errors = LinkingError(
            [items.model_copy(update={"testlet_moves": {"P": [(size, 0)], "Q": [(-size, 0)]}})]
        )
        assert errors.link_se(None, ("2", "G"), 0, 0) == pytest.approx(expected)
        assert errors.contrast(None, ("2", "G"), 0, 0, 0).link_se == pytest.approx(expected)
        assert np.linalg.norm(errors.moves(("2", "G"))) == pytest.approx(expected)
