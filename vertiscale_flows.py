"""The entrypoints of prefect.yaml.

Prefect imports an entrypoint with the current folder first on the path. A team's own `flows/` or `tasks.py`
in that folder would hide Vertiscale's packages of the same names, so they are imported from beside this file.
"""

import sys
from importlib import import_module
from pathlib import Path

sys.path.insert(0, _here := str(Path(__file__).parent))
try:
    for _package in ("irt", "data_checks", "programme", "tasks"):
        import_module(_package)
    from flows.cluster import cluster_wave
    from flows.decisions import approve_release, roll_back_release, waive_gates, withdraw_file
    from flows.rerun import rerun_wave
    from flows.run import run_programme
finally:
    sys.path.remove(_here)

__all__ = [
    "approve_release",
    "cluster_wave",
    "rerun_wave",
    "roll_back_release",
    "run_programme",
    "waive_gates",
    "withdraw_file",
]
