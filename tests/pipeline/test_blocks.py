from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pytest

from irt.errors import Blocked
from tests.pipeline.school import answers, one_grade, renamed


def spoil_draws(monkeypatch, spoil):
    """The sampler and the gate are the real ones, and the draws are spoilt on their way between them."""
    from irt.inference import sampling

    class Spoilt(sampling.Parameters):
        def at(self, points):
            return spoil(np.array(super().at(points)))

    monkeypatch.setattr(sampling, "Parameters", Spoilt)
    samplers = sampling._samplers  # The others would fare no better, and take long to show it.
    monkeypatch.setattr(sampling, "_samplers", lambda *given: islice(samplers(*given), 1))


def unmixed(draws):
    draws[0] += draws.std(axis=(0, 1))
    return draws


def one_constant(draws):
    draws[..., 3] = 0.5  # Its R-hat is NaN.
    return draws


@pytest.mark.parametrize("fault", ["unmixed chains", "a NaN diagnostic", "an unreachable min_ess"])
def test_a_fit_that_has_not_converged_blocks(school, monkeypatch, last_run, fault):
    if "min_ess" in fault:
        school.set_rules(gates={"min_ess": 1e6})
    else:
        school.set_rules(sampler={"max_draws": 600})
        spoil_draws(monkeypatch, unmixed if "unmixed" in fault else one_constant)
    before = school.live()
    said = school.run(one_grade().frame("2025"), "2025.csv", expect=3)
    assert "Release 1 is still live" in said
    for run in (last_run(), last_run("vertiscale-wave")):
        assert (run.state.is_failed(), run.state_name) == (True, "Blocked")
    assert school.live() == before
    gates = (
        pd.read_csv(school.folder / "blocked/2025/gates.csv").query("verdict == 'block'").set_index("gate")
    )
    match fault:
        case "unmixed chains":
            assert gates.loc["r_hat", "value"] > 1.05
        case "a NaN diagnostic":
            assert np.isnan(gates.loc["r_hat", "value"])
        case _:
            assert gates.loc["ess_bulk", "limit"] == 1e6
    assert "cannot be waived" in school.do("waive", gates.index[0], "--reason", "deadline", expect=2)


def strangers():
    """Wave 2025 with its anchors under ids that the bank has never seen."""
    frame = one_grade().frame("2025")
    return frame.rename(columns={item: f"new-{item}" for item in answers(one_grade().frame("2024"))})


@pytest.mark.parametrize("shared", ["none", "all blank"])
def test_a_wave_without_ties_to_the_bank_is_blocked_with_its_groups_named(school, forbid, shared):
    frame = strangers()
    school.set_items(pd.DataFrame({"item_id": sorted({*one_grade().items, *answers(frame)})}))
    if shared == "all blank":
        frame = frame.assign(**dict.fromkeys(answers(one_grade().frame("2024"))))
    forbid("irt.linking.wave.calibrate")
    before = school.live()
    said = school.run(frame, "2025.csv", expect=3)
    assert "ties grade G3 in wave 2025 to the bank" in said
    assert str(school.folder / "blocked/2025/report.html") in said
    assert "grade G3 in wave 2025" in (school.folder / "blocked/2025/report.html").read_text()
    assert "cannot be waived" in school.do("waive", "connected", "--reason", "deadline", expect=2)
    assert school.live() == before


def test_a_blocked_wave_holds_later_ones_and_is_not_fitted_again(school, monkeypatch, forbid, last_run):
    events = []
    monkeypatch.setattr("prefect.events.emit_event", lambda name, _, payload: events.append((name, payload)))
    school.set_rules(gates={"min_anchors": 11})
    school.drop(one_grade().frame("2025"), "2025")
    first = school.do("run", expect=3)
    assert "11 are needed" in first
    school.drop(one_grade().frame("2026"), "2026")
    forbid("irt.linking.wave.calibrate")
    assert (
        school.do("run", "--scheduled", expect=3).partition("Blocked:")[2] == first.partition("Blocked:")[2]
    )
    assert last_run().state_name == "Blocked"
    assert [(name, facts["gates"]) for name, facts in events] == [("vertiscale.blocked", ["anchor_count"])]
    status = school.status()
    assert (status["state"], status["pending_waves"]) == ("blocked", ["2025", "2026"])

    assert "blocked by anchor_count, not by r_hat" in school.do("waive", "r_hat", "--reason", "x", expect=2)
    assert "needs a reason" in school.do("waive", "anchor_count", "--reason", " ", expect=2)
    school.do("waive", "anchor_count", "--reason", "Ten were planned")
    monkeypatch.undo()
    said = school.do("run", expect=3)  # The waiver was for that wave alone.
    assert "Wave 2026 of main did not pass anchor_count" in said
    assert "Release 2 is still live" in said
    assert [waiver["reason"] for waiver in school.manifest()["waivers"]] == ["Ten were planned"]
    assert "Ten were planned" in (school.release() / "report.html").read_text()
    assert not (school.folder / "blocked/2025").exists()


def test_withdrawing_the_bad_file_ends_a_block(school):
    school.run(one_grade().frame("2025")[:12], "few.csv", expect=3)
    school.do("withdraw", "few.csv")
    assert "Nothing new" in school.do("run")
    assert not (school.folder / "blocked/2025").exists()
    assert school.status()["live_release"] == 1


def test_wrong_scores_are_stopped_by_the_last_suite(school, monkeypatch):
    from irt.scoring import students

    def with_a_gap(*arguments):
        theta, se = abilities(*arguments)
        return theta, np.where(np.arange(len(se)) == 5, np.nan, se)

    abilities = students.abilities
    monkeypatch.setattr(students, "abilities", with_a_gap)
    assert "scores_finite" in school.run(renamed(one_grade().frame("2024")[:3]), "late.csv", expect=3)
    assert school.status()["live_release"] == 1


def without_gate(name):
    return lambda gates: [gate for gate in gates if gate.name != name]


def with_gate(name, **changes):
    return lambda gates: [g._replace(**changes, waiver="trust me") if g.name == name else g for g in gates]


@pytest.mark.parametrize(
    "forge",
    [
        lambda gates: [],
        without_gate("ess_tail"),
        without_gate("connected"),
        with_gate("r_hat", value=np.nan),
        with_gate("r_hat", verdict="block"),
        with_gate("r_hat", verdict="warn", value=1.5),
        with_gate("connected", verdict="block"),
    ],
)
def test_the_store_promotes_no_fit_without_its_passing_gates(school, forge):
    releases, before = school.programme.store.releases, school.live()
    edition, live = releases.live_edition("main"), releases.standing("main").live
    (sound,) = edition.calibrations
    forged = replace(sound, id="forged", tables={}, gates=tuple(forge(sound.gates)))
    candidate = live._replace(number=2, step=live.step.model_copy(update={"parent": 1}), documents={})
    releases.prepare(candidate, replace(edition, calibrations=(forged,)), {})
    with pytest.raises(Blocked, match="cannot be promoted"):
        releases.promote("main", 2, "")
    assert school.live() == before
    releases.discard("main")
    releases.prepare(candidate, edition, {})
    releases.promote("main", 2, "")
    assert releases.standing("main").live_number == 2
