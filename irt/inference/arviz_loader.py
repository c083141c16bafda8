"""The one place that imports the whole of ArviZ, which is slow. The diagnostics need only arviz-stats."""

import warnings
from tempfile import TemporaryDirectory
from unittest.mock import patch

# Importing ArviZ writes a stamp file in the user's cache folder, and fails if that cannot be written or if
# another process does the same at once. So it gets a folder of its own.
with TemporaryDirectory() as _folder, patch("platformdirs.user_cache_dir", return_value=_folder):  # noqa: SIM117
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # It announces version 1.
        import arviz as az

__all__ = ["az"]
