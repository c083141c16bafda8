"""What happens in which order: the Prefect flows and the command line."""

import atexit
import gc
import os

# Prefect reads its settings when it is imported. A user's own variables win.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
    # Prefect's default lets any web page that is open on this machine call the API, and so start programs.
    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "",
}.items():
    os.environ.setdefault(_name, _value)

# This must happen before NumPy is imported. BLAS rounds differently with more threads, and a chain then takes
# another path. Scores would depend on the number of cores, and differ on Dask's workers, which use one.
os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")

# The libraries make millions of objects as they load, and nearly all stay alive. By default the collector
# walks them again and again, and once more at exit, which doubles the time that they take.
gc.set_threshold(200_000)
atexit.register(gc.freeze)
