"""A cache may only ever cost time."""

import os
import subprocess
import sys

import jax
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
    (tmp_path / "file").touch()
    fit_in_a_new_process(XDG_CACHE_HOME=str(tmp_path / "file"))


def test_a_cached_fit_imports_neither_numpyro_nor_arviz():
    assert {"arviz", "matplotlib"}.isdisjoint(fit_in_a_new_process())
    assert "numpyro" not in fit_in_a_new_process()


def fit_in_a_new_process(**environment):
    """Returns the modules that it imported."""
    program = (
        "import irt, sys; (test,) = irt.simulate(grades=1, waves=1, items=8).tests.values();"
        "assert irt.calibrate({'all': test}).promotable; print(*sys.modules)"
    )
    command = [sys.executable, "-c", program]
    run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout.split()
