"""The one place that imports ArviZ."""

import warnings

import platformdirs
from filelock import FileLock

# The day's first import renames a stamp file in this folder, and fails if another process does so at once.
with FileLock(platformdirs.user_cache_path("arviz", "arviz") / "import.lock"), warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)  # Its notice about version 1, which needs Python 3.12.
    import arviz as az

__all__ = ["az"]
