"""A cache may only ever cost time."""

import os
import subprocess
import sys

import jax
import matplotlib
import numpy as np
import pytest
from jax.experimental.compilation_cache import compilation_cache

from irt.inference import compiling

DAMAGE = {
    "emptied": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "one bit flipped": lambda data: data[:-8] + bytes([data[-8] ^ 1]) + data[-7:],
    "another file": lambda data: b"student_id,M1\n" * 20,
}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    usual = jax.config.values["jax_compilation_cache_dir"]
    monkeypatch.setattr(compiling, "_CACHE", tmp_path)
    compilation_cache.set_cache_dir(str(tmp_path / "jax"))
    compilation_cache.reset_cache()
    yield tmp_path
    compilation_cache.set_cache_dir(usual)
    compilation_cache.reset_cache()


def traces_needed():
    """Runs a program that is not in memory yet, as a new process would."""
    traced = []

    @compiling.compiled
    def cubes(power, values):
        traced.append(power)
        return values**power

    np.testing.assert_array_equal(cubes(3, np.arange(4, dtype=np.float32)), [0, 1, 8, 27])
    return len(traced)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_trace_is_made_again_and_replaced(cache, damage):
    assert (traces_needed(), traces_needed()) == (1, 0)
    (path,) = cache.glob("traces/*")
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert (traces_needed(), traces_needed()) == (1, 0)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_compiled_program_is_compiled_again(cache, damage):
    traces_needed()
    for path in cache.glob("jax/*-*"):
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    with pytest.warns(UserWarning, match="Error reading persistent compilation cache"):
        traces_needed()


def test_a_fit_passes_where_no_cache_folder_can_be_written(tmp_path):
    """This takes a new process, because importing ArviZ writes to that folder too."""
    (tmp_path / "file").touch()
    program = (
        "import irt; (test,) = irt.simulate(grades=1, waves=1, items=8).tests.values();"
        "assert irt.calibrate({'all': test}).promotable"
    )
    # Matplotlib would look through the machine's fonts again, which only takes time.
    fonts = {"MPLCONFIGDIR": matplotlib.get_cachedir()}
    environment = os.environ | fonts | {"XDG_CACHE_HOME": str(tmp_path / "file")}
    run = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
