"""The gates on a wave's data. `vertiscale check` applies them too, so this module loads no Prefect."""

import pandas as pd

from data_checks import check_wave, leading_zero_gates, returning_gate
from irt.connectivity import connectivity_gate
from irt.gates import Gate, at_most
from programme.waves import MarkedWave


def data_gates(marked: MarkedWave) -> list[Gate]:
    groups = marked.groups
    gates = check_wave(
        groups.values(),
        marked.rules.gates,
        previous_sizes=marked.previous_sizes,
        bank=marked.banked,
        set_aside=marked.sitting.set_aside,
    )
    gates = _allowing_shared_ids(gates, marked) + _id_gates(marked)
    # Field-test items are calibrated afterwards, so they tie nothing.
    tests = {
        f"grade {grade} in wave {marked.wave}": test.of_items(groups[grade].scoring.item_ids)
        for grade, test in marked.tests.items()
    }
    return [*gates, connectivity_gate(tests, marked.banked)] if tests else gates


def _id_gates(marked: MarkedWave) -> list[Gate]:
    if not (groups := marked.groups.values()):
        return []

    def ids_of(waves: list[str]) -> pd.Series:
        ids = [marked.other_ids[wave] for wave in waves]
        return pd.concat([pd.Series(dtype="str"), *ids], ignore_index=True).drop_duplicates()

    gates = leading_zero_gates(groups, marked.sitting.set_aside, ids_of(list(marked.other_ids)))
    waves = marked.rules.wave_order([marked.wave, *marked.other_ids])
    earlier = waves[: waves.index(marked.wave)]
    return [*gates, returning_gate(groups, ids_of(earlier))] if earlier else gates


def _allowing_shared_ids(gates: list[Gate], marked: MarkedWave) -> list[Gate]:
    """A few ids in two grades are a slip. Most of them are a design, harmless while no growth is at stake."""
    twice = sum(gate.value for gate in gates if gate.name == "two_grades")
    follows = marked.rules.growth and marked.previous_sizes
    if follows or 2 * twice <= sum(map(len, marked.groups.values())):
        return gates
    detail = (
        "Most ids occur in two grades of this wave. Each row is scored, and such ids get no growth or page."
    )
    others = [gate for gate in gates if gate.name != "two_grades"]
    return [*others, at_most("two_grades", twice, 0, detail, "warn")]
