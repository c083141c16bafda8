"""The gates on a wave's data. `vertiscale check` applies them too, so this module loads no Prefect."""

from data_checks import check_wave
from irt.connectivity import connectivity_gate
from irt.gates import Gate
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
    # Field-test items are calibrated afterwards, so they tie nothing.
    tests = {
        f"grade {grade} in wave {marked.wave}": test.of_items(groups[grade].scoring.item_ids)
        for grade, test in marked.tests.items()
    }
    return [*gates, connectivity_gate(tests, marked.banked)] if tests else gates
