"""The software that a number came from."""

import platform
from functools import cache
from importlib.metadata import version

_PACKAGES = (
    "vertiscale",
    "numpy",
    "scipy",
    "pandas",
    "jax",
    "numpyro",
    "arviz",
    "duckdb",
    "great-expectations",
    "prefect",
)


@cache
def software() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}
